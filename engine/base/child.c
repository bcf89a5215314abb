#include "base/child.h"

#include "base/fd.h"
#include "base/say.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { REPORT_FD = 3 };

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

/* Returns only if it fails. */
static void become(const struct child_plan *plan, int *report)
{
	const struct rlimit file_limit = { plan->max_file_bytes, plan->max_file_bytes };
	sigset_t none;

	(void)sigemptyset(&none);
	(void)sigprocmask(SIG_SETMASK, &none, NULL);
	if (plan->max_file_bytes)
		(void)setrlimit(RLIMIT_FSIZE, &file_limit); /* a lower limit stays */
	if ((plan->dies_with_us && prctl(PR_SET_PDEATHSIG, SIGKILL) < 0) ||
	    (plan->folder_fd && fchdir(plan->folder_fd) < 0))
		return;
	for (int i = 0; i <= STDERR_FILENO; i++) {
		const int fd = plan->streams[i] < 0 ? open("/dev/null", O_RDWR | O_CLOEXEC)
						    : plan->streams[i];

		if (fd < 0 || dup2(fd, i) < 0)
			return;
	}
	if (plan->only_streams) {
		if (*report != REPORT_FD && dup3(*report, REPORT_FD, O_CLOEXEC) < 0)
			return;
		*report = REPORT_FD;
		closefrom(REPORT_FD + 1);
	}
	(void)(strchr(plan->path, '/') ? execve : execvpe)(plan->path, plan->argv,
							   plan->envp ? plan->envp : environ);
}

err_t child_start(const struct child_plan *plan, pid_t *pid)
{
	int ends[2], error;

	if (pipe2(ends, O_CLOEXEC) < 0)
		return ERR_SYS;

	AUTO_FD int report = ends[0];
	const pid_t child = child_fork();

	if (child == 0) {
		become(plan, &ends[1]);
		error = errno;
		_exit(write(ends[1], &error, sizeof error) < 0 ? EXIT_BROKEN : EXIT_CANNOT_RUN);
	}
	fd_drop(&ends[1]);
	if (child < 0)
		return ERR_SYS;
	if (TEMP_FAILURE_RETRY(read(report, &error, sizeof error)) == sizeof error) {
		(void)child_end(child, 0);
		errno = error;
		return ERR_SYS;
	}
	*pid = child;
	return ERR_NONE;
}

int child_end(pid_t pid, int signal_number)
{
	int status;

	if (pid > 0 && signal_number)
		(void)kill(pid, signal_number);
	return pid > 0 && TEMP_FAILURE_RETRY(waitpid(pid, &status, 0)) == pid ? status : -1;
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
