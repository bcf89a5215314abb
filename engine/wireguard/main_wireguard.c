/* postern-wireguard: the path process of a run whose way out is a WireGuard tunnel. */
#include "base/clock.h"
#include "base/say.h"
#include "confine/confine.h"
#include "path/dial.h"
#include "path/process.h"
#include "path/protocol.h"
#include "path/resolver.h"
#include "wireguard/claim.h"
#include "wireguard/relay.h"
#include "wireguard/tunnel.h"

#include <event2/event.h>
#include <stdlib.h>
#include <sys/param.h>

/* WireGuard tries a handshake again every five seconds. */
enum { MOST_WAIT_SECONDS = 17, TURN_MS = 5 };

struct way {
	uint64_t wait_seconds;
	struct tunnel_network network;
	struct event *broker_gone, *turn;
	struct batch *batch;
	struct lookup *lookups[WIREGUARD_MAX_PEERS];
	int inner_ends[WIREGUARD_MAX_PEERS];
	struct relay relays[WIREGUARD_MAX_PEERS];
	struct wireguard config;
};

static void on_broker_gone(UNUSED evutil_socket_t fd, UNUSED short what, UNUSED void *context)
{
	say("the WireGuard tunnel has ended");
	confine_exit(EXIT_BROKEN);
}

static void on_turn(UNUSED evutil_socket_t fd, UNUSED short what, UNUSED void *context)
{
}

static bool run_a_turn(const struct route *route)
{
	const struct timeval wait = clock_interval(TURN_MS);

	return event_add(((struct way *)route->self)->turn, &wait) == 0 &&
	       event_base_loop(route->loop, EVLOOP_ONCE) == 0;
}

static err_t start_network(struct way *way, struct why *why)
{
	TRY(claim_key(&way->config, why));
	TRY(tunnel_network_start(&way->config, CARRIER_KERNEL | CARRIER_GO, why, &way->network));
	wireguard_wipe_keys(&way->config);
	for (size_t i = 0; i < way->config.peer_count; i++)
		way->inner_ends[i] = channel_take_fd(&way->network.broker);
	return ERR_NONE;
}

static err_t open_route(struct route *route, struct why *why)
{
	struct way *way = route->self = calloc(1, sizeof *way);
	struct cursor setup = route->setup;

	if (!way)
		return FAIL_MEMORY(why);
	if (cursor_u64(&setup, &way->wait_seconds) ||
	    cursor_copy(&setup, sizeof way->config, &way->config) || setup.left > 0)
		return FAIL(why, ERR_SYNTAX, "are Postern's programs all of one version?");
	/* Before the broker gets a copy of this memory. */
	explicit_bzero((void *)route->setup.at, route->setup.left);
	TRY(start_network(way, why));
	route->means = carrier_name(way->network.carrier);
	way->batch = batch_new();
	way->turn = evtimer_new(route->loop, on_turn, NULL);
	way->broker_gone =
		event_new(route->loop, way->network.broker.fd, EV_READ, on_broker_gone, NULL);
	if (!way->batch || !way->turn || !way->broker_gone || event_add(way->broker_gone, NULL) < 0)
		return FAIL_MEMORY(why);
	if (route->path->local_dns) {
		route->resolver = route->direct->resolver;
		return ERR_NONE;
	}
	route->names = &way->config.names;
	return resolver_new(route, why, &route->resolver);
}

/* ERR_SHORT while its endpoint is being looked up. */
static err_t start_relay(struct route *route, size_t index, struct why *why)
{
	struct way *way = route->self;
	const struct destination *endpoint = &way->config.peers[index].endpoint;
	struct lookup **lookup = &way->lookups[index];
	struct addresses addresses = { 1, { endpoint->host.address } };
	uint32_t seconds;

	if (!endpoint->host.is_address) {
		*lookup = *lookup
				  ?: lookup_start(route->direct->resolver, &endpoint->host,
						  (struct wake){ 0 });
		TRY(*lookup ? lookup_result(*lookup, why, &addresses, &seconds) : FAIL_MEMORY(why));
	}
	if (relay_start(&way->relays[index], route->loop, way->batch, way->inner_ends[index],
			&addresses, endpoint->port) != ERR_NONE)
		return FAIL_SYS(why, "cannot start the relay");
	return ERR_NONE;
}

/* ERR_SHORT until every endpoint has its relay, and one peer has shaken hands. */
static err_t step_check(struct route *route, struct why *why)
{
	const struct way *way = route->self;
	bool all_started = true, any_answered = false;

	for (size_t i = 0; i < way->config.peer_count; i++) {
		const bool is_due = way->config.peers[i].endpoint.port && !way->relays[i].batch;
		const err_t err = is_due ? start_relay(route, i, why) : ERR_NONE;

		if (err != ERR_NONE && err != ERR_SHORT)
			return err;
		all_started &= err == ERR_NONE;
		any_answered |= way->relays[i].has_shaken_hands;
	}
	return all_started && any_answered ? ERR_NONE : ERR_SHORT;
}

static err_t explain_silence(const struct way *way, struct why *why)
{
	char endpoint[DESTINATION_TEXT_SIZE];

	for (size_t i = way->config.peer_count; i-- > 0;) {
		const struct relay *relay = &way->relays[i];

		if (!way->config.peers[i].endpoint.port)
			continue;
		destination_format(&way->config.peers[i].endpoint, endpoint);
		if (!relay->batch)
			return FAIL(why, ERR_LIMIT, "cannot resolve %s in time", endpoint);
		if (relay->send_error)
			why_format(why, "cannot send to %s: %s", endpoint,
				   strerror(relay->send_error));
		else
			why_format(why, "no handshake with %s in %u seconds; %s", endpoint,
				   (unsigned)way->wait_seconds,
				   relay->was_answered
					   ? "it answers, so check the PresharedKey"
					   : "check the Endpoint and the keys, that the server "
					     "knows this one, and that UDP gets out");
	}
	return ERR_LIMIT;
}

static err_t await_handshake(struct route *route, struct why *why)
{
	struct way *way = route->self;
	err_t err;

	way->wait_seconds = MIN(way->wait_seconds, MOST_WAIT_SECONDS);

	const uint64_t deadline_ms = clock_ms() + 1000 * way->wait_seconds;

	while ((err = step_check(route, why)) == ERR_SHORT) {
		if (clock_ms() >= deadline_ms)
			return explain_silence(way, why);
		if (!run_a_turn(route))
			return FAIL_SYS(why, "cannot wait for the handshake");
	}
	return err;
}

static int make_socket(const struct route *route, int family, int type)
{
	return tunnel_network_socket(&((struct way *)route->self)->network, family, type);
}

static err_t dial_inside(struct dial *dial, struct why *why, struct buf *early, struct dialled *out)
{
	const struct way *way = dial->route->self;

	if (dial->race.started == 0)
		TRY(wireguard_keep_routed(&way->config, &dial->addresses, why));
	return dial_direct(dial, why, early, out);
}

static void linger(struct route *route)
{
	const struct way *way = route->self;
	const uint64_t deadline_ms = clock_ms() + PATH_LINGER_MS;

	while (tunnel_network_is_busy(&way->network) && clock_ms() < deadline_ms &&
	       run_a_turn(route))
		continue;
}

int main(void)
{
	static const struct path_ops ops = { open_route, await_handshake, make_socket, dial_inside,
					     linger };

	path_serve(&ops);
}
