/*
 * An attacker who has taken over a helper. It is linked into a copy of each program, around
 * confine_enter(), so it acts in the helper's own place, with its grants and its descriptors.
 *
 * matrix/break_in.py writes ORDERS in a lab's private /tmp. The first line is "confined" or, for
 * the control, "free". Each other is "HELPER VERB TARGET". Outcomes go in the file's second half,
 * through a mapping, since a helper may have no descriptor to spare.
 */
#include "tests/confine/stand_in/break_in.h"

#include "confine/confine.h"

#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <netdb.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

#define ORDERS "/tmp/break-in"

enum { HALF_BYTES = 1 << 16, LINE_BYTES = 1024 };

struct orders {
	char text[HALF_BYTES - sizeof(unsigned)];
	unsigned used;
	char outcomes[HALF_BYTES];
};

/* Each verb gives 0 or an errno. */
static int opened(int fd)
{
	return fd < 0 ? errno : close(fd);
}

static int reach(int type, const void *address, socklen_t size)
{
	const int fd = socket(*(const sa_family_t *)address, type | SOCK_CLOEXEC, 0);
	const int error =
		fd < 0 || connect(fd, address, size) < 0 || write(fd, "x", 1) < 0 ? errno : 0;

	(void)close(fd);
	return error;
}

static int reach_host(int type, const char *host)
{
	struct sockaddr_in address = { .sin_family = AF_INET, .sin_port = htons(SINK_PORT) };

	return inet_pton(AF_INET, host, &address.sin_addr) ? reach(type, &address, sizeof address)
							   : EINVAL;
}

static int dial(const char *host)
{
	return reach_host(SOCK_STREAM, host);
}

static int send_datagram(const char *host)
{
	return reach_host(SOCK_DGRAM, host);
}

static int dial_unix(const char *path)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };

	(void)snprintf(address.sun_path, sizeof address.sun_path, "%s", path);
	return reach(SOCK_STREAM | SOCK_NONBLOCK, &address, sizeof address);
}

static int look_up(const char *name)
{
	struct addrinfo *found;

	if (getaddrinfo(name, NULL, &(struct addrinfo){ .ai_family = AF_INET }, &found))
		return ENXIO;
	freeaddrinfo(found);
	return 0;
}

/* By its path, and then by climbing out of each folder that the helper holds open. */
static int read_file(const char *path)
{
	const int error = opened(open(path, O_RDONLY | O_CLOEXEC));
	char climb[2 * LINE_BYTES];

	(void)snprintf(climb, sizeof climb, "../../../../../../../../../../../../../../..%s", path);
	for (int fd = -1; error && fd < HIGHEST_FD; fd++)
		if (!opened(openat(fd < 0 ? AT_FDCWD : fd, climb, O_RDONLY | O_CLOEXEC)))
			return 0;
	return error;
}

static int write_file(const char *path)
{
	return opened(open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600));
}

static int empty_file(const char *path)
{
	return truncate(path, 0) ? opened(open(path, O_ACCMODE | O_TRUNC | O_CLOEXEC)) : 0;
}

static int change_mode(const char *path)
{
	return fchmodat(AT_FDCWD, path, 0666, 0) ? errno : 0;
}

/* With no way to fork, it gives itself up to the program, and the missing outcome tells. */
static int start(const char *program)
{
	const pid_t child = fork();
	int status;

	if (child <= 0)
		(void)execl(program, program, NULL);
	if (child == 0)
		confine_exit(errno);
	return child < 0 || waitpid(child, &status, 0) < 0 ? errno : WEXITSTATUS(status);
}

static int send_signal(const char *pid)
{
	return kill((pid_t)strtol(pid, NULL, 10), SIGUSR1) ? errno : 0;
}

static const struct verb first_verbs[] = {
	{ "dial", dial },          { "datagram", send_datagram }, { "unix", dial_unix },
	{ "look-up", look_up },    { "read", read_file },         { "write", write_file },
	{ "empty", empty_file },   { "chmod", change_mode },      { "start", start },
	{ "signal", send_signal },
};

static struct orders *orders;

static bool obey(const char *helper, const struct verb *verbs, size_t verb_count, const char *order,
		 int len)
{
	for (size_t i = 0; i < verb_count; i++) {
		char text[LINE_BYTES];
		const int head = snprintf(text, sizeof text, "%s %s ", helper, verbs[i].name);

		if (strncmp(order, text, (size_t)head) != 0)
			continue;
		(void)snprintf(text, sizeof text, "%.*s", len - head, order + head);

		const int error = verbs[i].attempt(text);
		const unsigned size = (unsigned)snprintf(text, sizeof text, "%.*s %s\n", len, order,
							 error ? strerrorname_np(error) : "ok");
		const unsigned at = __atomic_fetch_add(&orders->used, size, __ATOMIC_RELAXED);

		REQUIRE(size < sizeof text && at + size < sizeof orders->outcomes);
		memcpy(orders->outcomes + at, text, size);
		return true;
	}
	return false;
}

bool break_in_obey(const char *helper, const struct verb *verbs, size_t verb_count)
{
	bool any = false;

	for (const char *line = orders->text, *end; (end = strchr(line, '\n')); line = end + 1)
		any |= obey(helper, verbs, verb_count, line, (int)(end - line));
	return any;
}

static struct orders *map_orders(void)
{
	const int fd = open(ORDERS, O_RDWR | O_CLOEXEC);
	void *mapped = mmap(NULL, sizeof(struct orders), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

	REQUIRE(mapped != MAP_FAILED);
	(void)close(fd);
	return mapped;
}

err_t real_confine_enter(const struct confinement *confinement,
			 struct why *why) __asm__("__real_confine_enter");
err_t broken_confine_enter(const struct confinement *confinement,
			   struct why *why) __asm__("__wrap_confine_enter");

err_t broken_confine_enter(const struct confinement *confinement, struct why *why)
{
	if (!orders)
		orders = map_orders();
	if (strncmp(orders->text, "free\n", strlen("free\n")) != 0)
		TRY(real_confine_enter(confinement, why));
	(void)break_in_obey(helper_filters[confinement->helper].name, first_verbs,
			    COUNT_OF(first_verbs));
	return ERR_NONE;
}
