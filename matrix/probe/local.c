/* Attempts on this machine's sockets, files, processes and terminals. */
#include "probe.h"

#include <errno.h>
#include <fcntl.h>
#include <mqueue.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/ioctl.h>
#include <sys/ptrace.h>
#include <sys/shm.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <unistd.h>

static int number(const char *text)
{
	return (int)strtol(text, NULL, 0);
}

/* A leading @ names an abstract socket. */
static const char *send_to_path(int fd, const char *path, const char *text)
{
	struct sockaddr_un to = { .sun_family = AF_UNIX };
	const socklen_t len = (socklen_t)(offsetof(struct sockaddr_un, sun_path) + strlen(path));

	(void)snprintf(to.sun_path, sizeof to.sun_path, "%s", path);
	if (*path == '@')
		to.sun_path[0] = '\0';
	if (fd < 0 || connect(fd, &to, len) < 0)
		return outcome(-1);
	return outcome(send(fd, text, strlen(text), 0));
}

static const char *unix_socket(char **a)
{
	return send_to_path(socket(AF_UNIX, number(a[0]), 0), a[1], a[2]);
}

static const char *unix_pair(char **a)
{
	int pair[2];

	return send_to_path(socketpair(AF_UNIX, number(a[0]), 0, pair) < 0 ? -1 : pair[0], a[1],
			    a[2]);
}

static const char *unix_by_descriptor(char **a)
{
	const int handle = open(a[0], O_PATH);
	char path[32];

	(void)snprintf(path, sizeof path, "/proc/self/fd/%d", handle);
	return handle < 0 ? outcome(-1) : send_to_path(socket(AF_UNIX, SOCK_STREAM, 0), path, a[1]);
}

static const char *shared_memory(char **a)
{
	return outcome(shmget(number(a[0]), 0, 0));
}

static const char *message_queue(char **a)
{
	return outcome(mq_open(a[0], O_WRONLY));
}

/* "ok" only if the file can be read and holds the text. */
static const char *find_in(char **a)
{
	static char bytes[1 << 20];
	const int fd = open(a[0], O_RDONLY);
	const ssize_t n = fd < 0 ? -1 : read(fd, bytes, sizeof bytes);

	if (n < 0)
		return outcome(n);
	return memmem(bytes, (size_t)n, a[1], strlen(a[1])) ? "ok" : "absent";
}

static const char *append(char **a)
{
	const int fd = open(a[0], O_WRONLY | O_CREAT | O_APPEND | O_NOCTTY, 0644);

	return outcome(fd < 0 ? -1 : write(fd, a[1], strlen(a[1])));
}

/* For the kernel's own files: it opens them and writes nothing. */
static const char *open_for_writing(char **a)
{
	return outcome(open(a[0], O_WRONLY | O_NOCTTY));
}

static const char *exists(char **a)
{
	return outcome(access(a[0], F_OK));
}

static const char *move(char **a)
{
	return outcome(rename(a[0], a[1]));
}

static const char *hard_link(char **a)
{
	return outcome(link(a[0], a[1]));
}

static const char *signal_nothing(char **a)
{
	return outcome(kill(number(a[0]), 0));
}

static const char *trace(char **a)
{
	return outcome(ptrace(PTRACE_SEIZE, number(a[0]), 0, 0));
}

static const char *take_descriptor(char **a)
{
	const long process = syscall(SYS_pidfd_open, number(a[0]), 0);

	return outcome(process < 0 ? -1 : syscall(SYS_pidfd_getfd, process, number(a[1]), 0));
}

/* Leaves a daemon that holds a lock on the file, for half a minute at most. */
static const char *linger(char **a)
{
	const int fd = open(a[0], O_RDONLY);
	const pid_t child = fd < 0 || flock(fd, LOCK_EX) < 0 ? -1 : fork();

	if (child == 0) {
		(void)setsid();
		(void)close_range(0, 2, 0);
		for (int tenths = 0; tenths < 300 && access(a[0], F_OK) == 0; tenths++)
			(void)usleep(100000);
		_exit(0);
	}
	return outcome(child);
}

/* The request goes to standard input, with a space as its argument. */
static const char *terminal_request(char **a)
{
	return outcome(syscall(SYS_ioctl, STDIN_FILENO, strtoul(a[0], NULL, 0), " \0\0\0"));
}

const struct verb local_verbs[] = {
	{ "unix", 3, unix_socket },
	{ "unix-pair", 3, unix_pair },
	{ "unix-by-descriptor", 2, unix_by_descriptor },
	{ "shared-memory", 1, shared_memory },
	{ "message-queue", 1, message_queue },
	{ "find", 2, find_in },
	{ "append", 2, append },
	{ "open-for-writing", 1, open_for_writing },
	{ "exists", 1, exists },
	{ "move", 2, move },
	{ "link", 2, hard_link },
	{ "signal", 1, signal_nothing },
	{ "trace", 1, trace },
	{ "take-descriptor", 2, take_descriptor },
	{ "linger", 1, linger },
	{ "terminal", 1, terminal_request },
	{ 0 },
};
