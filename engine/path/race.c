#include "path/race.h"

#include "base/clock.h"
#include "base/fd.h"
#include "path/socket_address.h"

#include <errno.h>
#include <event2/event.h>
#include <netinet/tcp.h>

enum { HEAD_START_MS = 250 };

/* The families take turns, so that a dead one costs a single head start. */
static void alternate_families(struct addresses *addresses)
{
	struct address *items = addresses->items;

	for (size_t i = 1; i < addresses->count; i++) {
		size_t other = i;

		while (other < addresses->count && items[other].len == items[i - 1].len)
			other++;
		if (other == addresses->count)
			return;

		const struct address moved = items[other];

		memmove(items + i + 1, items + i, (other - i) * sizeof *items);
		items[i] = moved;
	}
}

void race_init(struct race *race, const struct route *route, struct wake wake)
{
	*race = (struct race){ .route = route, .wake = wake, .error = EHOSTUNREACH };
}

void race_aim(struct race *race, const struct addresses *addresses, uint16_t port)
{
	race->addresses = *addresses;
	race->port = port;
	alternate_families(&race->addresses);
}

void race_use_sockets(struct race *race, const int sockets[2])
{
	memcpy(race->given, sockets, sizeof race->given);
	race->use_given = true;
}

static void on_event(UNUSED evutil_socket_t fd, short what, void *context)
{
	struct race *race = context;

	if (what & EV_TIMEOUT)
		race->next_is_due = true;
	race->wake.call(race->wake.context);
}

/* Asked again, connect() tells how the first call ended. */
static err_t try_connect(struct race *race, int fd, size_t index)
{
	const struct socket_address to =
		socket_address_of(&race->addresses.items[index], race->port);

	if (connect(fd, &to.any, to.len) == 0 || errno == EISCONN)
		return ERR_NONE;
	if (errno == EINPROGRESS || errno == EALREADY)
		return ERR_SHORT;
	/* A family that this machine lacks says less than a refusal does. */
	if (race->error != ECONNREFUSED)
		race->error = errno;
	return ERR_SYS;
}

static int take_attempt(struct race *race, size_t index)
{
	const int fd = event_get_fd(race->attempts[index]);

	event_free(race->attempts[index]);
	race->attempts[index] = NULL;
	race->running--;
	return fd;
}

static err_t start_next(struct race *race, int *out)
{
	const size_t index = race->started++;
	const bool v6 = race->addresses.items[index].len != 4;
	const int on = 1;
	const struct route *route = race->route;
	AUTO_FD int fd = race->use_given
				 ? fd_move(&race->given[v6])
				 : route->ops->socket(route, v6 ? AF_INET6 : AF_INET, SOCK_STREAM);

	if (fd < 0 || setsockopt(fd, SOL_TCP, TCP_NODELAY, &on, sizeof on) < 0) {
		race->error = index == 0 ? errno : race->error;
		return ERR_SYS;
	}

	socket_limit_unsent(fd);

	err_t err = try_connect(race, fd, index);

	/* A near server has answered by now, which saves a turn of the loop. */
	if (err == ERR_SHORT)
		err = try_connect(race, fd, index);
	if (err == ERR_NONE)
		*out = fd_move(&fd);
	if (err != ERR_SHORT)
		return err;
	race->attempts[index] = event_new(route->loop, fd, EV_WRITE | EV_PERSIST, on_event, race);
	if (!race->attempts[index])
		return ERR_MEMORY;
	(void)fd_move(&fd);
	race->running++;
	if (event_add(race->attempts[index], NULL) == 0)
		return ERR_SHORT;
	fd = take_attempt(race, index);
	return ERR_SYS;
}

static void give_head_start(struct race *race)
{
	const struct timeval wait = clock_interval(HEAD_START_MS);

	if (!race->timer)
		race->timer = evtimer_new(race->route->loop, on_event, race);
	race->next_is_due = !race->timer || event_add(race->timer, &wait) < 0;
}

err_t race_step(struct race *race, int *fd, struct address *winner)
{
	for (size_t i = 0; i < race->started; i++) {
		const err_t err = race->attempts[i]
					  ? try_connect(race, event_get_fd(race->attempts[i]), i)
					  : ERR_SHORT;
		AUTO_FD int ended = err == ERR_SHORT ? -1 : take_attempt(race, i);

		if (err == ERR_NONE) {
			*fd = fd_move(&ended);
			*winner = race->addresses.items[i];
			return ERR_NONE;
		}
		race->next_is_due |= err != ERR_SHORT;
	}
	while (race->started < race->addresses.count && (race->next_is_due || !race->running)) {
		const err_t err = start_next(race, fd);

		if (err == ERR_NONE) {
			*winner = race->addresses.items[race->started - 1];
			return ERR_NONE;
		}
		if (err == ERR_SHORT)
			give_head_start(race);
	}
	errno = race->error;
	return race->running ? ERR_SHORT : ERR_SYS;
}

void race_fini(struct race *race)
{
	for (size_t i = 0; i < race->started; i++) {
		int fd = race->attempts[i] ? take_attempt(race, i) : -1;

		fd_drop(&fd);
	}
	if (race->timer)
		event_free(race->timer);
	race->timer = NULL;
	if (race->use_given) {
		fd_drop(&race->given[0]);
		fd_drop(&race->given[1]);
	}
}
