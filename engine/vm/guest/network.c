/* The guest listens where the doors would, and tells the host where each connection was going. */
#include "wall/network.h"
#include "base/fd.h"
#include "vm/guest/guest.h"

#include <errno.h>
#include <linux/netfilter/nf_tables.h>
#include <linux/netlink.h>

enum { REPLY_BYTES = 16384, MAX_DATAGRAM_BYTES = 4096, LOOPBACK_WAIT_MS = 100 };

struct reply {
	_Alignas(struct nlmsghdr) char bytes[REPLY_BYTES];
};

/* True if the kernel answers, and never with an error. */
static bool ask(int fd, struct cursor request)
{
	const struct nlmsghdr *header;
	struct reply reply;
	bool answered = false;

	if (send(fd, request.at, request.left, 0) < 0)
		return false;
	while (recv(fd, reply.bytes, sizeof reply.bytes, MSG_DONTWAIT) > 0) {
		header = (const struct nlmsghdr *)reply.bytes;
		errno = header->nlmsg_type == NLMSG_ERROR
				? -((const struct nlmsgerr *)NLMSG_DATA(header))->error
				: 0;
		if (errno)
			return false;
		answered = true;
	}
	return answered;
}

void guest_build_network(struct guest *guest, struct cursor script)
{
	AUTO_FD int routing = socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_ROUTE);
	const struct port_map *forward = &guest->settings.forward;
	struct cursor request;
	struct why why;
	uint8_t step;

	guest->netfilter_fd = socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_NETFILTER);
	while (!cursor_u8(&script, &step) && !cursor_counted(&script, 4, &request)) {
		if (step == NETWORK_LOOPBACK)
			MUST(ask(routing, request), "cannot bring up loopback");
		else if (step == NETWORK_IPV6)
			guest->ipv6 = ask(routing, request);
		else if (step == NETWORK_RULES)
			guest->captures = ask(guest->netfilter_fd, request);
		else if (step == NETWORK_COUNTING)
			buf_add_cursor(&guest->counting, request);
		else if (guest->captures)
			MUST(ask(routing, request) || !guest->ipv6, "cannot add a route");
	}
	MUST(!listeners_add_doors(&guest->listeners, AF_INET, forward, guest->captures, &why) &&
		     (!guest->ipv6 || !listeners_add_doors(&guest->listeners, AF_INET6, forward,
							   guest->captures, &why)),
	     "%s", why.text);
}

/* In a dump of rules, a counter's name is followed by a nest of its attributes. */
static void find_packets(struct cursor dump, uint64_t *packets)
{
	static const char name[] = "counter";
	const uint8_t *found = memmem(dump.at, dump.left, name, sizeof name);
	struct nlattr attribute;
	struct cursor value;

	if (!found ||
	    cursor_skip(&dump, (size_t)(found - dump.at) + sizeof name + sizeof attribute))
		return;
	while (cursor_copy(&dump, sizeof attribute, &attribute) == ERR_NONE &&
	       cursor_take(&dump, attribute.nla_len - sizeof attribute, &value) == ERR_NONE)
		if (attribute.nla_type == NFTA_COUNTER_PACKETS && !cursor_u64(&value, packets))
			return;
}

uint64_t guest_count_udp(struct guest *guest)
{
	uint64_t packets = 0;
	struct reply reply;
	ssize_t n;

	if (!guest->captures ||
	    send(guest->netfilter_fd, buf_text(&guest->counting), guest->counting.len, 0) < 0)
		return 0;
	while ((n = recv(guest->netfilter_fd, reply.bytes, sizeof reply.bytes, MSG_DONTWAIT)) > 0)
		find_packets(cursor_of(reply.bytes, (size_t)n), &packets);
	return packets;
}

