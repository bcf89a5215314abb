/* The types of setting that hold rules, ports and proxies. */
#include "policy/decide.h"
#include "policy/quote.h"
#include "policy/settings/setting.h"
#include "policy/url.h"

#include <inttypes.h>
#include <stdio.h>

static err_t add_rule(const struct given *given, struct why *why)
{
	struct rule *rule;

	TRY(rule_parse(given->text, &given->rules->arena, why, &rule));
	rule->origin = given->origin;
	return rule_set_add(given->field, rule) == ERR_NONE ? ERR_NONE : FAIL_MEMORY(why);
}

static void write_rules(UNUSED const struct setting *setting, const void *field, struct buf *out)
{
	const struct rule_set *set = field;

	buf_add_text(out, set->first ? "[\n" : "[");
	for (const struct rule *rule = set->first; rule; rule = rule->next)
		buf_addf(out, "  \"%s\",\n", rule->text);
	buf_add_text(out, "]");
}

static void free_rules(void *field)
{
	rule_set_fini(field);
}

const struct setting_type setting_rules = {
	.shape = SHAPE_LIST,
	.accepts = TOML_BIT(TOML_STRING),
	.expected = "a list of rules in quotes, as in [\"example.com\"]",
	.set = add_rule,
	.write = write_rules,
	.fini = free_rules,
};

static err_t add_address(const struct given *given, struct why *why)
{
	struct host host;

	if (host_parse(given->text, why, &host) != ERR_NONE || !host.is_address)
		return FAIL(why, ERR_SYNTAX,
			    "\"%s\" is not an IP address; write one with no port or prefix length",
			    quote(given->text).text);
	return add_rule(given, why);
}

const struct setting_type setting_addresses = {
	.shape = SHAPE_LIST,
	.accepts = TOML_BIT(TOML_STRING),
	.expected = "a list of addresses in quotes, as in [\"203.0.113.7\"]",
	.set = add_address,
	.write = write_rules,
	.fini = free_rules,
};

static MUST_USE err_t add_port(const struct given *given, struct port_list *list, struct why *why)
{
	uint16_t port;

	TRY(port_parse(given->text, why, &port));
	if (port_list_has(list, port))
		return ERR_NONE;
	if (list->count == POLICY_MAX_PORTS)
		return FAIL(why, ERR_LIMIT, "%s holds at most %d ports", given->setting->key,
			    POLICY_MAX_PORTS);
	list->items[list->count++] = port;
	return ERR_NONE;
}

static void write_ports(UNUSED const struct setting *setting, const void *field, struct buf *out)
{
	const struct port_list *list = field;

	buf_add_text(out, "[");
	for (size_t i = 0; i < list->count; i++)
		buf_addf(out, "%s%u", i > 0 ? ", " : "", list->items[i]);
	buf_add_text(out, "]");
}

static err_t add_port_pair(const struct given *given, struct why *why)
{
	const enum port_way way =
		given->field == &given->rules->policy.forward ? PORT_FORWARD : PORT_PUBLISH;
	struct port_pair pair;

	TRY(port_pair_parse(way, given->text, why, &pair));
	return port_map_add(given->field, way, pair, why);
}

static void write_port_pairs(UNUSED const struct setting *setting, const void *field,
			     struct buf *out)
{
	const struct port_map *map = field;
	char text[PORT_PAIR_TEXT_SIZE];

	buf_add_text(out, "[");
	for (size_t i = 0; i < map->count; i++) {
		const char *mark = map->items[i].from == map->items[i].to ? "" : "\"";

		port_pair_format(map->items[i], text);
		buf_addf(out, "%s%s%s%s", i > 0 ? ", " : "", mark, text, mark);
	}
	buf_add_text(out, "]");
}

const struct setting_type setting_door_ports = {
	.shape = SHAPE_LIST,
	.accepts = TOML_BIT(TOML_INTEGER) | TOML_BIT(TOML_STRING),
	.expected = "a list of port numbers or pairs, as in [5432, \"8080:80\"]",
	.set = add_port_pair,
	.write = write_port_pairs,
};

