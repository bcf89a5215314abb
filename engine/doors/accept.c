#include "doors/accept.h"

#include "base/clock.h"
#include "base/fd.h"
#include "doors/dns_stub.h"
#include "doors/report.h"
#include "path/socket_address.h"

#include <errno.h>

enum { ACCEPTS_PER_TURN = 16, RETRY_MS = 100 };

/* Refused with no wait, so that a flood holds nothing. */
static void turn_away(struct doors *doors, enum listener_kind kind, int fd)
{
	static const char text[] = "postern: too many open connections; raise limits.connections\n";
	AUTO_BUF struct buf busy = { 0 };

	report_blocked(doors, BLOCKED_CONNECTION_LIMIT);
	http_write_reply(503, "Service Unavailable", "text/plain", cursor_of_text(text), &busy);
	if (kind == LISTENER_HTTP)
		(void)send(fd, buf_text(&busy), busy.len, MSG_NOSIGNAL);
	fd_drop(&fd);
}

static enum step stage_captured(struct conn *conn)
{
	struct destination destination;
	struct address address;

	if (socket_address_local(conn->job.fd, &address, &destination.port) != ERR_NONE)
		return STEP_RESET;

	const struct address loopback =
		socket_address_loopback(address.len == 4 ? AF_INET : AF_INET6);

	/* A call straight to the capture port has no destination. */
	if (conn->door == DOOR_CAPTURE && address_equal(&address, &loopback))
		return STEP_RESET;
	host_from_address(&address, &destination.host);
	return attempt_begin(conn, &destination);
}

static const struct {
	enum door door;
	enum step (*stage)(struct conn *conn);
} entrances[LISTENER_KINDS] = {
	[LISTENER_HTTP] = { DOOR_HTTP, stage_http_greeting },
	[LISTENER_SOCKS] = { DOOR_SOCKS, stage_socks_greeting },
	[LISTENER_CAPTURE] = { DOOR_CAPTURE, stage_captured },
	[LISTENER_DNS_TCP] = { DOOR_CAPTURE, stage_dns_stub },
	[LISTENER_FORWARD] = { DOOR_FORWARD, stage_captured },
	[LISTENER_PUBLISH] = { DOOR_PUBLISH, stage_captured },
};

static void on_retry(UNUSED evutil_socket_t fd, UNUSED short what, void *context)
{
	((struct doors *)context)->out_of_descriptors = false;
}

static bool accept_one(struct doors *doors, enum listener_kind kind, int listening_fd)
{
	const struct timeval wait = clock_interval(RETRY_MS);
	const int fd = accept4(listening_fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);

	if (fd < 0) {
		/* The socket stays readable, so without a pause the loop would spin. */
		if (errno != EAGAIN && errno != ECONNABORTED)
			doors->out_of_descriptors = event_add(&doors->retry_timer, &wait) == 0;
		return false;
	}
	if (doors->conn_count >= doors->setup.limits.connections) {
		turn_away(doors, kind, fd);
		return true;
	}

	struct conn *conn = conn_new(doors, fd, entrances[kind].door);

	if (conn) {
		conn_set_deadline(conn, true);
		(void)conn_enter(conn, entrances[kind].stage);
		conn_pump(conn);
	}
	return true;
}

static void on_listener(evutil_socket_t fd, UNUSED short what, void *context)
{
	const struct door_listener *door = context;

	if (door->listener.kind == LISTENER_DNS_UDP) {
		dns_stub_serve_udp(door->doors, fd);
		return;
	}
	/* Under light load a second call would only find nothing. */
	for (size_t i = 0; i < ACCEPTS_PER_TURN && i <= door->doors->conn_count / 4; i++)
		if (!accept_one(door->doors, door->listener.kind, fd))
			return;
}

err_t accept_listen(struct doors *doors, struct cursor body)
{
	struct listeners *sockets = &doors->sockets;
	const size_t first = sockets->count;

	if (first == 0 && evtimer_assign(&doors->retry_timer, doors->loop, on_retry, doors))
		return ERR_SYNTAX;
	TRY(listeners_get(&body, &doors->supervisor, sockets));
	for (size_t i = first; i < sockets->count; i++) {
		struct door_listener *door = &doors->listeners[i];

		*door = (struct door_listener){ .doors = doors, .listener = sockets->items[i] };
		if (event_assign(&door->event, doors->loop, sockets->fds[i], EV_READ | EV_PERSIST,
				 on_listener, door) < 0 ||
		    (doors->accepting && event_add(&door->event, NULL) < 0))
			return ERR_SYS;
	}
	return ERR_NONE;
}

void accept_update(struct doors *doors)
{
	const bool wanted = doors->sockets.count > 0 && !doors->held && !doors->finishing &&
			    !doors->out_of_descriptors && !report_is_backed_up(doors);

	for (size_t i = 0; wanted != doors->accepting && i < doors->sockets.count; i++) {
		struct event *event = &doors->listeners[i].event;

		doors->done |= (wanted ? event_add(event, NULL) : event_del(event)) < 0;
	}
	doors->accepting = wanted;
}

void accept_the_rest(struct doors *doors)
{
	for (size_t i = 0; i < doors->sockets.count; i++) {
		const enum listener_kind kind = doors->sockets.items[i].kind;

		if (kind == LISTENER_DNS_UDP || kind == LISTENER_DNS_TCP ||
		    kind == LISTENER_PUBLISH)
			continue;
		for (int left = SOMAXCONN;
		     left > 0 && accept_one(doors, kind, doors->sockets.fds[i]);)
			left--;
	}
}