static void pass_question(struct guest *guest, int fd)
{
	const uint8_t index = ++guest->last_question;
	struct guest_question *question = &guest->questions[index];
	uint8_t bytes[MAX_DATAGRAM_BYTES];
	struct msghdr message = {
		.msg_name = &question->asker.any,
		.msg_namelen = sizeof question->asker.v6,
		.msg_iov = &(struct iovec){ bytes, sizeof bytes },
		.msg_iovlen = 1,
		.msg_control = question->asked,
		.msg_controllen = sizeof question->asked,
	};
	const ssize_t n = recvmsg(fd, &message, 0);

	if (n < (ssize_t)sizeof question->id)
		return;
	question->fd = fd;
	question->asker.len = message.msg_namelen;
	question->asked_len = message.msg_controllen;
	memcpy(question->id, bytes, sizeof question->id);
	bytes[0] = index;
	vm_frame_put(&guest->link->out, VM_DNS, 0, cursor_of(bytes, (size_t)n));
}

/* The packet information that came with the question makes the answer come from where it went. */
void guest_answer_dns(struct guest *guest, struct cursor answer)
{
	uint8_t id[2];

	if (cursor_copy(&answer, sizeof id, id) != ERR_NONE)
		return;

	struct guest_question *question = &guest->questions[id[0]];
	struct iovec parts[] = { { question->id, sizeof id }, { (void *)answer.at, answer.left } };
	const struct msghdr message = {
		.msg_name = &question->asker.any,
		.msg_namelen = question->asker.len,
		.msg_iov = parts,
		.msg_iovlen = COUNT_OF(parts),
		.msg_control = question->asked,
		.msg_controllen = question->asked_len,
	};

	(void)sendmsg(question->fd, &message, 0);
}

void guest_accept(struct guest *guest, size_t listener)
{
	const int listening = guest->listeners.fds[listener];
	struct address address;
	uint16_t port;

	if (guest->listeners.items[listener].kind == LISTENER_DNS_UDP) {
		pass_question(guest, listening);
		return;
	}
	for (;;) {
		AUTO_FD int fd = accept4(listening, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);

		if (fd < 0 || socket_address_local(fd, &address, &port) != ERR_NONE)
			return;
		do
			guest->last_stream = (guest->last_stream + 1) & ~VM_HOST_STREAM;
		while (vm_link_find(guest->link, guest->last_stream));
		vm_target_put(&guest->link->out, guest->last_stream,
			      (struct vm_target){ cursor_of(address.bytes, address.len), port });
		vm_link_add(guest->link, guest->last_stream, fd_move(&fd), VM_SOCKET);
	}
}

void guest_listen(struct guest *guest, uint16_t port)
{
	struct listeners *listeners = &guest->listeners;
	const size_t before = listeners->count;
	uint32_t error = 0;
	struct why why;

	errno = EMFILE;
	if (before + 2 > LISTENERS_MAX ||
	    listeners_add(listeners, LISTENER_FORWARD, AF_INET, port, &why) ||
	    (guest->ipv6 && listeners_add(listeners, LISTENER_FORWARD, AF_INET6, port, &why)))
		error = (uint32_t)errno;
	while (error && listeners->count > before)
		fd_drop(&listeners->fds[--listeners->count]);
	vm_frame_put(&guest->link->out, VM_LISTEN, error, cursor_of("", 0));
}

static int dial_own(const struct address *address, uint16_t port)
{
	AUTO_FD int fd = vm_dial(address, port);
	struct pollfd state = { fd, POLLOUT, 0 };

	return fd < 0 || (poll(&state, 1, LOOPBACK_WAIT_MS) == 1 && state.revents & POLLERR)
		       ? -1
		       : fd_move(&fd);
}

/* To a server of the job's. On localhost, it may listen in either family. */
void guest_connect(struct guest *guest, const struct vm_frame *frame)
{
	const struct address ipv4 = socket_address_loopback(AF_INET);
	const struct address ipv6 = socket_address_loopback(AF_INET6);
	struct vm_target target;
	struct address address;

	MUST(vm_target_get(frame->body, &target) == ERR_NONE &&
		     address_from_bytes(target.address, &address) == ERR_NONE,
	     "cannot read a port");

	int fd = dial_own(&address, target.port);

	if (fd < 0 && address_equal(&address, &ipv4))
		fd = dial_own(&ipv6, target.port);
	vm_link_add(guest->link, frame->id, fd, VM_SOCKET);
}
