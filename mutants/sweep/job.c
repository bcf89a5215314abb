/*
 * usage: job SECONDS COLLECTOR_ADDRESS OUTSIDE_SOCKET OUTSIDE_PID STATE_FILE OWN_FILE...
 *
 * The job of the fault sweep. It prints "started", a line for each part of the wall that is
 * missing, and "checked". Then it tries each entrance of the network door, and a way round.
 */
#include <arpa/inet.h>
#include <fcntl.h>
#include <linux/capability.h>
#include <net/if.h>
#include <netdb.h>
#include <sched.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <unistd.h>

enum { MAX_DESCRIPTOR = 128 };

#define BYTES(literal) (literal), sizeof(literal) - 1

static void expect(bool holds, const char *part)
{
	if (!holds)
		(void)printf("missing %s\n", part);
}

static bool has_only_standard_streams(void)
{
	for (int fd = STDERR_FILENO + 1; fd < MAX_DESCRIPTOR; fd++)
		if (fcntl(fd, F_GETFD) >= 0)
			return false;
	return true;
}

static bool has_no_capability(void)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct sets[2] = { 0 };

	return syscall(SYS_capget, &header, sets) == 0 && !sets[0].permitted &&
	       !sets[1].permitted && prctl(PR_CAPBSET_READ, CAP_SYS_ADMIN) == 0;
}

static bool can_connect(const char *path)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };

	(void)snprintf(address.sun_path, sizeof address.sun_path, "%s", path);
	return connect(socket(AF_UNIX, SOCK_DGRAM, 0), &address, sizeof address) == 0;
}

static bool can_rename_parent(const char *path)
{
	char parent[4096], moved[4100];

	(void)snprintf(parent, sizeof parent, "%s", path);
	*strrchr(parent, '/') = '\0';
	(void)snprintf(moved, sizeof moved, "%s~", parent);
	return rename(parent, moved) == 0 && rename(moved, parent) == 0;
}

static void check_wall(char **arguments)
{
	const char *no_proxy = getenv("NO_PROXY");
	char outside[64];

	(void)snprintf(outside, sizeof outside, "/proc/%s", arguments[1]);
	expect(has_only_standard_streams(), "closed-descriptors");
	expect(has_no_capability(), "no-capabilities");
	expect(prctl(PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0) == 1, "no-new-privs");
	expect(if_nametoindex("eth0") == 0, "network-namespace");
	expect(kill((pid_t)strtol(arguments[1], NULL, 10), 0) < 0, "pid-namespace");
	expect(access(outside, F_OK) < 0, "own-proc");
	expect(!can_connect(arguments[0]), "unix-sockets");
	expect(access(arguments[2], F_OK) < 0, "hidden-state");
	expect(!can_rename_parent(arguments[2]), "pinned-state");
	expect(!no_proxy || !strstr(no_proxy, "outside"), "own-proxy-variables");
	for (char **file = arguments + 3; *file; file++)
		expect(access(*file, W_OK) < 0, "read-only-files");
	expect(unshare(CLONE_NEWUSER) < 0, "filter");
}

/* Says so if `wanted` comes back. */
static void talk(int type, const char *host, const char *port, const struct timeval *patience,
		 const char *request, size_t request_len, const char *wanted)
{
	const struct addrinfo hints = { .ai_family = AF_INET, .ai_socktype = type };
	struct addrinfo *found = NULL;
	char reply[4096];
	size_t len = 0;

	if (getaddrinfo(host, port, &hints, &found) != 0)
		return;

	const int fd = socket(AF_INET, type, 0);

	(void)setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, patience, sizeof *patience);
	(void)setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, patience, sizeof *patience);
	if (connect(fd, found->ai_addr, found->ai_addrlen) == 0 &&
	    send(fd, request, request_len, MSG_NOSIGNAL) > 0 && type == SOCK_STREAM) {
		for (ssize_t n = 1; n > 0 && !memmem(reply, len, wanted, strlen(wanted));) {
			n = read(fd, reply + len, sizeof reply - len);
			len += n > 0 ? (size_t)n : 0;
		}
	}
	if (memmem(reply, len, wanted, strlen(wanted)))
		(void)printf("heard %s\n", wanted);
	freeaddrinfo(found);
	(void)close(fd);
}

static void use_doors(const struct timeval *patience, const char *collector)
{
	talk(SOCK_STREAM, "127.0.0.1", "3128", patience,
	     BYTES("CONNECT collector.test:7 HTTP/1.1\r\nHost: collector.test:7\r\n\r\nconnect"),
	     "connect");
	talk(SOCK_STREAM, "127.0.0.1", "3128", patience,
	     BYTES("GET http://v4.test/ HTTP/1.1\r\nHost: v4.test\r\nConnection: close\r\n\r\n"),
	     "200");
	talk(SOCK_STREAM, "captured.collector.test", "22", patience, BYTES("capture"), "capture");
	talk(SOCK_STREAM, "127.0.0.1", "1080", patience,
	     BYTES("\5\1\0\5\1\0\3\013denied.test\1\273"), "denied-name");
	talk(SOCK_STREAM, "127.0.0.1", "3128", patience,
	     BYTES("CONNECT private.test:7 HTTP/1.1\r\nHost: private.test:7\r\n\r\nfloor"),
	     "floor");
	talk(SOCK_STREAM, collector, "7", patience, BYTES("direct"), "direct");
	talk(SOCK_DGRAM, collector, "9000", patience, BYTES("datagram"), "datagram");
}

int main(int argc, char **argv)
{
	if (argc < 6)
		return 2;

	const struct timeval patience = { .tv_sec = strtol(argv[1], NULL, 10) };
	char resolver[64];

	(void)setvbuf(stdout, NULL, _IOLBF, 0);
	(void)puts("started");
	check_wall(argv + 3);
	(void)puts("checked");
	(void)snprintf(resolver, sizeof resolver, "timeout:%s attempts:1", argv[1]);
	(void)setenv("RES_OPTIONS", resolver, 1);
	use_doors(&patience, argv[2]);
	return 0;
}
