#include "confine/call.h"

#include "base/fd.h"
#include "base/say.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/auxv.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

/* The child's reply is an err_t byte, then the answer or the complaint behind its length. */
enum { REPLY_HEAD_BYTES = 5 };

int confine_end(pid_t pid)
{
	if (pid > 0)
		(void)kill(-pid, SIGKILL);
	return child_end(pid, SIGKILL);
}

/* The lowest descriptor from `first` on that the child needs, or UINT_MAX. */
static unsigned next_kept(const struct confined_call *call, int reply_fd, unsigned first)
{
	const struct confinement *confinement = &call->confinement;
	unsigned next = (unsigned)reply_fd >= first ? (unsigned)reply_fd : ~0U;

	for (size_t i = 0; i < COUNT_OF(call->kept_fds) + confinement->grant_count; i++) {
		const int fd = i < confinement->grant_count
				       ? confinement->grants[i].folder_fd
				       : call->kept_fds[i - confinement->grant_count];

		if (fd >= (int)first && (unsigned)fd < next)
			next = (unsigned)fd;
	}
	return next;
}

static bool close_the_rest(const struct confined_call *call, int reply_fd)
{
	const int nothing = open("/dev/null", O_RDWR | O_CLOEXEC);

	for (int fd = 0; fd <= STDERR_FILENO; fd++)
		if (dup2(nothing, fd) < 0)
			return false;
	for (unsigned first = STDERR_FILENO + 1, kept; first != 0; first = kept + 1) {
		kept = next_kept(call, reply_fd, first);
		if (kept > first && close_range(first, kept - 1, 0) < 0)
			return false;
	}
	return true;
}

static err_t work_confined(const struct confined_call *call, int reply_fd, struct why *why,
			   struct buf *answer)
{
	if (setsid() < 0 || prctl(PR_SET_PDEATHSIG, SIGKILL) < 0 || !close_the_rest(call, reply_fd))
		why_format_errno(why, "cannot prepare the %s",
				 helper_filters[call->confinement.helper].name);
	else if (confine_enter(&call->confinement, why) == ERR_NONE)
		return call->work(call->context, why, answer);
	return ERR_CLOSED;
}

static _Noreturn void serve(const struct confined_call *call, int reply_fd)
{
	struct buf answer = { 0 }, head = { 0 };
	struct why why = { "" };
	err_t err = work_confined(call, reply_fd, &why, &answer);

	if (err == ERR_MEMORY || (err == ERR_NONE && answer.failed))
		err = FAIL_MEMORY(&why);

	const struct cursor body = err ? cursor_of_text(why.text) : buf_view(&answer);

	buf_add_u8(&head, (uint8_t)err);
	buf_add_u32(&head, (uint32_t)body.left);
	confine_exit(head.failed || fd_write_all(reply_fd, buf_view(&head)) != ERR_NONE ||
		     fd_write_all(reply_fd, body) != ERR_NONE);
}

static err_t read_reply(const struct confined_call *call, struct cursor reply, struct why *why,
			struct buf *answer)
{
	struct cursor body;
	uint8_t err;

	if (cursor_u8(&reply, &err) != ERR_NONE || cursor_counted(&reply, 4, &body) != ERR_NONE ||
	    reply.left > 0 || err > ERR_CLOSED || (!err && body.left > call->max_answer_bytes))
		return FAIL(why, ERR_CLOSED, "the confined %s died, or its answer is malformed",
			    helper_filters[call->confinement.helper].name);
	if (err != ERR_NONE)
		return FAIL(why, err, "%.*s", CURSOR_ARGS(body));
	if (body.left == 0)
		return ERR_NONE;
	buf_add_cursor(answer, body);
	return answer->failed ? FAIL_MEMORY(why) : ERR_NONE;
}

struct callee {
	pid_t pid;
	int reply_fd;
};