static bool can_be_captured(const struct address *address)
{
	const struct floor floor = floor_of_address(address);

	if (address->len == 4 ? address->bytes[0] == 0 || address->bytes[0] >= 224
			      : address->bytes[0] == 0 || address->bytes[0] > 0xfd)
		return false;
	return floor.level != FLOOR_ALWAYS && !floor_is_loopback(floor);
}

static err_t set_block(const struct given *given, struct why *why)
{
	struct synthetic_blocks *blocks = given->field;
	struct rule *rule;

	TRY(rule_parse(given->text, &given->rules->arena, why, &rule));

	const struct address *first = &rule->pattern.network;

	if (rule->pattern.kind != PATTERN_NETWORK || rule->port != PORT_UNSTATED ||
	    rule->pattern.prefix_bits != 8U * first->len - 16 || !can_be_captured(first))
		return FAIL(why, ERR_SYNTAX,
			    "\"%s\" cannot hold the job's names; give a /16 of IPv4 or a /112 of "
			    "IPv6 that is not loopback, link-local or multicast",
			    quote(given->text).text);
	*(first->len == 4 ? &blocks->ipv4 : &blocks->ipv6) = *first;
	return ERR_NONE;
}

static void write_blocks(UNUSED const struct setting *setting, const void *field, struct buf *out)
{
	const struct synthetic_blocks *blocks = field;
	char text[ADDRESS_TEXT_SIZE];

	buf_add_text(out, "[");
	if (blocks->ipv4.len) {
		address_format(&blocks->ipv4, text);
		buf_addf(out, "\"%s/16\"%s", text, blocks->ipv6.len ? ", " : "");
	}
	if (blocks->ipv6.len) {
		address_format(&blocks->ipv6, text);
		buf_addf(out, "\"%s/112\"", text);
	}
	buf_add_text(out, "]");
}

const struct setting_type setting_blocks = {
	.shape = SHAPE_LIST,
	.accepts = TOML_BIT(TOML_STRING),
	.expected = "a list of networks in quotes, as in [\"29.19.0.0/16\"]",
	.set = set_block,
	.write = write_blocks,
};

static err_t begin_usual_ports(const struct given *given, const struct toml_value *value,
			       struct why *why)
{
	struct usual_ports *ports = given->field;

	*ports = (struct usual_ports){ .any = cursor_is(value->text, "any") };
	if (!ports->any && !(value->type == TOML_ARRAY && value->first))
		return FAIL(why, ERR_SYNTAX, "ports must be %s", given->setting->type->expected);
	return ERR_NONE;
}

static err_t add_usual_port(const struct given *given, struct why *why)
{
	return add_port(given, &((struct usual_ports *)given->field)->list, why);
}

static void write_usual_ports(const struct setting *setting, const void *field, struct buf *out)
{
	const struct usual_ports *ports = field;

	if (ports->any)
		buf_add_text(out, "\"any\"");
	else
		write_ports(setting, &ports->list, out);
}

const struct setting_type setting_usual_ports = {
	.shape = SHAPE_LIST,
	.accepts = TOML_BIT(TOML_INTEGER),
	.expected = "\"any\" or a list of one or more port numbers, as in [80, 443]",
	.set = add_usual_port,
	.write = write_usual_ports,
	.begin = begin_usual_ports,
};

static err_t set_upload_limit(const struct given *given, struct why *why)
{
	struct policy_rules *rules = given->rules;
	struct policy *policy = &rules->policy;
	struct rule *rule;
	uint64_t bytes;
	size_t at = 0;

	TRY(rule_parse(given->key, &rules->arena, why, &rule));
	TRY(size_parse(given->text, why, &bytes));
	while (at < policy->upload_limit_count &&
	       strcmp(policy->upload_limits[at].rule, rule->text) != 0)
		at++;
	if (at == POLICY_MAX_UPLOAD_LIMITS)
		return FAIL(why, ERR_LIMIT, "a policy has at most %d upload limits",
			    POLICY_MAX_UPLOAD_LIMITS);
	if (at == policy->upload_limit_count)
		policy->upload_limit_count++;
	else if (given->origin.file && given->origin.file == rules->upload_rules[at]->origin.file)
		return FAIL(why, ERR_SYNTAX, "\"%s\" already has a limit on line %u; keep one",
			    rule->text, rules->upload_rules[at]->origin.line);
	rule->origin = given->origin;
	rules->upload_rules[at] = rule;
	policy->upload_limits[at].bytes = bytes;
	(void)snprintf(policy->upload_limits[at].rule, RULE_TEXT_SIZE, "%s", rule->text);
	return ERR_NONE;
}

