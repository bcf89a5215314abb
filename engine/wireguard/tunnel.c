#include "wireguard/tunnel.h"

#include "base/child.h"
#include "base/fd.h"
#include "confine/namespaces.h"
#include "confine/obstacles.h"
#include "wireguard/link.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/socket.h>
#include <unistd.h>

const char *carrier_name(enum carrier carrier)
{
	return carrier == CARRIER_KERNEL ? "kernel" : "wireguard-go";
}

static err_t await_broker(struct tunnel_network *network, size_t peer_count, struct why *why)
{
	struct message message;
	uint8_t carrier, tables;
	const char *reason;

	if (channel_await(&network->broker, clock_ms() + LINK_SET_UP_MS, &message) != ERR_NONE)
		return FAIL(why, ERR_CLOSED, "the tunnel's network did not come up");
	if (message.type == BROKER_FAILED && cursor_string(&message.body, &reason) == ERR_NONE)
		return FAIL(why, ERR_REFUSED, "%s", reason);
	if (message.type != BROKER_READY || cursor_u8(&message.body, &carrier) ||
	    cursor_u8(&message.body, &tables) || tables > BROKER_MAX_TABLES ||
	    network->broker.fd_count != tables + peer_count)
		return FAIL(why, ERR_SYNTAX, "the tunnel's network did not come up");
	network->carrier = carrier;
	while (network->table_count < tables)
		network->tables[network->table_count++] = channel_take_fd(&network->broker);
	return ERR_NONE;
}

err_t tunnel_network_start(struct wireguard *config, unsigned carriers, struct why *why,
			   struct tunnel_network *out)
{
	const uid_t uid = geteuid();
	const gid_t gid = getegid();
	struct tunnel_network network = { 0 };
	int ends[2];

	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
		return FAIL_SYS(why, "cannot make a channel to the tunnel");
	channel_init(&network.broker, ends[0], BROKER_MAX_MESSAGE_BYTES);

	err_t err = namespaces_fork(why, &network.pid) ? obstacles_explain(why) : ERR_NONE;

	if (err == ERR_NONE && network.pid == 0)
		broker_main(ends[1], config, carriers, uid, gid);
	fd_drop(&ends[1]);
	if (err == ERR_NONE &&
	    (err = await_broker(&network, config->peer_count, why)) == ERR_NONE) {
		*out = network;
		return ERR_NONE;
	}
	channel_fini(&network.broker);
	(void)child_end(network.pid, SIGKILL);
	return err;
}

int tunnel_network_socket(struct tunnel_network *network, int family, int type)
{
	struct channel *broker = &network->broker;
	const uint64_t deadline_ms = clock_ms() + LINK_SET_UP_MS;
	/* The answer needs a free descriptor, or it would be lost half read. */
	int spare = fcntl(broker->fd, F_DUPFD, 0);
	struct message answer;
	uint8_t error;

	if (spare < 0)
		return -1;
	fd_drop(&spare);
	channel_put(broker, BROKER_WANT_SOCKET,
		    cursor_of((uint8_t[]){ (uint8_t)family, (uint8_t)type }, 2));
	if (channel_drain(broker, NULL, 0, deadline_ms) ||
	    channel_await(broker, deadline_ms, &answer) || answer.type != BROKER_SOCKET ||
	    cursor_u8(&answer.body, &error)) {
		(void)shutdown(broker->fd, SHUT_RDWR);
		error = ENETDOWN;
	}
	errno = error;
	return error ? -1 : channel_take_fd(broker);
}

bool tunnel_network_is_busy(const struct tunnel_network *network)
{
	for (size_t i = 0; i < network->table_count; i++) {
		char text[512] = "";

		if (pread(network->tables[i], text, sizeof text - 1, 0) > 0 &&
		    !strstr(text, "TCP: inuse 0 ") && !strstr(text, "TCP6: inuse 0\n"))
			return true;
	}
	return false;
}