static err_t begin_call(const struct confined_call *call, struct why *why, struct callee *out)
{
	const char *name = helper_filters[call->confinement.helper].name;
	int ends[2];

	if (pipe2(ends, O_CLOEXEC) < 0)
		return FAIL_SYS(why, "cannot start the %s", name);

	AUTO_FD int ours = ends[0];
	const pid_t pid = child_fork();

	if (pid == 0)
		serve(call, ends[1]);
	fd_drop(&ends[1]);
	if (pid < 0)
		return FAIL_SYS(why, "cannot start the %s", name);
	*out = (struct callee){ pid, fd_move(&ours) };
	return ERR_NONE;
}

static void end_call(struct callee *callee)
{
	const int saved = errno;

	(void)confine_end(callee->pid);
	errno = saved;
	fd_drop(&callee->reply_fd);
}

static err_t finish_call(const struct confined_call *call, struct callee *callee,
			 uint64_t deadline_ms, struct why *why, struct buf *answer)
{
	const char *name = helper_filters[call->confinement.helper].name;
	const size_t max_bytes = REPLY_HEAD_BYTES + sizeof *why + call->max_answer_bytes;
	AUTO_BUF struct buf reply = { 0 };
	const err_t err = fd_read_until(callee->reply_fd, max_bytes, deadline_ms, &reply);

	end_call(callee);
	if (err == ERR_LIMIT)
		return FAIL(why, ERR_CLOSED,
			    "the confined %s took over %u seconds, or said too much", name,
			    (unsigned)(call->max_ms / 1000));
	if (err != ERR_NONE)
		return FAIL_SYS(why, "cannot hear the %s", name);
	return read_reply(call, buf_view(&reply), why, answer);
}

err_t confine_calls(const struct confined_call *calls, size_t count, struct why *why,
		    struct buf *answer)
{
	struct callee callees[CONFINE_MAX_CALLS];
	size_t begun = 0;
	err_t err = ERR_NONE;

	REQUIRE(count <= COUNT_OF(callees));
	while (begun < count && (err = begin_call(&calls[begun], why, &callees[begun])) == ERR_NONE)
		begun++;

	const uint64_t begun_ms = clock_ms();

	for (size_t i = 0; i < begun; i++) {
		if (err == ERR_NONE)
			err = finish_call(&calls[i], &callees[i], begun_ms + calls[i].max_ms, why,
					  answer);
		else
			end_call(&callees[i]);
	}
	return err;
}

err_t confine_call(const struct confined_call *call, struct why *why, struct buf *answer)
{
	return confine_calls(call, 1, why, answer);
}

static _Noreturn void become(const struct confinement *confinement, const struct child_plan *plan)
{
	struct why why;

	/* Refused within a helper, whose own session then holds the program too. */
	(void)setsid();
	if (!child_arrange(plan))
		confine_exit(EXIT_NO_WALL);
	if (confine_enter(confinement, &why) == ERR_NONE) {
		(void)execve(plan->path, plan->argv, plan->envp);
		why_format_errno(&why, "cannot run %s", plan->path);
	}
	(void)!write(STDERR_FILENO, why.text, strlen(why.text));
	confine_exit(EXIT_NO_WALL);
}

/* Ours, which is the program's too. Nix and Guix may have another, in their stores. */
const char *confine_loader_path(void)
{
	Dl_info loader = { 0 };

	/* NOLINTNEXTLINE(performance-no-int-to-ptr): the kernel gives the address as a number */
	return dladdr((void *)getauxval(AT_BASE), &loader) ? loader.dli_fname : "";
}

pid_t confine_start(const struct confinement *confinement, const struct child_plan *plan)
{
	const pid_t pid = child_fork();

	if (pid == 0)
		become(confinement, plan);
	return pid;
}

err_t confine_run(const struct confinement *confinement, const struct child_plan *plan,
		  uint64_t deadline_ms, int *status)
{
	const pid_t pid = confine_start(confinement, plan);
	AUTO_FD int process = pid < 0 ? -1 : (int)syscall(SYS_pidfd_open, pid, 0);
	const err_t err = process < 0 ? ERR_SYS : fd_wait(process, POLLIN, deadline_ms);

	*status = confine_end(pid);
	return err == ERR_NONE && *status == -1 ? ERR_SYS : err;
}
