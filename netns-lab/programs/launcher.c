/*
 * launcher COMMAND...
 *
 * Runs COMMAND as root and PID 1 of new user, network, PID, mount, IPC and UTS namespaces. It is a
 * program of its own so that an AppArmor profile can attach to it.
 */
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <pwd.h>
#include <sched.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum { EXIT_NO_LAB = 122, IDS_WANTED = 65535, NUMBER_MAX = 24, TEXT_MAX = 4096 };

static bool write_proc(pid_t pid, const char *name, const char *text)
{
	char path[64];

	(void)snprintf(path, sizeof path, "/proc/%d/%s", pid, name);
	const int fd = open(path, O_WRONLY | O_CLOEXEC);

	if (fd < 0)
		return false;
	const bool written = write(fd, text, strlen(text)) == (ssize_t)strlen(text);

	return close(fd) == 0 && written;
}

static bool file_starts_with(const char *path, int first)
{
	FILE *file = fopen(path, "re");

	if (!file)
		return false;
	const bool same = fgetc(file) == first;

	(void)fclose(file);
	return same;
}

static _Noreturn void refuse(const char *step)
{
	warn("cannot %s", step);
	if (file_starts_with("/proc/sys/kernel/apparmor_restrict_unprivileged_userns", '1'))
		warnx("AppArmor restricts user namespaces here. One step covers Postern and the "
		      "lab:\n    sudo packaging/apparmor/install");
	else
		warnx("the lab needs user namespaces: see the sysctls user.max_user_namespaces and "
		      "kernel.unprivileged_userns_clone, or the container's seccomp profile");
	_exit(EXIT_NO_LAB);
}

/* Root may map each id that it has to itself, so files keep their owners. */
static bool map_own_ids(pid_t pid, const char *name)
{
	char path[64], line[128], map[TEXT_MAX] = "";
	size_t used = 0;

	(void)snprintf(path, sizeof path, "/proc/self/%s", name);
	FILE *own = fopen(path, "re");

	if (!own)
		return false;
	while (sizeof map - used > sizeof line && fgets(line, sizeof line, own)) {
		char *rest = NULL;
		const unsigned long first = strtoul(line, &rest, 10);

		(void)strtoul(rest, &rest, 10);
		used += (size_t)snprintf(map + used, sizeof map - used, "%lu %lu %lu\n", first,
					 first, strtoul(rest, NULL, 10));
	}
	(void)fclose(own);
	return write_proc(pid, name, map);
}

/* Finds the caller's first range in /etc/subuid or /etc/subgid that is large enough. */
static bool find_range(const char *path, char first[static NUMBER_MAX])
{
	const struct passwd *user = getpwuid(getuid());
	char line[TEXT_MAX], uid[NUMBER_MAX];
	FILE *file = fopen(path, "re");
	bool found = false;

	if (!file)
		return false;
	(void)snprintf(uid, sizeof uid, "%u", getuid());
	while (!found && fgets(line, sizeof line, file)) {
		char *count = line;
		const char *owner = strsep(&count, ":"), *start = strsep(&count, ":");

		found = count && strtoul(count, NULL, 10) >= IDS_WANTED &&
			(strcmp(owner, uid) == 0 || (user && strcmp(owner, user->pw_name) == 0));
		if (found)
			(void)snprintf(first, NUMBER_MAX, "%lu", strtoul(start, NULL, 10));
	}
	(void)fclose(file);
	return found;
}

static bool map_subordinate_ids(pid_t pid, const char *tool, const char *ranges, unsigned own)
{
	char first[NUMBER_MAX], target[NUMBER_MAX], id[NUMBER_MAX], count[NUMBER_MAX];
	int status = 0;

	if (!find_range(ranges, first))
		return false;
	(void)snprintf(target, sizeof target, "%d", pid);
	(void)snprintf(id, sizeof id, "%u", own);
	(void)snprintf(count, sizeof count, "%d", IDS_WANTED);
	const pid_t child = fork();

	if (child == 0) {
		execlp(tool, tool, target, "0", id, "1", "1", first, count, (char *)NULL);
		_exit(1);
	}
	return child > 0 && waitpid(child, &status, 0) == child && status == 0;
}

static bool map_one_id(pid_t pid, const char *name, unsigned own)
{
	char map[64];

	(void)snprintf(map, sizeof map, "0 %u 1\n", own);
	return write_proc(pid, name, map);
}

