#include "wireguard/broker.h"

#include "base/child.h"
#include "base/fd.h"
#include "base/say.h"
#include "confine/confine.h"
#include "confine/namespaces.h"
#include "confine/obstacles.h"
#include "path/socket_address.h"
#include "wireguard/link.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

_Static_assert(BROKER_MAX_TABLES + WIREGUARD_MAX_PEERS <= CHANNEL_MAX_FDS, "one message has all");

struct broker {
	struct channel path;
	enum carrier carrier;
	int go; /* a pidfd, or -1 */
	uint8_t table_count;
	size_t fd_count;
	int fds[BROKER_MAX_TABLES + WIREGUARD_MAX_PEERS];
};

/* As its root, since wireguard-go must keep a capability across exec. */
static err_t own_namespaces(uid_t uid, gid_t gid, struct why *why)
{
	/* The maps of a process that is not dumpable belong to root. */
	if (setrlimit(RLIMIT_CORE, &(struct rlimit){ 0, 0 }) < 0 || prctl(PR_SET_DUMPABLE, 1) < 0)
		return FAIL_SYS(why, "cannot prepare the tunnel's namespaces");
	if (namespaces_map_to_root(uid, gid, why) != ERR_NONE)
		return obstacles_explain(why);
	/* Or the link would ask its peer for routers. Best effort: /proc/sys may be read-only. */
	(void)!fd_write_file(AT_FDCWD, "/proc/sys/net/ipv6/conf/default/addr_gen_mode", "1");
	return prctl(PR_SET_DUMPABLE, 0) < 0 ? FAIL_SYS(why, "cannot protect the key") : ERR_NONE;
}

static err_t open_tables(struct broker *k, struct why *why)
{
	static const char *const tables[BROKER_MAX_TABLES] = { "/proc/self/net/sockstat",
							       "/proc/self/net/sockstat6" };

	for (size_t i = 0; i < BROKER_MAX_TABLES; i++) {
		const int fd = open(tables[i], O_RDONLY | O_CLOEXEC);

		if (fd >= 0)
			k->fds[k->fd_count++] = fd;
		else if (errno != ENOENT)
			return FAIL_SYS(why, "cannot open %s", tables[i]);
	}
	k->table_count = (uint8_t)k->fd_count;
	return ERR_NONE;
}

/* Before the link is made, so that its first handshake finds them. */
static err_t open_relay_ends(struct broker *k, size_t count, struct why *why)
{
	const struct address loopback = socket_address_loopback(AF_INET);

	for (size_t i = 0; i < count; i++) {
		const struct socket_address own =
			socket_address_of(&loopback, (uint16_t)(LINK_FIRST_PEER_PORT + i));
		const int fd = socket(AF_INET, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);

		if (fd < 0 || bind(fd, &own.any, own.len) < 0)
			return FAIL_SYS(why, "cannot make the relay's sockets");
		k->fds[k->fd_count++] = fd;
	}
	return ERR_NONE;
}

static err_t make_link(struct broker *k, const struct wireguard *config, unsigned carriers,
		       struct why *why)
{
	struct why kernel = { "" };
	pid_t go = 0;

	k->carrier = CARRIER_KERNEL;
	if (carriers & CARRIER_KERNEL) {
		const err_t err = kernel_link_make(config, why);

		if (err != ERR_REFUSED || !(carriers & CARRIER_GO))
			return err;
		kernel = *why;
	}
	k->carrier = CARRIER_GO;
	if (go_link_make(config, why, &go) != ERR_NONE) {
		if (*kernel.text)
			why_format(why, "%s, and %s. " BROKER_REMEDY, kernel.text, why->text);
		return ERR_REFUSED;
	}
	k->go = (int)syscall(SYS_pidfd_open, go, 0);
	return k->go < 0 ? FAIL_SYS(why, "cannot watch wireguard-go") : ERR_NONE;
}

static err_t set_up(struct broker *k, struct wireguard *config, unsigned carriers, struct why *why)
{
	TRY(open_tables(k, why));
	TRY(link_bring_loopback_up(why));
	TRY(open_relay_ends(k, config->peer_count, why));
	TRY(make_link(k, config, carriers, why));
	wireguard_wipe_keys(config);
	TRY(link_bring_up(config, why));
	return confine_enter(&(struct confinement){ .helper = HELPER_PATH }, why);
}

static err_t make_socket(struct channel *path, struct message request)
{
	uint8_t family, type;

	if (request.type != BROKER_WANT_SOCKET || cursor_u8(&request.body, &family) ||
	    cursor_u8(&request.body, &type))
		return ERR_SYNTAX;

	AUTO_FD int fd = socket(family, type | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	const uint8_t error = fd < 0 ? (uint8_t)errno : 0;

	channel_put(path, BROKER_SOCKET, cursor_of(&error, 1));
	return channel_drain(path, &fd, fd >= 0, clock_ms() + LINK_SET_UP_MS);
}

/* Until the path process or wireguard-go has gone. */
static void serve(struct broker *k)
{
	struct pollfd watched[] = { { k->path.fd, POLLIN, 0 }, { k->go, POLLIN, 0 } };
	struct message request;

	while (TEMP_FAILURE_RETRY(poll(watched, COUNT_OF(watched), -1)) > 0 && !watched[1].revents)
		if (channel_await(&k->path, clock_ms() + LINK_SET_UP_MS, &request) != ERR_NONE ||
		    make_socket(&k->path, request) != ERR_NONE)
			return;
}

void broker_main(int fd, struct wireguard *config, unsigned carriers, uid_t uid, gid_t gid)
{
	const struct child_plan bare = { .streams = { -1, -1, -1 },
					 .channel_fd = fd,
					 .dies_with_us = true };
	struct broker k = { .go = -1 };
	struct why why;

	/* This closes every socket of the machine's own network. */
	if (!child_arrange(&bare) || signal(SIGPIPE, SIG_IGN) == SIG_ERR)
		confine_exit(EXIT_BROKEN);
	channel_init(&k.path, CHILD_CHANNEL_FD, BROKER_MAX_MESSAGE_BYTES);
	if (own_namespaces(uid, gid, &why) || set_up(&k, config, carriers, &why)) {
		buf_add_string(channel_begin(&k.path, BROKER_FAILED), why.text);
		channel_end(&k.path);
		(void)!channel_drain(&k.path, NULL, 0, clock_ms() + LINK_SET_UP_MS);
		confine_exit(EXIT_NO_PATH);
	}
	channel_put(&k.path, BROKER_READY,
		    cursor_of((uint8_t[]){ (uint8_t)k.carrier, k.table_count }, 2));
	if (channel_drain(&k.path, k.fds, k.fd_count, clock_ms() + LINK_SET_UP_MS) == ERR_NONE)
		serve(&k);
	confine_exit(0);
}