static void write_upload_limits(const struct setting *setting, const void *field, struct buf *out)
{
	const struct policy *policy =
		(const struct policy *)((const char *)field - setting->offset);

	for (size_t i = 0; i < policy->upload_limit_count; i++)
		buf_addf(out, "%s \"%s\" = %" PRIu64, i > 0 ? "," : "{",
			 policy->upload_limits[i].rule, policy->upload_limits[i].bytes);
	if (policy->upload_limit_count > 0)
		buf_add_text(out, " }");
}

const struct setting_type setting_upload_limits = {
	.shape = SHAPE_TABLE,
	.accepts = TOML_BIT(TOML_STRING) | TOML_BIT(TOML_INTEGER),
	.expected = "a table of sizes with each rule in quotes, as in \"example.com\" = \"10MiB\"",
	.set = set_upload_limit,
	.write = write_upload_limits,
};

static err_t set_url(const struct given *given, struct why *why)
{
	return url_read_proxy(given->text, why, given->field);
}

static void write_url(UNUSED const struct setting *setting, const void *field, struct buf *out)
{
	const struct path *path = field;
	const char *socks = path->remote_dns ? "socks5h" : "socks5";
	char proxy[DESTINATION_TEXT_SIZE];

	if (path->kind == PATH_WIREGUARD)
		return;
	destination_format(&path->proxy, proxy);
	buf_addf(out, "\"%s://%s\"", path->kind == PATH_HTTP ? "http" : socks, proxy);
}

const struct setting_type setting_url = {
	.accepts = TOML_BIT(TOML_STRING),
	.expected = "a URL in quotes, as in \"socks5h://gateway.example:1080\"",
	.set = set_url,
	.write = write_url,
};

#define TWO_PATHS "--proxy and --wireguard each choose the path; keep one"

static err_t set_proxy(const struct given *given, struct why *why)
{
	struct named_path *proxy = given->field;

	if (proxy->path.kind == PATH_WIREGUARD)
		return FAIL(why, ERR_REFUSED, TWO_PATHS);
	TRY(url_read_proxy(given->text, why, &proxy->path));
	(void)snprintf(proxy->path.name, sizeof proxy->path.name, "proxy");
	proxy->dns = proxy->path.remote_dns ? DNS_REMOTE : DNS_LOCAL;
	proxy->origin = given->origin;
	return ERR_NONE;
}

const struct setting_type setting_proxy = { .set = set_proxy };

/* The name goes into messages and the record, so it must not be the file's own text. */
err_t wireguard_file_check(const char *name, struct why *why)
{
	if (!*name || strcasestr(name, "[Interface]") || strchr(name, '\n'))
		return FAIL(why, ERR_SYNTAX,
			    "give the name of a wg-quick file, such as office.conf");
	return ERR_NONE;
}

static err_t set_wireguard(const struct given *given, struct why *why)
{
	struct named_path *tunnel = given->field;
	const struct setting file = { .key = "the file's name",
				      .size = sizeof tunnel->path.wireguard };
	struct given name = *given;

	if (tunnel->path.kind != PATH_DIRECT && tunnel->path.kind != PATH_WIREGUARD)
		return FAIL(why, ERR_REFUSED, TWO_PATHS);
	name.setting = &file;
	name.field = tunnel->path.wireguard;
	TRY(wireguard_file_check((const char *)given->text.at, why));
	TRY(setting_text.set(&name, why));
	(void)snprintf(tunnel->path.name, sizeof tunnel->path.name, "wireguard");
	tunnel->path.kind = PATH_WIREGUARD;
	tunnel->origin = given->origin;
	if (strings_add(&given->rules->policy.wireguard_files, tunnel->path.wireguard) != ERR_NONE)
		return FAIL_MEMORY(why);
	return ERR_NONE;
}

const struct setting_type setting_wireguard = { .set = set_wireguard };
