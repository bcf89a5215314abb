#include "policy/lookup.h"

#include "policy/rules.h"

enum { HTTPS_PORT = 443 };

bool policy_may_reach_private(const struct policy *policy)
{
	const struct policy_rules *rules = policy->rules;

	return !rules->deny_private || rules->allow_private.first || policy->path.remote_dns;
}

static void add_port(struct port_list *ports, uint32_t port)
{
	if (port != PORT_UNSTATED && port != PORT_ANY && ports->count < POLICY_MAX_PORTS &&
	    !port_list_has(ports, (uint16_t)port))
		ports->items[ports->count++] = (uint16_t)port;
}

/* Of each pattern, its first rule: so the cost does not grow with the policy. */
static void add_ports_of(const struct rule_set *set, const struct host *name,
			 struct port_list *ports)
{
	struct pattern pattern = pattern_of_host(name);
	struct cursor label;

	do {
		const struct rule *rule =
			set->first ? rule_index_get(&set->patterns, &pattern) : NULL;

		if (rule)
			add_port(ports, rule->port);
		pattern.kind = PATTERN_BELOW;
	} while (cursor_until(&pattern.name, '.', &label) == ERR_NONE);
}

void policy_add_likely_ports(const struct policy *policy, const struct host *name,
			     struct port_list *ports)
{
	const struct policy_rules *rules = policy->rules;

	add_port(ports, HTTPS_PORT);
	add_ports_of(&rules->allow, name, ports);
	add_ports_of(&rules->preset_rules, name, ports);
	for (size_t i = 0; i < rules->ports.list.count; i++)
		add_port(ports, rules->ports.list.items[i]);
}

bool policy_denies_name(const struct policy *policy, const struct host *name)
{
	const struct pattern pattern = pattern_of_host(name);

	return rule_set_find(&policy->rules->deny, &pattern, PORT_ANY) != NULL;
}

/* Not _http._tcp: apt would follow it to a host that the policy does not allow. */
static const char *const prefixes[] = {
	"_mongodb._tcp.",     "_postgresql._tcp.",      "_mysql._tcp.",
	"_mysqlx._tcp.",      "_redis._tcp.",           "_amqp._tcp.",
	"_etcd-client._tcp.", "_etcd-client-ssl._tcp.", "_ldap._tcp.",
	"_ldaps._tcp.",       "_kerberos._tcp.",        "_kerberos.",
	"_grpclb._tcp.",      "_grpc_config.",          "_sip._tcp.",
	"_sips._tcp.",        "_xmpp-client._tcp.",     "_xmpp-server._tcp.",
	"_matrix-fed._tcp.",  "_minecraft._tcp.",       "_imap._tcp.",
	"_imaps._tcp.",       "_submission._tcp.",      "_submissions._tcp.",
	"_caldavs._tcp.",     "_carddavs._tcp.",        "_dmarc.",
	"_mta-sts.",
};

bool host_without_service(const struct host *name, struct host *out)
{
	struct why ignored;

	for (size_t i = 0; i < COUNT_OF(prefixes); i++) {
		struct cursor rest = cursor_of_text(name->text);

		if (cursor_eat(&rest, prefixes[i]))
			return host_parse(rest, &ignored, out) == ERR_NONE;
	}
	return false;
}

bool addresses_are_local(const struct addresses *addresses)
{
	for (size_t i = 0; i < addresses->count; i++)
		if (!floor_is_local(&addresses->items[i]))
			return false;
	return addresses->count > 0;
}

bool addresses_hold_private(const struct addresses *addresses)
{
	struct address_forms forms;

	for (size_t i = 0; i < addresses->count; i++) {
		floor_forms(&addresses->items[i], &forms);
		for (size_t form = 0; form < forms.count; form++)
			if (floor_of_address(&forms.items[form]).level != FLOOR_NONE)
				return true;
	}
	return false;
}

bool decision_is_deliberate(const struct policy *policy, const struct decision *decision)
{
	return decision->verdict == VERDICT_ALLOW && (decision->by || policy->rules->deny_private);
}
