#include "path/dial.h"

#include "base/fd.h"

#include <errno.h>
#include <event2/event.h>
#include <sys/socket.h>

enum { REPLY_STEP_BYTES = DIAL_MAX_EARLY_BYTES };

void dial_init(struct dial *dial, const struct route *route, const struct destination *destination,
	       const struct addresses *addresses, struct wake wake)
{
	*dial = (struct dial){ .route = route, .only_check = !destination, .proxy_fd = -1 };
	dial->addresses = *addresses;
	if (destination)
		dial->destination = *destination;
	race_init(&dial->race, route, wake);
}

static err_t race_to(struct dial *dial, const struct addresses *addresses, uint16_t port, int *fd,
		     struct address *winner)
{
	if (dial->race.started == 0)
		race_aim(&dial->race, addresses, port);
	return race_step(&dial->race, fd, winner);
}

err_t dial_direct(struct dial *dial, struct why *why, UNUSED struct buf *early, struct dialled *out)
{
	struct address winner;
	const err_t err =
		race_to(dial, &dial->addresses, dial->destination.port, &out->fd, &winner);

	if (err != ERR_NONE)
		return err == ERR_SHORT ? err : FAIL_SYS(why, "cannot connect");
	host_from_address(&winner, &out->reached);
	return ERR_NONE;
}

static void on_proxy_event(UNUSED evutil_socket_t fd, UNUSED short what, void *context)
{
	const struct dial *dial = context;

	dial->race.wake.call(dial->race.wake.context);
}

void dial_fini(struct dial *dial)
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
	const struct route *route = dial->route;
	struct destination target = dial->destination;
	struct address winner;
	const err_t err = race_to(dial, &route->proxy_addresses, route->path->proxy.port,
				  &dial->proxy_fd, &winner);

	if (err != ERR_NONE)
		return err == ERR_SHORT ? err : FAIL_SYS(why, "cannot connect to it");
	race_fini(&dial->race);
	if (dial->addresses.count > 0)
		host_from_address(&dial->addresses.items[dial->tried++], &target.host);
	tunnel_init(&dial->tunnel, route->path, dial->only_check ? NULL : &target);
	dial->proxy_event =
		event_new(route->loop, dial->proxy_fd, EV_READ | EV_WRITE | EV_ET | EV_PERSIST,
			  on_proxy_event, dial);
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
		dial_fini(dial);
		race_init(&dial->race, dial->route, dial->race.wake);
	}
}

err_t dial_through_proxy(struct dial *dial, struct why *why, struct buf *early, struct dialled *out)
{
	char proxy[DESTINATION_TEXT_SIZE];
	const err_t err = step_through_proxy(dial, why);

	if (err == ERR_SHORT)
		return err;
	if (err != ERR_NONE) {
		destination_format(&dial->route->path->proxy, proxy);
		return FAIL(why, err, "the proxy at %s: %s", proxy, why->text);
	}
	event_free(dial->proxy_event);
	dial->proxy_event = NULL;
	buf_add_cursor(early, buf_view(&dial->tunnel.in));
	*out = (struct dialled){ fd_move(&dial->proxy_fd), dial->tunnel.target.host };
	return ERR_NONE;
}
