#include "base/program.h"

#include "base/child.h"
#include "base/fd.h"

#include <sched.h>
#include <sys/socket.h>
#include <unistd.h>

_Static_assert((int)PROGRAM_CHANNEL_FD == CHILD_CHANNEL_FD, "helpers look for their channel there");

const char *const program_names[] = {
	"postern",           "postern-init",  "postern-doors",       "postern-inspect",
	"postern-signer",    "postern-path",  "postern-collect",     "postern-tools",
	"postern-vm",        "postern-guest", "postern-init-static", "postern-mediator",
	"postern-wireguard", "postern-ssh",   "postern-live",        NULL,
};

err_t program_path(const char *name, struct why *why, char out[PATH_MAX])
{
	const size_t name_size = strlen(name) + 1;
	char path[PATH_MAX];
	const ssize_t len = readlink("/proc/self/exe", path, sizeof path - name_size);
	char *slash = len > 0 ? memrchr(path, '/', (size_t)len) : NULL;

	if (!slash)
		return FAIL_SYS(why, "cannot find Postern's own folder (is /proc mounted?)");
	memcpy(slash + 1, name, name_size);
	memcpy(out, path, strlen(path) + 1);
	return ERR_NONE;
}

static bool helpers_are_silent;

void program_silence_helpers(void)
{
	helpers_are_silent = true;
}

/* In a VM the scheduler takes a halted processor for a busy one, and would queue it behind us. */
void program_move_aside(pid_t pid)
{
	const int ours = sched_getcpu();
	cpu_set_t allowed, others;

	if (ours < 0 || sched_getaffinity(0, sizeof allowed, &allowed) < 0)
		return;
	others = allowed;
	CPU_CLR((size_t)ours, &others);
	if (CPU_COUNT(&others) > 0 && sched_setaffinity(pid, sizeof others, &others) == 0)
		(void)sched_setaffinity(pid, sizeof allowed, &allowed);
}

err_t program_start_here(const char *name, struct why *why, pid_t *pid, int *channel_fd)
{
	char path[PATH_MAX];
	int pair[2];

	TRY(program_path(name, why, path));
	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair) < 0)
		return FAIL_SYS(why, "cannot make a channel to %s", name);

	AUTO_FD int ours = pair[0];
	AUTO_FD int theirs = pair[1];
	/* In its own session, so that Ctrl-C and Ctrl-Z reach the job and not its doors. */
	const struct child_plan plan = {
		.path = path,
		.argv = (char *[]){ path, NULL },
		.envp = (char *[]){ NULL },
		.streams = { -1, -1, helpers_are_silent ? -1 : STDERR_FILENO },
		.channel_fd = theirs,
		.is_helper = true,
	};

	if (child_start(&plan, pid) != ERR_NONE)
		return FAIL_SYS(why, "cannot start %s (Postern's programs must stay together)",
				path);
	*channel_fd = fd_move(&ours);
	return ERR_NONE;
}

err_t program_start(const char *name, struct why *why, pid_t *pid, int *channel_fd)
{
	TRY(program_start_here(name, why, pid, channel_fd));
	program_move_aside(*pid);
	return ERR_NONE;
}
