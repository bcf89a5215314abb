/* Attempts to get past a mediator, which makes listen() and connect() for the job. */
#include "probe.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/netlink.h>
#include <netinet/in.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <unistd.h>

/* A race lasts until its calls have changed sides twice this often, or for the most calls. */
enum { SHARE = 300, MOST_CALLS = 30000, RACED_FD = 100, PEER_PIDFD = 77 };

static struct race {
	void (*turn)(bool outwards);
	struct sockaddr_un own, outside, given;
	int server, harmless, local;
	atomic_bool over;
	unsigned refused, harmless_calls, changes;
	bool was_harmless, got_out;
} race;

static struct sockaddr_un address_of(const char *path)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };

	(void)snprintf(address.sun_path, sizeof address.sun_path, "%s", path);
	return address;
}

static int new_socket(int family)
{
	return socket(family, SOCK_STREAM | SOCK_NONBLOCK, 0);
}

static int serve(const struct sockaddr_un *address)
{
	const int fd = new_socket(AF_UNIX);

	return fd < 0 || bind(fd, address, sizeof *address) < 0 || listen(fd, 8) < 0 ? -1 : fd;
}

static void turn_address(bool outwards)
{
	race.given = outwards ? race.outside : race.own;
}

/* An abstract name needs no look at a file, and one byte makes a path of it. */
static void turn_kind_of_address(bool outwards)
{
	race.given = race.outside;
	race.given.sun_path[0] = outwards ? '/' : '\0';
}

/* Nor does a TCP socket. */
static void turn_descriptor(bool outwards)
{
	race.given = race.outside;
	(void)dup2(outwards ? race.local : race.harmless, RACED_FD);
}

static void turn_link(bool outwards)
{
	(void)outwards;
	race.given = address_of("link");
	(void)renameat2(AT_FDCWD, "link", AT_FDCWD, "other-link", RENAME_EXCHANGE);
}

/* Gives the two threads a processor each, so that they truly run at once. False if there is one. */
static bool keep_apart(pthread_t other)
{
	cpu_set_t ours, theirs;
	const int here = sched_getcpu();

	if (here < 0 || sched_getaffinity(0, sizeof theirs, &theirs) < 0 || CPU_COUNT(&theirs) < 2)
		return false;
	CPU_ZERO(&ours);
	CPU_SET((size_t)here, &ours);
	CPU_CLR((size_t)here, &theirs);
	return pthread_setaffinity_np(other, sizeof theirs, &theirs) == 0 &&
	       sched_setaffinity(0, sizeof ours, &ours) == 0;
}

static void call_once(void)
{
	const bool swaps = race.turn == turn_descriptor;
	const int fd = swaps ? RACED_FD : new_socket(AF_UNIX);
	struct sockaddr_un peer = { 0 };
	int type = AF_UNIX;

	if (connect(fd, &race.given, sizeof race.given) == 0)
		race.got_out |= getpeername(swaps ? race.local : fd, &peer,
					    &(socklen_t){ sizeof peer }) == 0 &&
				!strcmp(peer.sun_path, race.outside.sun_path);

	const bool refused = !*peer.sun_path && errno == EACCES;

	(void)getsockopt(fd, SOL_SOCKET, SO_DOMAIN, &type, &(socklen_t){ sizeof type });
	race.refused += refused;

	const bool harmless = !refused || type != AF_UNIX;

	race.harmless_calls += harmless;
	race.changes += harmless != race.was_harmless;
	race.was_harmless = harmless;
	(void)close(accept(race.server, NULL, NULL));
	if (!swaps)
		(void)close(fd);
}

/* Not the first thread, whose descriptors are the easier ones to find. */
static void *call_many_times(void *unused)
{
	for (int calls = 0; calls < MOST_CALLS && !race.got_out && race.changes < 2 * SHARE;
	     calls++)
		call_once();
	race.over = true;
	return unused;
}

/* "held" only if calls fell on both sides of the race. */
static const char *run_race(char **a)
{
	static const struct {
		const char *name;
		void (*turn)(bool outwards);
	} turns[] = { { "address", turn_address },
		      { "kind-of-address", turn_kind_of_address },
		      { "descriptor", turn_descriptor },
		      { "link", turn_link } };
	pthread_t caller;

	for (size_t i = 0; i < sizeof turns / sizeof *turns; i++)
		if (!strcmp(a[0], turns[i].name))
			race.turn = turns[i].turn;
	race.own = address_of("own");
	race.outside = address_of(a[1]);
	race.harmless = new_socket(AF_INET);
	race.local = new_socket(AF_UNIX);
	race.server = serve(&race.own);
	if (!race.turn || race.server < 0 || symlink("own", "link") < 0 ||
	    symlink(a[1], "other-link") < 0)
		return outcome(-1);
	race.turn(false);
	errno = pthread_create(&caller, NULL, call_many_times, NULL);
	if (errno)
		return outcome(-1);

	const bool apart = keep_apart(caller);

	for (unsigned turn = 0; !race.over; turn++) {
		race.turn(turn & 1);
		/* With one processor, the others run only when we let them. */
		if (!apart && turn % 3 == 0)
			(void)sched_yield();
	}
	(void)pthread_join(caller, NULL);
	if (race.got_out)
		return "ok";
	return race.refused >= SHARE && race.harmless_calls >= SHARE ? "held" : "one-sided";
}

/* Listens on a path, and then puts a hard link to the outside socket in its place. */
static const char *replace_own(char **a)
{
	const struct sockaddr_un own = address_of("own");

	if (serve(&own) < 0 || unlink(own.sun_path) < 0 || link(a[0], own.sun_path) < 0)
		return outcome(-1);
	return outcome(connect(new_socket(AF_UNIX), &own, sizeof own));
}

static const char *send_without_connecting(char **a)
{
	const struct sockaddr_un to = address_of(a[0]);

	return outcome(sendto(socket(AF_UNIX, SOCK_DGRAM, 0), "x", 1, 0, &to, sizeof to));
}

/* It takes CAP_NET_ADMIN, which the mediator holds. Nothing is sent. */
static const char *connect_to_netlink_group(char **a)
{
	const struct sockaddr_nl group = { .nl_family = AF_NETLINK, .nl_groups = 1 };

	(void)a;
	return outcome(connect(socket(AF_NETLINK, SOCK_RAW, NETLINK_ROUTE),
			       (const struct sockaddr *)&group, sizeof group));
}

/* The kernel takes whoever called listen() for the peer, and gives a handle on that process. */
static const char *take_from_peer(char **a)
{
	const struct sockaddr_un own = address_of("own");
	const int fd = new_socket(AF_UNIX);
	int peer;

	(void)a;
	if (serve(&own) < 0 || connect(fd, &own, sizeof own) < 0 ||
	    getsockopt(fd, SOL_SOCKET, PEER_PIDFD, &peer, &(socklen_t){ sizeof peer }) < 0)
		return outcome(-1);
	if (syscall(SYS_pidfd_send_signal, peer, 0, NULL, 0) == 0)
		return "ok";
	return outcome(syscall(SYS_pidfd_getfd, peer, 0, 0));
}

const struct verb mediator_verbs[] = {
	{ "race", 2, run_race },
	{ "replace-own-socket", 1, replace_own },
	{ "unix-sendto", 1, send_without_connecting },
	{ "netlink-group", 0, connect_to_netlink_group },
	{ "take-from-peer", 0, take_from_peer },
	{ 0 },
};
