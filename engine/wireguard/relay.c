/* Of a datagram it reads only the first byte, which is WireGuard's type of message. */
#include "wireguard/relay.h"

#include "path/socket_address.h"
#include "wireguard/link.h"

#include <errno.h>
#include <event2/event.h>
#include <stdlib.h>

enum { BATCH = 64, DATAGRAM_MAX_BYTES = 65536, QUEUE_BYTES = 4 << 20 };
enum { MESSAGE_INITIATION = 1, MESSAGE_DATA = 4 };

struct batch {
	struct mmsghdr headers[BATCH];
	struct iovec parts[BATCH];
	struct socket_address senders[BATCH];
	uint8_t bytes[BATCH][DATAGRAM_MAX_BYTES];
};

struct batch *batch_new(void)
{
	return calloc(1, sizeof(struct batch));
}

static unsigned receive(struct batch *batch, int fd)
{
	for (size_t i = 0; i < BATCH; i++) {
		batch->parts[i] = (struct iovec){ batch->bytes[i], DATAGRAM_MAX_BYTES };
		batch->headers[i].msg_hdr =
			(struct msghdr){ .msg_name = &batch->senders[i],
					 .msg_namelen = sizeof batch->senders[i].v6,
					 .msg_iov = &batch->parts[i],
					 .msg_iovlen = 1 };
	}

	const int count = recvmmsg(fd, batch->headers, BATCH, MSG_DONTWAIT, NULL);

	for (int i = 0; i < count; i++)
		batch->parts[i].iov_len = batch->headers[i].msg_len;
	return count < 0 ? 0 : (unsigned)count;
}

/* As on any link, what cannot be sent now is lost. */
static bool send_to(int fd, struct socket_address to, const struct iovec *parts, unsigned count)
{
	struct mmsghdr headers[BATCH];

	for (unsigned i = 0; i < count; i++)
		headers[i].msg_hdr = (struct msghdr){ .msg_name = &to,
						      .msg_namelen = to.len,
						      .msg_iov = (struct iovec *)&parts[i],
						      .msg_iovlen = 1 };
	return count == 0 || sendmmsg(fd, headers, count, MSG_DONTWAIT) > 0;
}

/* The socket is not connected, so each datagram leaves from the address that the machine has now.
 */
static void send_out(struct relay *relay, const struct address *address, const struct iovec *parts,
		     unsigned count)
{
	const int fd = relay->outer[address->len != 4];

	if (fd < 0 || count == 0)
		return;
	relay->has_sent |= send_to(fd, socket_address_of(address, relay->port), parts, count);
	relay->send_error = relay->has_sent ? 0 : errno;
}

/* A handshake that follows an unanswered one asks all of the endpoint's addresses. */
static void send_initiation(struct relay *relay, const struct iovec *part)
{
	relay->is_settled &= !relay->awaits_answer;
	relay->awaits_answer = true;
	if (relay->is_settled)
		send_out(relay, &relay->settled, part, 1);
	for (size_t i = 0; !relay->is_settled && i < relay->addresses.count; i++)
		send_out(relay, &relay->addresses.items[i], part, 1);
}

static bool comes_from(const struct batch *batch, unsigned i, uint16_t port, struct address *out)
{
	uint16_t from;

	return batch->parts[i].iov_len > 0 &&
	       socket_address_read(&batch->senders[i].any, batch->headers[i].msg_hdr.msg_namelen,
				   out, &from) == ERR_NONE &&
	       from == port;
}

static void on_inner(evutil_socket_t fd, UNUSED short what, void *context)
{
	const struct address loopback = socket_address_loopback(AF_INET);
	struct relay *relay = context;
	struct batch *batch = relay->batch;
	const unsigned count = receive(batch, fd);
	struct address sender;
	unsigned kept = 0;

	for (unsigned i = 0; i < count; i++) {
		if (!comes_from(batch, i, LINK_PORT, &sender) || !address_equal(&sender, &loopback))
			continue;
		relay->has_shaken_hands |= batch->bytes[i][0] == MESSAGE_DATA;
		if (batch->bytes[i][0] == MESSAGE_INITIATION)
			send_initiation(relay, &batch->parts[i]);
		else
			batch->parts[kept++] = batch->parts[i];
	}
	send_out(relay, &relay->settled, batch->parts, kept);
}

static bool is_endpoint(struct relay *relay, const struct address *sender)
{
	for (size_t i = 0; !relay->is_settled && i < relay->addresses.count; i++) {
		if (address_equal(sender, &relay->addresses.items[i])) {
			relay->settled = *sender;
			relay->is_settled = true;
		}
	}
	return relay->is_settled && address_equal(sender, &relay->settled);
}

static void on_outer(evutil_socket_t fd, UNUSED short what, void *context)
{
	const struct address loopback = socket_address_loopback(AF_INET);
	struct relay *relay = context;
	struct batch *batch = relay->batch;
	const unsigned count = receive(batch, fd);
	struct address sender;
	unsigned kept = 0;

	for (unsigned i = 0; i < count; i++)
		if (comes_from(batch, i, relay->port, &sender) && is_endpoint(relay, &sender))
			batch->parts[kept++] = batch->parts[i];
	relay->was_answered |= kept > 0;
	relay->awaits_answer &= kept == 0;
	(void)send_to(relay->inner, socket_address_of(&loopback, LINK_PORT), batch->parts, kept);
}

static err_t watch(struct relay *relay, struct event_base *loop, int fd, event_callback_fn call,
		   struct event **out)
{
	const int bytes = QUEUE_BYTES;

	/* The kernel grants what its limits allow. */
	(void)setsockopt(fd, SOL_SOCKET, SO_RCVBUF, &bytes, sizeof bytes);
	(void)setsockopt(fd, SOL_SOCKET, SO_SNDBUF, &bytes, sizeof bytes);
	*out = event_new(loop, fd, EV_READ | EV_PERSIST, call, relay);
	return *out && event_add(*out, NULL) == 0 ? ERR_NONE : ERR_SYS;
}

err_t relay_start(struct relay *relay, struct event_base *loop, struct batch *batch, int inner,
		  const struct addresses *addresses, uint16_t port)
{
	*relay =
		(struct relay){ .inner = inner, .outer = { -1, -1 }, .port = port, .batch = batch };
	relay->addresses = *addresses;
	relay->settled = addresses->items[0];
	for (size_t i = 0; i < addresses->count; i++) {
		const bool v6 = addresses->items[i].len != 4;
		int *outer = &relay->outer[v6];

		if (*outer >= 0)
			continue;
		*outer = socket(v6 ? AF_INET6 : AF_INET, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC,
				0);
		if (*outer >= 0)
			TRY(watch(relay, loop, *outer, on_outer, &relay->events[v6]));
		else
			relay->send_error = errno;
	}
	return watch(relay, loop, inner, on_inner, &relay->events[2]);
}