static bool map_ids(pid_t pid)
{
	const char *one = getenv("LAB_ONE_UID");
	const bool several = !one || strcmp(one, "1") != 0, root = geteuid() == 0;
	bool uids = false, gids = false;

	if (several)
		gids = root ? getegid() == 0 && map_own_ids(pid, "gid_map")
			    : map_subordinate_ids(pid, "newgidmap", "/etc/subgid", getegid());
	if (gids)
		uids = root ? map_own_ids(pid, "uid_map")
			    : map_subordinate_ids(pid, "newuidmap", "/etc/subuid", geteuid());
	if (!gids)
		gids = write_proc(pid, "setgroups", "deny") &&
		       map_one_id(pid, "gid_map", getegid());
	return gids && (uids || map_one_id(pid, "uid_map", geteuid()));
}

/* The lab compares these with its own namespaces before it sends anything. */
static void note_outside(const char *variable, const char *path)
{
	char number[NUMBER_MAX];
	struct stat namespace;

	if (stat(path, &namespace) < 0)
		err(EXIT_NO_LAB, "cannot read %s", path);
	(void)snprintf(number, sizeof number, "%lu", (unsigned long)namespace.st_ino);
	if (setenv(variable, number, 1) < 0)
		err(EXIT_NO_LAB, "cannot set %s", variable);
}

static _Noreturn void become_init(int parent, char **command)
{
	char byte = 0;

	/* The kernel ends a PID namespace with its init. The exchange proves that the parent was
	 * still alive after the death signal was set. */
	if (prctl(PR_SET_PDEATHSIG, SIGKILL) < 0 || write(parent, "", 1) != 1 ||
	    read(parent, &byte, 1) != 1)
		_exit(EXIT_NO_LAB);
	if (mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) < 0)
		refuse("make the mounts private");
	if (mount("proc", "/proc", "proc", MS_NOSUID | MS_NODEV | MS_NOEXEC, NULL) < 0)
		err(EXIT_NO_LAB, "cannot mount /proc (a container that masks parts of it needs "
				 "--security-opt systempaths=unconfined)");
	/* An inherited socket would be an uplink. */
	closefrom(3);
	execv(command[0], command);
	err(EXIT_NO_LAB, "cannot run %s", command[0]);
}

static int wait_and_forward(pid_t init, const sigset_t *signals)
{
	for (;;) {
		siginfo_t info;
		int status = 0;

		if (waitpid(init, &status, WNOHANG) == init)
			return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
		/* What the terminal sends has reached the command already. */
		if (sigwaitinfo(signals, &info) > 0 && info.si_signo != SIGCHLD &&
		    info.si_code != SI_KERNEL)
			(void)kill(init, info.si_signo);
	}
}

int main(int argc, char **argv)
{
	static const int awaited[] = { SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM };
	const long flags = CLONE_NEWUSER | CLONE_NEWNET | CLONE_NEWPID | CLONE_NEWNS |
			   CLONE_NEWIPC | CLONE_NEWUTS | SIGCHLD;
	sigset_t signals;
	int pair[2];
	char byte = 0;

	if (argc < 2)
		errx(EXIT_NO_LAB, "start the lab with netns-lab/run");
	note_outside("LAB_OUTSIDE_NET", "/proc/self/ns/net");
	note_outside("LAB_OUTSIDE_MNT", "/proc/self/ns/mnt");
	sigemptyset(&signals);
	for (size_t i = 0; i < sizeof awaited / sizeof *awaited; i++)
		sigaddset(&signals, awaited[i]);
	if (signal(SIGCHLD, SIG_DFL) == SIG_ERR || sigprocmask(SIG_BLOCK, &signals, NULL) < 0 ||
	    socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair) < 0)
		err(EXIT_NO_LAB, "cannot prepare");
	const pid_t init = (pid_t)syscall(SYS_clone, flags, 0, 0, 0, 0);

	if (init < 0)
		refuse("make the namespaces");
	(void)close(pair[init == 0 ? 0 : 1]);
	if (init == 0)
		become_init(pair[1], argv + 1);
	if (read(pair[0], &byte, 1) != 1 || !map_ids(init) || write(pair[0], "", 1) != 1)
		refuse("map user ids");
	return wait_and_forward(init, &signals);
}
