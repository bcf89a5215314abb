#include "policy/ports.h"

#include "policy/decide.h"

#include <stdio.h>

const char *port_way_name(enum port_way way)
{
	return way == PORT_FORWARD ? "forward" : "publish";
}

err_t port_pair_parse(enum port_way way, struct cursor text, struct why *why, struct port_pair *out)
{
	struct cursor from = text;
	struct port_pair pair;

	if (memchr(text.at, ':', text.left))
		from = cursor_field(&text, ':');
	if (port_parse(from, why, &pair.from) || port_parse(text, why, &pair.to))
		return FAIL(why, ERR_SYNTAX, "%s; write %s, with no address", why->text,
			    way == PORT_FORWARD ? "[PORT:]HOST_PORT" : "[HOST_PORT:]PORT");
	*out = pair;
	return ERR_NONE;
}

void port_pair_format(struct port_pair pair, char out[PORT_PAIR_TEXT_SIZE])
{
	if (pair.from == pair.to)
		(void)snprintf(out, PORT_PAIR_TEXT_SIZE, "%u", pair.to);
	else
		(void)snprintf(out, PORT_PAIR_TEXT_SIZE, "%u:%u", pair.from, pair.to);
}

uint16_t port_map_find(const struct port_map *map, uint16_t from)
{
	for (size_t i = 0; i < map->count; i++)
		if (map->items[i].from == from)
			return map->items[i].to;
	return 0;
}

bool port_map_leads_to(const struct port_map *map, uint16_t to)
{
	for (size_t i = 0; i < map->count; i++)
		if (map->items[i].to == to)
			return true;
	return false;
}

err_t port_map_add(struct port_map *map, enum port_way way, struct port_pair pair, struct why *why)
{
	static const struct port_list taken = { 4, { 53, 1080, 3128, 3129 } };
	const uint16_t before = port_map_find(map, pair.from), inside = port_pair_job(way, pair);

	if (port_list_has(&taken, inside))
		return FAIL(why, ERR_REFUSED,
			    "Postern itself listens on port %u behind the wall; give the job any "
			    "port but 53, 1080, 3128 and 3129",
			    inside);
	if (before == pair.to)
		return ERR_NONE;
	if (before)
		return FAIL(why, ERR_REFUSED,
			    "the %s's port %u leads to port %u already; choose another",
			    way == PORT_FORWARD ? "job" : "host", pair.from, before);
	if (map->count == POLICY_MAX_PORTS)
		return FAIL(why, ERR_LIMIT, "%s holds at most %d ports", port_way_name(way),
			    POLICY_MAX_PORTS);
	map->items[map->count++] = pair;
	return ERR_NONE;
}

err_t port_maps_check(const struct port_map *forward, const struct port_map *publish,
		      struct why *why)
{
	for (size_t i = 0; i < publish->count; i++)
		if (port_map_find(forward, publish->items[i].to))
			return FAIL(why, ERR_REFUSED,
				    "port %u is both forwarded and published, which is a loop; "
				    "keep one",
				    publish->items[i].to);
	return ERR_NONE;
}

err_t port_map_admit(const struct port_map *run, const struct port_map *admin, enum port_way way,
		     struct why *why)
{
	char text[PORT_PAIR_TEXT_SIZE];

	for (size_t i = 0; i < run->count; i++) {
		const uint16_t port = port_pair_host(way, run->items[i]);

		if (way == PORT_FORWARD ? port_map_leads_to(admin, port)
					: port_map_find(admin, port) != 0)
			continue;
		port_pair_format(run->items[i], text);
		return FAIL(why, ERR_REFUSED, "the administrator's policy does not allow --%s %s",
			    port_way_name(way), text);
	}
	return ERR_NONE;
}
