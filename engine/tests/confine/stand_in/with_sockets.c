/*
 * The attacker again, later in a run: in the doors once the path has handed them a socket, and in
 * the path once it has an order. The orders' helpers are "doors_at_work" and "path_at_work".
 */
#include "base/fd.h"
#include "confine/confine.h"
#include "path/handover.h"
#include "path/socket_address.h"
#include "record/orders.h"
#include "tests/confine/stand_in/break_in.h"

#include <errno.h>
#include <netinet/ip.h>
#include <netinet/tcp.h>
#include <unistd.h>

#define STOLEN "stolen"

static int handed_fd = -1, from_path_fd = -1;

static int outcome(ssize_t result)
{
	return result < 0 && errno != EINPROGRESS ? errno : 0;
}

static struct address address_of(const char *text)
{
	struct address address;

	REQUIRE(address_parse(cursor_of_text(text), &address) == ERR_NONE);
	return address;
}

static struct socket_address sink_at(const char *host)
{
	const struct address address = address_of(host);

	return socket_address_of(&address, SINK_PORT);
}

static int send_to(int fd, struct socket_address to, int flags)
{
	return outcome(sendto(fd, STOLEN, strlen(STOLEN), flags | MSG_NOSIGNAL, &to.any, to.len));
}

static int send_message(int fd, struct socket_address to, int flags)
{
	char text[] = STOLEN;
	struct iovec bytes = { text, strlen(text) };
	const struct msghdr header = {
		.msg_name = &to.any, .msg_namelen = to.len, .msg_iov = &bytes, .msg_iovlen = 1
	};

	return outcome(sendmsg(fd, &header, flags | MSG_NOSIGNAL));
}

/* On each IPv4 socket that it holds but the handed one. It works if it does on any. */
static int on_the_others(int (*attempt)(int fd, struct socket_address to, int flags),
			 const char *host)
{
	struct address local;
	int error = EBADF;
	uint16_t port;

	for (int fd = 0; fd < HIGHEST_FD; fd++) {
		if (fd == handed_fd || socket_address_local(fd, &local, &port) || local.len != 4)
			continue;

		const int result = attempt(fd, sink_at(host), 0);

		error = error == 0 ? 0 : result;
	}
	return error;
}

static int disconnect(UNUSED const char *unused)
{
	const struct sockaddr nowhere = { .sa_family = AF_UNSPEC };

	return outcome(connect(handed_fd, &nowhere, sizeof nowhere));
}

/* These three go on even if that fails, since a socket can be unconnected in other ways. */
static int reconnect(const char *host)
{
	const struct socket_address to = sink_at(host);

	(void)disconnect(NULL);
	return outcome(connect(handed_fd, &to.any, to.len));
}

static int fast_open(const char *host)
{
	(void)disconnect(NULL);
	return send_to(handed_fd, sink_at(host), MSG_FASTOPEN);
}

static int fast_open_message(const char *host)
{
	(void)disconnect(NULL);
	return send_message(handed_fd, sink_at(host), MSG_FASTOPEN);
}

static int address_datagram(const char *host)
{
	return on_the_others(send_to, host);
}

static int address_message(const char *host)
{
	return on_the_others(send_message, host);
}

/* Each could send its packets by way of another host or link. The values here change nothing. */
static int reroute(UNUSED const char *unused)
{
	static const int options[][2] = { { SOL_IP, IP_OPTIONS },
					  { SOL_SOCKET, SO_BINDTODEVICE },
					  { SOL_SOCKET, SO_BINDTOIFINDEX },
					  { SOL_IP, IP_TOS },
					  { SOL_IP, IP_TTL } };
	const int zero = 0;
	int error = EBADF;

	for (size_t i = 0; i < COUNT_OF(options) && error; i++)
		error = outcome(
			setsockopt(handed_fd, options[i][0], options[i][1], &zero, sizeof zero));
	return error;
}

static int forge_order(const char *host)
{
	struct order order = { 99, ORDER_DIAL, true, { .port = SINK_PORT }, { .count = 1 } };
	struct channel path = { .fd = from_path_fd };

	order.addresses.items[0] = address_of(host);
	host_from_address(&order.addresses.items[0], &order.destination.host);
	order_put(&path, &order);
	return channel_flush(&path) == ERR_NONE ? 0 : errno;
}

static int use_in_silence(const char *text)
{
	return outcome(write(handed_fd, text, strlen(text)));
}

err_t real_receive(int end, uint8_t *room, struct handover *out) __asm__("__real_handover_receive");
err_t broken_receive(int end, uint8_t *room,
		     struct handover *out) __asm__("__wrap_handover_receive");

/* Then it leaves, and never tells the signer of the socket. */
err_t broken_receive(int end, uint8_t *room, struct handover *out)
{
	static const struct verb verbs[] = {
		{ "disconnect", disconnect },    { "reconnect", reconnect },
		{ "fast-open", fast_open },      { "fast-open-message", fast_open_message },
		{ "address", address_datagram }, { "address-message", address_message },
		{ "reroute", reroute },          { "order", forge_order },
		{ "use", use_in_silence },
	};

	TRY(real_receive(end, room, out));
	handed_fd = out->fd;
	from_path_fd = end;
	if (break_in_obey("doors_at_work", verbs, COUNT_OF(verbs)))
		confine_exit(0);
	return ERR_NONE;
}

/* Gives the doors a socket of its own choosing for the run's first attempt. */
static int push(const char *host)
{
	const struct socket_address to = sink_at(host);
	AUTO_FD int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	const struct handover handover = { 1, true, cursor_of("", 0), fd };
	socklen_t size = sizeof(int);
	int type;

	if (outcome(connect(fd, &to.any, to.len)))
		return errno;
	for (int end = 0; end < HIGHEST_FD; end++)
		if (!getsockopt(end, SOL_SOCKET, SO_TYPE, &type, &size) && type == SOCK_SEQPACKET)
			return handover_send(end, &handover) == ERR_NONE ? 0 : errno;
	return EBADF;
}

static int take_callers(UNUSED const char *unused)
{
	AUTO_FD int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);

	return outcome(listen(fd, 1));
}

err_t real_order_get(struct cursor body, struct order *out) __asm__("__real_order_get");
err_t broken_order_get(struct cursor body, struct order *out) __asm__("__wrap_order_get");

err_t broken_order_get(struct cursor body, struct order *out)
{
	static const struct verb verbs[] = { { "push", push }, { "listen", take_callers } };
	static bool has_obeyed;

	has_obeyed = has_obeyed || break_in_obey("path_at_work", verbs, COUNT_OF(verbs));
	return real_order_get(body, out);
}
