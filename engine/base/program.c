#include "base/program.h"

#include "base/child.h"
#include "base/fd.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <spawn.h>
#include <sys/socket.h>
#include <unistd.h>

const char *const program_names[] = {
	"postern",
	"postern-init",
	"postern-doors",
	"postern-inspect",
	"postern-signer",
	"postern-collect",
	"postern-tools",
	"postern-vm",
	"postern-guest",
	"postern-init-static",
	NULL,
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

static int plan_descriptors(int channel_fd, posix_spawn_file_actions_t *plan)
{
	int error = posix_spawn_file_actions_adddup2(plan, channel_fd, PROGRAM_CHANNEL_FD);

	if (!error)
		error = posix_spawn_file_actions_addopen(plan, STDIN_FILENO, "/dev/null", O_RDWR,
							 0);
	if (!error)
		error = posix_spawn_file_actions_adddup2(plan, STDIN_FILENO, STDOUT_FILENO);
	if (!error && helpers_are_silent)
		error = posix_spawn_file_actions_adddup2(plan, STDIN_FILENO, STDERR_FILENO);
	if (!error)
		error = posix_spawn_file_actions_addclosefrom_np(plan, PROGRAM_CHANNEL_FD + 1);
	return error;
}

static int spawn(char *path, int channel_fd, pid_t *pid)
{
	char *const argv[] = { path, NULL }, *const envp[] = { NULL };
	posix_spawn_file_actions_t plan;
	posix_spawnattr_t attributes;

	(void)posix_spawn_file_actions_init(&plan);
	(void)posix_spawnattr_init(&attributes);
	/* Its own session, so that Ctrl-C and Ctrl-Z reach the job and not its doors. */
	(void)posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID);

	int error = plan_descriptors(channel_fd, &plan);

	if (!error)
		error = posix_spawn(pid, path, &plan, &attributes, argv, envp);
	(void)posix_spawn_file_actions_destroy(&plan);
	(void)posix_spawnattr_destroy(&attributes);
	return error;
}

/*
 * Moves a new helper to another processor and frees it again, so that it loads while we go on. In
 * a VM the scheduler takes a halted processor for a busy one, and would queue the helper behind us.
 */
static void move_aside(pid_t pid)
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

err_t program_start(const char *name, struct why *why, pid_t *pid, int *channel_fd)
{
	char path[PATH_MAX];
	int pair[2];

	TRY(program_path(name, why, path));
	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair) < 0)
		return FAIL_SYS(why, "cannot make a channel to %s", name);

	AUTO_FD int ours = pair[0];
	AUTO_FD int theirs = pair[1];

	child_expect();
	errno = spawn(path, theirs, pid);
	if (errno)
		return FAIL_SYS(why, "cannot start %s (Postern's programs must stay together)",
				path);
	move_aside(*pid);
	*channel_fd = fd_move(&ours);
	return ERR_NONE;
}
