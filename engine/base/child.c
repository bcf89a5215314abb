#include "base/child.h"

#include "base/fd.h"
#include "base/say.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { STACK_BYTES = 32 << 10, CHILD_END_MS = 60 * 1000 };

void child_expect(void)
{
	struct sigaction action;

	if (sigaction(SIGCHLD, NULL, &action) == 0 && action.sa_handler == SIG_IGN)
		(void)signal(SIGCHLD, SIG_DFL);
}

pid_t child_fork(void)
{
	child_expect();
	return fork();
}

bool child_arrange(const struct child_plan *plan)
{
	const struct rlimit file_limit = { plan->max_file_bytes, plan->max_file_bytes };
	const struct rlimit data_limit = { plan->max_data_bytes, plan->max_data_bytes };
	sigset_t none;

	(void)sigemptyset(&none);
	if (!plan->is_helper)
		(void)sigprocmask(SIG_SETMASK, &none, NULL);
	if (plan->max_file_bytes)
		(void)setrlimit(RLIMIT_FSIZE, &file_limit); /* a lower limit stays */
	if (plan->max_data_bytes)
		(void)setrlimit(RLIMIT_DATA, &data_limit);
	if ((plan->is_helper && setsid() < 0) ||
	    (plan->dies_with_us && prctl(PR_SET_PDEATHSIG, SIGKILL) < 0) ||
	    (plan->folder_fd && fchdir(plan->folder_fd) < 0))
		return false;
	for (int i = 0, nothing = -1; i <= STDERR_FILENO; i++) {
		if (plan->streams[i] < 0 && nothing < 0)
			nothing = open("/dev/null", O_RDWR | O_CLOEXEC);
		if (dup2(plan->streams[i] < 0 ? nothing : plan->streams[i], i) < 0)
			return false;
	}
	if (plan->channel_fd && (dup2(plan->channel_fd, CHILD_CHANNEL_FD) < 0 ||
				 fcntl(CHILD_CHANNEL_FD, F_SETFD, 0) < 0))
		return false;
	return close_range(CHILD_CHANNEL_FD + (plan->channel_fd != 0), ~0U, 0) == 0;
}

struct birth {
	const struct child_plan *plan;
	int error;
};

static int become(void *context)
{
	struct birth *birth = context;
	const struct child_plan *plan = birth->plan;

	if (child_arrange(plan))
		(void)execvpe(plan->path, plan->argv, plan->envp ? plan->envp : environ);
	birth->error = errno;
	return EXIT_CANNOT_RUN;
}

/* The child borrows our memory until its program starts. Postern sets no signal handlers. */
err_t child_start(const struct child_plan *plan, pid_t *pid)
{
	_Alignas(16) char stack[STACK_BYTES] __attribute__((uninitialized));
	struct birth birth = { plan, 0 };

	child_expect();

	const pid_t child =
		clone(become, stack + sizeof stack, CLONE_VM | CLONE_VFORK | SIGCHLD, &birth);

	if (child < 0)
		return ERR_SYS;
	if (birth.error) {
		(void)child_end(child, 0);
		errno = birth.error;
		return ERR_SYS;
	}
	*pid = child;
	return ERR_NONE;
}

/* Even SIGKILL waits for a call on a dead disk or network mount to return. */
static bool outlasts_signal(pid_t pid)
{
	AUTO_FD int process = (int)syscall(SYS_pidfd_open, pid, 0);

	return process >= 0 && fd_wait(process, POLLIN, clock_ms() + CHILD_END_MS) == ERR_LIMIT;
}

int child_end(pid_t pid, int signal_number)
{
	int status;

	if (pid < 1)
		return -1;

	/* A confined helper may signal nobody, and must not then wait for ever. */
	const bool may_stay =
		signal_number && (kill(pid, signal_number) < 0 || outlasts_signal(pid));

	return TEMP_FAILURE_RETRY(waitpid(pid, &status, may_stay ? WNOHANG : 0)) == pid ? status
											: -1;
}

err_t child_wait(pid_t pid, uint64_t deadline_ms, int *status)
{
	err_t err = ERR_NONE;

	if (deadline_ms != CLOCK_NEVER) {
		AUTO_FD int process = (int)syscall(SYS_pidfd_open, pid, 0);

		err = process < 0 ? ERR_SYS : fd_wait(process, POLLIN, deadline_ms);
	}
	*status = child_end(pid, err ? SIGKILL : 0);
	return err == ERR_NONE && *status == -1 ? ERR_SYS : err;
}

err_t child_run(const struct child_plan *plan, uint64_t deadline_ms, int *status)
{
	pid_t pid;

	*status = -1;
	TRY(child_start(plan, &pid));
	return child_wait(pid, deadline_ms, status);
}

err_t child_collect(pid_t pid, int fd, size_t max_bytes, uint64_t deadline_ms, struct buf *out,
		    int *status)
{
	const err_t err = fd_read_until(fd, max_bytes, deadline_ms, out);

	if (err == ERR_NONE)
		return child_wait(pid, deadline_ms, status);
	*status = child_end(pid, SIGKILL);
	return err;
}

bool child_succeeds(pid_t pid, uint64_t deadline_ms)
{
	int status;

	return pid > 0 && child_wait(pid, deadline_ms, &status) == ERR_NONE && status == 0;
}
