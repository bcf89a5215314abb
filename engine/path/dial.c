#include "path/dial.h"

#include "base/fd.h"
#include "path/race.h"
#include "path/tunnel.h"

#include <errno.h>
#include <event2/event.h>
#include <stdlib.h>
#include <sys/socket.h>

enum { REPLY_STEP_BYTES = 4096 };

struct dial {
	const struct route *route;
	struct destination destination;
	struct addresses addresses;
	bool direct, only_check;
	struct race race;

	size_t tried; /* of `addresses`, through the proxy */
	int proxy_fd;
	struct event *proxy_event;
	struct tunnel tunnel;
};

static void race_to_proxy(struct dial *dial, struct wake wake)
{
	const struct route *route = dial->route;

	race_init(&dial->race, route->loop, &route->proxy_addresses, route->path.proxy.port, wake);
}

struct dial *dial_new(const struct route *route, const struct dial_request *request)
{
	struct dial *dial = calloc(1, sizeof *dial);

	if (!dial)
		return NULL;
	dial->route = route;
	dial->addresses = *request->addresses;
	dial->direct = request->direct;
	dial->only_check = !request->destination;
	dial->proxy_fd = -1;
	if (request->destination)
		dial->destination = *request->destination;
	if (dial->direct)
		race_init(&dial->race, route->loop, &dial->addresses, dial->destination.port,
			  request->wake);
	else
		race_to_proxy(dial, request->wake);
	if (request->sockets)
		race_use_sockets(&dial->race, request->sockets);
	return dial;
}

static void on_proxy_event(UNUSED evutil_socket_t fd, UNUSED short what, void *context)
{
	const struct dial *dial = context;

	dial->race.wake.call(dial->race.wake.context);
}

static void leave_proxy(struct dial *dial)
{
	if (dial->proxy_event)
		event_free(dial->proxy_event);
	dial->proxy_event = NULL;
	fd_drop(&dial->proxy_fd);
	tunnel_fini(&dial->tunnel);
	race_fini(&dial->race);
}

static err_t reach_proxy(struct dial *dial, struct why *why)
{
	struct destination target = dial->destination;
	struct address winner;
	const err_t err = race_step(&dial->race, &dial->proxy_fd, &winner);

	if (err != ERR_NONE)
		return err == ERR_SHORT ? err : FAIL_SYS(why, "cannot connect to it");
	race_fini(&dial->race);
	if (dial->addresses.count > 0)
		host_from_address(&dial->addresses.items[dial->tried++], &target.host);
	tunnel_init(&dial->tunnel, &dial->route->path, dial->only_check ? NULL : &target);
	dial->proxy_event =
		event_new(dial->route->loop, dial->proxy_fd,
			  EV_READ | EV_WRITE | EV_ET | EV_PERSIST, on_proxy_event, dial);
	if (!dial->proxy_event || event_add(dial->proxy_event, NULL) < 0)
		return FAIL_MEMORY(why);
	return ERR_NONE;
}

static err_t talk_to_proxy(struct dial *dial, struct why *why)
{
	struct tunnel *tunnel = &dial->tunnel;
	err_t err;

	while ((err = tunnel_step(tunnel, why)) == ERR_SHORT) {
		uint8_t *room = buf_reserve(&tunnel->in, REPLY_STEP_BYTES);
		const bool sending = tunnel->out.len > 0;

		if (!room)
			return FAIL_MEMORY(why);

		const ssize_t n = sending ? send(dial->proxy_fd, buf_text(&tunnel->out),
						 tunnel->out.len, MSG_NOSIGNAL)
					  : recv(dial->proxy_fd, room, REPLY_STEP_BYTES, 0);

		if (n < 0)
			return errno == EAGAIN ? ERR_SHORT : FAIL_SYS(why, "it broke off");
		if (n == 0)
			return FAIL(why, ERR_CLOSED,
				    "it hung up; is the URL's scheme the right one?");
		if (sending)
			buf_consume(&tunnel->out, (size_t)n);
		else
			buf_commit(&tunnel->in, (size_t)n);
	}
	return err;
}

static err_t step_through_proxy(struct dial *dial, struct why *why)
{
	for (;;) {
		if (dial->proxy_fd < 0)
			TRY(reach_proxy(dial, why));

		const err_t err = talk_to_proxy(dial, why);

		if (err != ERR_REFUSED || dial->tried >= dial->addresses.count)
			return err;
		leave_proxy(dial);
		race_to_proxy(dial, dial->race.wake);
	}
}

err_t dial_step(struct dial *dial, struct why *why, struct buf *early, struct dialled *out)
{
	char proxy[DESTINATION_TEXT_SIZE];
	struct address winner;
	const err_t err = dial->direct ? race_step(&dial->race, &out->fd, &winner)
				       : step_through_proxy(dial, why);

	if (err == ERR_SHORT)
		return err;
	if (dial->direct && err != ERR_NONE)
		return FAIL_SYS(why, "cannot connect");
	if (dial->direct) {
		host_from_address(&winner, &out->reached);
		return ERR_NONE;
	}
	if (err != ERR_NONE) {
		destination_format(&dial->route->path.proxy, proxy);
		return FAIL(why, err, "the proxy at %s: %s", proxy, why->text);
	}
	event_free(dial->proxy_event);
	dial->proxy_event = NULL;
	buf_add_cursor(early, buf_view(&dial->tunnel.in));
	*out = (struct dialled){ fd_move(&dial->proxy_fd), dial->tunnel.target.host };
	return ERR_NONE;
}

void dial_free(struct dial *dial)
{
	if (dial)
		leave_proxy(dial);
	free(dial);
}
