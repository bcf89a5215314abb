/* WireGuard's own rule for a packet, asked beforehand so that a refusal has a reason. */
#include "wireguard/config.h"

static bool holds(const struct allowed_network *network, const struct address *address)
{
	const size_t whole = network->bits / 8, rest = network->bits % 8;

	return network->first.len == address->len &&
	       memcmp(network->first.bytes, address->bytes, whole) == 0 &&
	       (rest == 0 ||
		(network->first.bytes[whole] ^ address->bytes[whole]) >> (8 - rest) == 0);
}

/* The longest prefix wins, and of equal ones the last. */
static const struct peer *peer_for(const struct wireguard *config, const struct address *address)
{
	const struct allowed_network *best = NULL;

	for (size_t i = 0; i < config->network_count; i++)
		if (holds(&config->networks[i], address) &&
		    (!best || config->networks[i].bits >= best->bits))
			best = &config->networks[i];
	return best ? &config->peers[best->peer] : NULL;
}

static bool has_family(const struct addresses *own, const struct address *address)
{
	for (size_t i = 0; i < own->count; i++)
		if (own->items[i].len == address->len)
			return true;
	return false;
}

err_t wireguard_check_route(const struct wireguard *config, const struct address *address,
			    struct why *why)
{
	const struct peer *peer = peer_for(config, address);
	char text[ADDRESS_TEXT_SIZE];

	address_format(address, text);
	if (!peer)
		return FAIL(why, ERR_REFUSED, "%s is outside the tunnel's AllowedIPs", text);
	if (!peer->endpoint.port)
		return FAIL(why, ERR_REFUSED, "%s is behind a peer that has no Endpoint", text);
	if (!has_family(&config->addresses, address))
		return FAIL(why, ERR_REFUSED, "%s needs an IPv%d Address, and the tunnel has none",
			    text, address->len == 4 ? 4 : 6);
	return ERR_NONE;
}

err_t wireguard_keep_routed(const struct wireguard *config, struct addresses *addresses,
			    struct why *why)
{
	struct why later;
	size_t kept = 0;

	why_format(why, "there is no address");
	for (size_t i = 0; i < addresses->count; i++)
		if (wireguard_check_route(config, &addresses->items[i], i ? &later : why) ==
		    ERR_NONE)
			addresses->items[kept++] = addresses->items[i];
	if (kept == 0)
		return ERR_REFUSED;
	addresses->count = kept;
	return ERR_NONE;
}
