#include "path/proxy_check.h"

#include "base/clock.h"
#include "base/fd.h"
#include "path/dial.h"
#include "path/resolver.h"

#include <event2/event.h>

enum { CHECK_MS = 10000 };

/* Each turn of the loop is followed by a step anyway. */
static void ignore_wake(UNUSED void *context)
{
}

static err_t turn(const struct route *route, uint64_t deadline_ms, struct why *why)
{
	char proxy[DESTINATION_TEXT_SIZE];

	if (clock_ms() < deadline_ms && event_base_loop(route->loop, EVLOOP_ONCE) >= 0)
		return ERR_NONE;
	destination_format(&route->path->proxy, proxy);
	return FAIL(why, ERR_LIMIT, "the proxy at %s does not answer", proxy);
}

static err_t resolve(struct route *route, uint64_t deadline_ms, struct why *why)
{
	const struct host *host = &route->path->proxy.host;
	uint32_t seconds;
	err_t err;

	if (host->is_address) {
		route->proxy_addresses = (struct addresses){ 1, { host->address } };
		return ERR_NONE;
	}

	struct lookup *lookup =
		lookup_start(route->resolver, host, (struct wake){ ignore_wake, NULL });

	if (!lookup)
		return FAIL_MEMORY(why);
	while ((err = lookup_result(lookup, why, &route->proxy_addresses, &seconds)) == ERR_SHORT &&
	       (err = turn(route, deadline_ms, why)) == ERR_NONE)
		;
	lookup_free(lookup);
	return err;
}

static err_t log_in(const struct route *route, uint64_t deadline_ms, struct why *why)
{
	AUTO_BUF struct buf early = { 0 };
	struct dialled dialled = { .fd = -1 };
	struct dial dial;
	err_t err;

	dial_init(&dial, route, NULL, &(struct addresses){ 0 }, (struct wake){ ignore_wake, NULL });
	while ((err = dial_through_proxy(&dial, why, &early, &dialled)) == ERR_SHORT &&
	       (err = turn(route, deadline_ms, why)) == ERR_NONE)
		;
	dial_fini(&dial);
	fd_drop(&dialled.fd);
	return err;
}

static void on_tick(UNUSED evutil_socket_t fd, UNUSED short what, UNUSED void *context)
{
}

err_t proxy_check(struct route *route, struct why *why)
{
	const uint64_t deadline_ms = clock_ms() + CHECK_MS;
	const struct timeval interval = clock_interval(100);
	struct event *tick = event_new(route->loop, -1, EV_PERSIST, on_tick, NULL);

	if (!tick)
		return FAIL_MEMORY(why);

	err_t err = event_add(tick, &interval) < 0 ? FAIL_MEMORY(why)
						   : resolve(route, deadline_ms, why);

	if (err == ERR_NONE)
		err = log_in(route, deadline_ms, why);
	event_free(tick);
	return err;
}
