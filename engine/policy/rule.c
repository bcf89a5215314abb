#include "policy/rule.h"

#include "policy/quote.h"
#include "policy/url.h"

#include <stdio.h>

enum { MAPPED_PREFIX_BITS = 96 };

struct address address_masked(const struct address *address, unsigned prefix_bits)
{
	struct address masked = { .len = address->len };
	const unsigned whole = prefix_bits / 8;

	memcpy(masked.bytes, address->bytes, whole);
	if (prefix_bits % 8)
		masked.bytes[whole] = (uint8_t)(address->bytes[whole] & 0xff00 >> prefix_bits % 8);
	return masked;
}

struct pattern pattern_of_address(const struct address *address)
{
	return (struct pattern){ .kind = PATTERN_NETWORK,
				 .network = *address,
				 .prefix_bits = 8U * address->len };
}

struct pattern pattern_of_host(const struct host *host)
{
	if (host->is_address)
		return pattern_of_address(&host->address);
	return (struct pattern){ .kind = PATTERN_NAME, .name = cursor_of_text(host->text) };
}

bool pattern_is_one_host(const struct pattern *pattern)
{
	return pattern->kind == PATTERN_NETWORK ? pattern->prefix_bits == 8U * pattern->network.len
						: pattern->kind == PATTERN_NAME;
}

static bool network_covers(const struct pattern *outer, const struct pattern *inner)
{
	const struct address masked = address_masked(&inner->network, outer->prefix_bits);

	return outer->prefix_bits <= inner->prefix_bits && address_equal(&masked, &outer->network);
}

bool pattern_covers(const struct pattern *outer, const struct pattern *inner)
{
	if (outer->kind == PATTERN_NETWORK || inner->kind == PATTERN_NETWORK)
		return outer->kind == inner->kind && network_covers(outer, inner);
	if (inner->name.left < outer->name.left)
		return false;

	const size_t extra = inner->name.left - outer->name.left;

	if (memcmp(inner->name.at + extra, outer->name.at, outer->name.left) != 0)
		return false;
	if (extra == 0)
		return outer->kind == inner->kind;
	return outer->kind == PATTERN_BELOW && inner->name.at[extra - 1] == '.';
}

bool pattern_equal(const struct pattern *a, const struct pattern *b)
{
	return a->kind == b->kind && a->prefix_bits == b->prefix_bits &&
	       a->name.left == b->name.left && pattern_covers(a, b);
}

static bool has(struct cursor text, char c)
{
	return text.left > 0 && memchr(text.at, c, text.left);
}

static MUST_USE err_t refuse_url(struct cursor text, struct why *why)
{
	char suggestion[DESTINATION_TEXT_SIZE];
	struct destination destination;
	struct url url;

	if (has(text, ' '))
		return FAIL(why, ERR_SYNTAX,
			    "a rule is a host; for a method and a path, use --allow-request or "
			    "--deny-request");
	url_split(text, &url);
	/* What follows "/@" is a scope's name, and no host. */
	if (has(url.credentials, '/') ||
	    destination_parse(url.authority, 443, why, &destination) != ERR_NONE)
		return FAIL(
			why, ERR_SYNTAX,
			"a rule is a host, not a URL; write only the host, as in \"example.com\"");
	destination_format(&destination, suggestion);
	return FAIL(why, ERR_SYNTAX, "a rule is a host, with no scheme, user or path; write \"%s\"",
		    destination.port == 443 || destination.port == 80 ? destination.host.text
								      : suggestion);
}

static MUST_USE err_t read_port(struct cursor text, struct why *why, struct rule *rule)
{
	uint16_t port;

	if (cursor_is(text, "*")) {
		rule->port = PORT_ANY;
		return ERR_NONE;
	}
	if (port_parse(text, why, &port) != ERR_NONE)
		return FAIL(why, ERR_SYNTAX, "%s, or * for any; give each port its own rule",
			    why->text);
	rule->port = port;
	return ERR_NONE;
}

/* ADDRESS/BITS[:PORT]. */
static MUST_USE err_t read_network(struct cursor text, struct why *why, struct host *host,
				   struct rule *rule)
{
	struct cursor rest = text, address, bits;
	uint64_t count;

	TRY(cursor_until(&rest, '/', &address));
	if (host_parse(address, why, host) != ERR_NONE || !host->is_address) {
		if (cursor_decimal(rest, 128, &count) != ERR_NONE)
			return refuse_url(text, why);
		return FAIL(why, ERR_SYNTAX,
			    "a network is a whole address and a length, as in "
			    "\"10.0.0.0/8\"");
	}
	if (cursor_until(&rest, ':', &bits) == ERR_NONE)
		TRY(read_port(rest, why, rule));
	else
		bits = rest;

