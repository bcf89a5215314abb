/* postern-mediator: joins the job's namespaces but for its processes', so the job cannot see it. */
#include "base/clock.h"
#include "base/fd.h"
#include "base/program.h"
#include "base/say.h"
#include "confine/confine.h"
#include "mediator/protocol.h"
#include "mediator/serve.h"

#include <fcntl.h>
#include <linux/mount.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Linux 6.6: the caller and the mediator take turns on one processor. */
#define NOTIFY_SET_FLAGS SECCOMP_IOW(4, __u64)
#define SYNC_WAKE_UP 1UL

/*
 * Paths then mean to us what they mean to the job. Our folder is a loose copy of the host's /proc,
 * which knows the callers by the numbers that we are given, and whose ".." leads nowhere.
 */
static err_t join(int init, struct why *why)
{
	if (setns(init, CLONE_NEWUSER) < 0 || unshare(CLONE_NEWNS) < 0)
		return FAIL_SYS(why, "the mediator cannot enter the job's user namespace");

	/* It stays open, or the copy would fall apart. */
	const int proc = (int)syscall(SYS_open_tree, AT_FDCWD, "/proc",
				      OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC | AT_RECURSIVE);

	if (proc < 0 || setns(init, CLONE_NEWNS | CLONE_NEWNET | CLONE_NEWIPC) < 0 ||
	    fchdir(proc) < 0)
		return FAIL_SYS(why, "the mediator cannot enter the job's mounts");
	return ERR_NONE;
}

static err_t confine(struct why *why)
{
	if (prctl(PR_SET_DUMPABLE, 0) < 0 || prctl(PR_SET_PDEATHSIG, SIGKILL) < 0)
		return FAIL_SYS(why, "cannot shield the mediator");
	TRY(confine_enter(&(struct confinement){ .helper = HELPER_MEDIATOR }, why));
	return own_sockets_lower_capabilities() ? ERR_NONE
						: FAIL_SYS(why, "cannot confine the mediator");
}

static err_t set_up(struct mediator *mediator, struct why *why)
{
	struct message message;
	struct rlimit files;

	if (getrlimit(RLIMIT_NOFILE, &files) < 0 ||
	    setrlimit(RLIMIT_NOFILE, &(struct rlimit){ files.rlim_max, files.rlim_max }) < 0 ||
	    own_sockets_init(&mediator->own) != ERR_NONE)
		return FAIL_SYS(why, "the mediator cannot open what it needs");
	if (channel_await(&mediator->supervisor, CLOCK_NEVER, &message) != ERR_NONE ||
	    message.type != MEDIATOR_SERVE)
		return FAIL(why, ERR_CLOSED, "the mediator got no orders");
	mediator->notify_fd = channel_take_fd(&mediator->supervisor);
	(void)ioctl(mediator->notify_fd, NOTIFY_SET_FLAGS, SYNC_WAKE_UP);

	AUTO_FD int init = channel_take_fd(&mediator->supervisor);

	TRY(join(init, why));
	return confine(why);
}

int main(void)
{
	static struct mediator mediator;
	struct why why = { "" };

	if (fcntl(PROGRAM_CHANNEL_FD, F_GETFD) < 0) {
		say("postern-mediator is a helper that only postern starts");
		return EXIT_USAGE;
	}
	channel_init(&mediator.supervisor, PROGRAM_CHANNEL_FD, 0);

	const err_t err = set_up(&mediator, &why);

	channel_put(&mediator.supervisor, err == ERR_NONE ? MEDIATOR_READY : MEDIATOR_FAILED,
		    cursor_of_text(err == ERR_NONE ? "" : why.text));
	if (channel_drain(&mediator.supervisor, NULL, 0, CLOCK_NEVER) != ERR_NONE || err)
		confine_exit(EXIT_BROKEN);
	confine_exit(mediator_serve(&mediator) == ERR_CLOSED ? 0 : EXIT_BROKEN);
}
