/*
 * The bridge repeats each connection and DNS question of the guest's inside the box's network,
 * where nothing listens but the doors. So a guest can ask for no more than any job can.
 */
#include "path/socket_address.h"
#include "vm/bridge/bridge.h"

enum { MAX_DATAGRAM_BYTES = 4096 };

err_t bridge_open_network(struct bridge *bridge)
{
	const struct address loopback = socket_address_loopback(AF_INET);
	const struct socket_address stub = socket_address_of(&loopback, DNS_PORT);
	const struct port_list *publish = &bridge->plan.publish;

	bridge->dns_fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	if (bridge->dns_fd < 0 || connect(bridge->dns_fd, &stub.any, stub.len) < 0)
		return FAIL_SYS(&bridge->why, "cannot reach the DNS stub");
	for (size_t i = 0; i < publish->count; i++)
		TRY(listeners_add(&bridge->published, LISTENER_PUBLISH, AF_INET, publish->items[i],
				  &bridge->why));
	return ERR_NONE;
}

err_t bridge_connect(struct bridge *bridge, const struct vm_frame *frame)
{
	struct vm_target target;
	struct address address;

	TRY(vm_target_get(frame->body, &target));
	TRY(address_from_bytes(target.address, &address));
	if (frame->id & VM_HOST_STREAM || vm_link_find(bridge->link, frame->id))
		return ERR_SYNTAX;
	vm_link_add(bridge->link, frame->id, vm_dial(&address, target.port), VM_SOCKET);
	return ERR_NONE;
}

/* Like any datagram, it may be lost. */
void bridge_ask_dns(struct bridge *bridge, struct cursor question)
{
	if (question.left <= MAX_DATAGRAM_BYTES)
		(void)send(bridge->dns_fd, question.at, question.left, 0);
}

void bridge_answer_dns(struct bridge *bridge)
{
	char answer[MAX_DATAGRAM_BYTES];
	ssize_t n;

	while ((n = recv(bridge->dns_fd, answer, sizeof answer, 0)) > 0)
		vm_frame_put(&bridge->link->out, VM_DNS, 0, cursor_of(answer, (size_t)n));
}

void bridge_accept_published(struct bridge *bridge, size_t index)
{
	const struct address loopback = socket_address_loopback(AF_INET);
	const struct vm_target target = { cursor_of(loopback.bytes, loopback.len),
					  bridge->published.items[index].port };
	const int fd =
		accept4(bridge->published.fds[index], NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);

	if (fd < 0)
		return;

	const uint32_t id = bridge_new_streams(bridge, 1);

	vm_target_put(&bridge->link->out, id, target);
	vm_link_add(bridge->link, id, fd, VM_SOCKET);
}