	const unsigned least = host->address.len == 4 && has(address, ':') ? MAPPED_PREFIX_BITS : 0;
	const unsigned most = least + 8U * host->address.len;

	if (cursor_decimal(bits, most, &count) != ERR_NONE || count < least)
		return FAIL(why, ERR_SYNTAX, "the length after '/' must be from %u to %u", least,
			    most);
	rule->pattern = pattern_of_address(&host->address);
	rule->pattern.prefix_bits = (unsigned)count - least;
	rule->pattern.network = address_masked(&host->address, rule->pattern.prefix_bits);
	if (address_equal(&rule->pattern.network, &host->address))
		return ERR_NONE;

	char network[ADDRESS_TEXT_SIZE];

	address_format(&rule->pattern.network, network);
	return FAIL(why, ERR_SYNTAX,
		    "bits are set after the prefix; write \"%s/%u\" for the network or \"%s\" for "
		    "the one address",
		    network, rule->pattern.prefix_bits, host->text);
}

/* [*.]HOST[:PORT]. */
static MUST_USE err_t read_host(struct cursor text, struct why *why, struct host *host,
				struct rule *rule)
{
	struct cursor name, port;

	if (host_split_port(text, &name, &port))
		TRY(read_port(port, why, rule));
	if (cursor_is(name, "*"))
		return FAIL(why, ERR_SYNTAX,
			    "no rule matches every host; set the default to \"allow\" or \"deny\"");
	if (cursor_eat(&name, ".") && name.left > 0)
		return FAIL(why, ERR_SYNTAX, "write \"*.%s\" for the names below a domain",
			    quote(name).text);

	const bool below = cursor_eat(&name, "*.");

	if (has(name, '*'))
		return FAIL(
			why, ERR_SYNTAX,
			"'*' may only be the whole first part of a name, as in "
			"\"*.example.com\"; for addresses write a network, as in \"10.0.0.0/8\"");
	if (has(name, ',') || has(name, ' '))
		return FAIL(why, ERR_SYNTAX,
			    "a rule is one host, with no space or comma; give each host its own");
	TRY(host_parse(name, why, host));
	rule->pattern = pattern_of_host(host);
	if (!below)
		return ERR_NONE;
	if (host->is_address)
		return FAIL(why, ERR_SYNTAX,
			    "no name lies below an address; write a network, as in \"10.0.0.0/8\"");
	if (rule->pattern.name.left + strlen("a.") >= HOST_TEXT_SIZE)
		return FAIL(why, ERR_LIMIT, "a name below this one would be too long");
	rule->pattern.kind = PATTERN_BELOW;
	return ERR_NONE;
}

static const char *spell(const struct rule *rule, const struct host *host, struct arena *arena)
{
	const struct pattern *pattern = &rule->pattern;
	const bool is_range = host->is_address && !pattern_is_one_host(pattern);
	const bool brackets =
		pattern->network.len == 16 && !is_range && rule->port != PORT_UNSTATED;
	char text[HOST_TEXT_SIZE + 40], bits[16] = "", port[16] = "";

	if (is_range)
		(void)snprintf(bits, sizeof bits, "/%u", pattern->prefix_bits);
	if (rule->port == PORT_ANY)
		(void)snprintf(port, sizeof port, ":*");
	else if (rule->port != PORT_UNSTATED)
		(void)snprintf(port, sizeof port, ":%u", (unsigned)rule->port);
	(void)snprintf(text, sizeof text, "%s%s%s%s%s%s",
		       pattern->kind == PATTERN_BELOW ? "*." : "", brackets ? "[" : "", host->text,
		       brackets ? "]" : "", bits, port);
	return arena_copy(arena, cursor_of_text(text));
}

static MUST_USE err_t read_rule(struct cursor text, struct why *why, struct host *host,
				struct rule *rule)
{
	if (has(text, '@'))
		return refuse_url(text, why);
	return has(text, '/') ? read_network(text, why, host, rule)
			      : read_host(text, why, host, rule);
}

err_t rule_parse(struct cursor text, struct arena *arena, struct why *why, struct rule **out)
{
	struct rule *rule = arena_take(arena, sizeof *rule);
	struct host host;

	if (!rule)
		return FAIL_MEMORY(why);

	const err_t err = read_rule(text, why, &host, rule);

	if (err != ERR_NONE)
		return FAIL(why, err, "the rule \"%s\" can never apply: %s", quote(text).text,
			    why->text);
	rule->text = spell(rule, &host, arena);
	if (!rule->text)
		return FAIL_MEMORY(why);
	if (!host.is_address)
		rule->pattern.name.at = (const uint8_t *)rule->text +
					(rule->pattern.kind == PATTERN_BELOW ? strlen("*.") : 0);
	*out = rule;
	return ERR_NONE;
}
