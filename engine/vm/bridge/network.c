/*
 * The bridge repeats each connection and DNS question of the guest's inside the box's network,
 * where nothing listens but the doors. So a guest can ask for no more than any job can.
 */
#include "base/clock.h"
#include "base/fd.h"
#include "path/socket_address.h"
#include "vm/bridge/bridge.h"
#include "wall/init.h"

#include <errno.h>

enum { MAX_DATAGRAM_BYTES = 4096, PAIR_MS = 5000 };

err_t bridge_open_network(struct bridge *bridge)
{
	const struct address loopback = socket_address_loopback(AF_INET);
	const struct socket_address stub = socket_address_of(&loopback, DNS_PORT);

	bridge->dns_fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	if (bridge->dns_fd < 0 || connect(bridge->dns_fd, &stub.any, stub.len) < 0)
		return FAIL_SYS(&bridge->why, "cannot reach the DNS stub");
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

/* Of TCP, since that is all that the path and the doors can use. */
static err_t make_pair(int *ours, int *theirs)
{
	const struct address loopback = socket_address_loopback(AF_INET);
	struct listeners one = { .count = 0 };
	struct why ignored;

	TRY(listeners_add(&one, LISTENER_PUBLISH, AF_INET, 0, &ignored));
	*theirs = vm_dial(&loopback, one.items[0].port);
	if (*theirs >= 0 && fd_wait(one.fds[0], POLLIN, clock_ms() + PAIR_MS) == ERR_NONE)
		*ours = accept4(one.fds[0], NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
	listeners_fini(&one);
	return *ours < 0 ? ERR_SYS : ERR_NONE;
}

/* One socket stands for both families, since the guest does the dialling. */
err_t bridge_reach_guest(struct bridge *bridge, struct cursor body)
{
	struct vm_target target;
	AUTO_FD int ours = -1;
	AUTO_FD int theirs = -1;

	TRY(cursor_u16(&body, &target.port));
	target.address = body;

	const bool made = bridge->phase == BRIDGE_RUNNING && make_pair(&ours, &theirs) == ERR_NONE;
	const int sockets[] = { theirs, theirs };
	const uint32_t count = made ? COUNT_OF(sockets) : 0;

	if (made) {
		const uint32_t id = bridge_new_streams(bridge, 1);

		vm_target_put(&bridge->link->out, id, target);
		vm_link_add(bridge->link, id, fd_move(&ours), VM_SOCKET);
	}
	init_note_put(&bridge->supervisor, INIT_MADE, (struct init_note){ .value = count });
	return channel_drain(&bridge->supervisor, sockets, count, CLOCK_NEVER);
}

void bridge_ask_to_listen(struct bridge *bridge, struct init_note asked)
{
	if (bridge->listening.id || bridge->phase != BRIDGE_RUNNING) {
		init_note_put(&bridge->supervisor, INIT_MADE,
			      (struct init_note){ asked.id, 0, EBUSY });
		return;
	}
	bridge->listening = asked;
	vm_frame_put(&bridge->link->out, VM_LISTEN, asked.error, cursor_of("", 0));
}

err_t bridge_take_listening(struct bridge *bridge, uint32_t error)
{
	const struct init_note asked = bridge->listening;

	if (!asked.id)
		return ERR_SYNTAX;
	bridge->listening.id = 0;
	if (error == 0)
		return init_make(&bridge->supervisor, asked, NULL);
	init_note_put(&bridge->supervisor, INIT_MADE,
		      (struct init_note){ asked.id, 0, error == EADDRINUSE ? EADDRINUSE : EIO });
	return ERR_NONE;
}
