/*
 * The hashed decision agrees with a plain one that walks the rules. The input chooses rules and a
 * question from a small world of names and addresses, so that they often meet.
 */
#include "fuzz.h"
#include "policy/decide.h"

enum { MOST_RULES = 24, MOST_ADDRESSES = 3, ANY = -1, LINK_LOCAL = 2 };
enum list { ALLOW, DENY, ALLOW_PRIVATE };

static const char *const names[] = { "test",     "a.test",     "ba.test",  "b.test",
				     "x.a.test", "y.x.a.test", "a.test.x", "x.b.test" };
static const int ports[] = { 80, 443, 22, 8080 };
static const struct sample {
	uint32_t value;
	int floor;
} samples[] = {
	{ 0x2c000001, 0 }, { 0x2c000002, 0 }, { 0x2c800001, 0 }, { 0x0b000001, 0 },
	{ 0x0a000001, 1 }, { 0x0a010001, 1 }, { 0x7f000001, 1 }, { 0xa9fe4d4d, LINK_LOCAL }
};

struct plain_rule {
	enum list list;
	const char *name; /* NULL for a network */
	bool below;
	uint32_t network;
	unsigned bits;
	int port; /* 0, ANY or a port */
};

struct world {
	bool guarded, default_allow, deny_private;
	const char *name; /* NULL: the first address is typed */
	int port;
	const struct sample *addresses[MOST_ADDRESSES];
	size_t address_count, rule_count;
	struct plain_rule rules[MOST_RULES];
};

static unsigned pick(struct cursor *in, size_t choices)
{
	uint8_t byte = 0;

	return cursor_u8(in, &byte) == ERR_NONE ? (unsigned)(byte % choices) : 0;
}

static uint32_t masked(uint32_t value, unsigned bits)
{
	return bits == 0 ? 0 : value >> (32 - bits) << (32 - bits);
}

static struct address address_of(uint32_t v)
{
	return (struct address){
		4, { (uint8_t)(v >> 24), (uint8_t)(v >> 16), (uint8_t)(v >> 8), (uint8_t)v }
	};
}

static void pick_world(struct cursor in, struct world *w)
{
	const unsigned mode = pick(&in, 16);

	*w = (struct world){ .guarded = mode & 1,
			     .default_allow = mode & 2,
			     .deny_private = mode & 4 };
	w->name = mode & 8 ? names[pick(&in, COUNT_OF(names))] : NULL;
	w->port = ports[pick(&in, COUNT_OF(ports))];
	w->address_count = w->name ? 1 + pick(&in, MOST_ADDRESSES) : 1;
	for (size_t i = 0; i < w->address_count; i++)
		w->addresses[i] = &samples[pick(&in, COUNT_OF(samples))];
	while (in.left > 0 && w->rule_count < MOST_RULES) {
		struct plain_rule *rule = &w->rules[w->rule_count++];
		const unsigned shape = pick(&in, 12), port = pick(&in, 8), which = pick(&in, 8);

		rule->list = (enum list)(shape % 3);
		rule->port = port < 4 ? ports[port] : port == 4 ? ANY : 0;
		rule->name = shape < 6 ? names[which] : NULL;
		rule->below = shape >= 3;
		rule->bits = shape < 9 ? 32 : pick(&in, 33);
		rule->network = masked(samples[which].value, rule->bits);
	}
}

static bool name_matches(const struct plain_rule *rule, const char *name)
{
	for (const char *dot = name; rule->below && (dot = strchr(dot, '.')); dot++)
		if (strcmp(dot + 1, rule->name) == 0)
			return true;
	return !rule->below && strcmp(name, rule->name) == 0;
}

/* Asks about the name where `address` is NULL. */
static bool listed(const struct world *w, enum list list, const struct sample *address,
		   bool exactly, bool by_port)
{
	for (const struct plain_rule *rule = w->rules; rule < w->rules + w->rule_count; rule++) {
		const bool usual = list != ALLOW || w->port == 80 || w->port == 443;

		if (rule->list != list || (exactly && rule->bits < 32) ||
		    !(rule->port == ANY || rule->port == w->port ||
		      (rule->port == 0 && usual && !by_port)))
			continue;
		if (address ? !rule->name && masked(address->value, rule->bits) == rule->network
			    : rule->name && w->name && name_matches(rule, w->name))
			return true;
	}
	return false;
}

static bool floor_refuses(const struct world *w, const struct sample *address)
{
	if (address->floor == LINK_LOCAL)
		return (w->guarded || w->deny_private) &&
		       !listed(w, ALLOW_PRIVATE, address, true, false);
	return address->floor && w->deny_private && !listed(w, ALLOW_PRIVATE, NULL, false, false) &&
	       !listed(w, ALLOW_PRIVATE, address, false, false);
}

static unsigned plain_step(const struct world *w, size_t known)
{
	if (listed(w, DENY, NULL, false, false))
		return 1;
	for (size_t i = 0; i < known; i++)
		if (listed(w, DENY, w->addresses[i], false, false))
			return 2;
	for (size_t i = 0; i < known; i++)
		if (floor_refuses(w, w->addresses[i]))
			return 3;
	return listed(w, ALLOW, w->name ? NULL : w->addresses[0], false, false) ? 4 : 5;
}

static void set(struct policy *policy, const char *name, const char *value)
{
	size_t index = 0;
	struct why why;

	while (strcmp(policy_flag_at(index)->name, name) != 0)
		index++;
	REQUIRE(policy_set_flag(policy, policy_flag_at(index), value, &why) == ERR_NONE);
}

static void add_rule(const struct plain_rule *rule, struct buf *out)
{
	const struct address network = address_of(rule->network);
	char text[ADDRESS_TEXT_SIZE];

	address_format(&network, text);
	if (rule->name)
		buf_addf(out, "%s%s", rule->below ? "*." : "", rule->name);
	else
		buf_addf(out, "%s/%u", text, rule->bits);
	if (rule->port == ANY)
		buf_add_text(out, ":*");
	else if (rule->port != 0)
		buf_addf(out, ":%d", rule->port);
}

/* Deny rules come as flags, which may shadow the file's rules. */
static struct policy *build(const struct world *w)
{
	struct policy *policy = policy_new(w->guarded ? POLICY_GUARDED : POLICY_OPEN);
	AUTO_BUF struct buf file = { 0 };
	struct why why;

	REQUIRE(policy);
	buf_add_text(&file, "version = 1\n[policy]\n");
	for (enum list list = ALLOW; list <= ALLOW_PRIVATE; list += 2) {
		buf_add_text(&file, list == ALLOW ? "allow = [" : "allow_private = [");
		for (size_t i = 0; i < w->rule_count; i++) {
			if (w->rules[i].list != list)
				continue;
			buf_add_text(&file, "'");
			add_rule(&w->rules[i], &file);
			buf_add_text(&file, "',");
		}
		buf_add_text(&file, "]\n");
	}
	REQUIRE(policy_read(policy, "f", buf_view(&file), &why) == ERR_NONE);
	for (size_t i = 0; i < w->rule_count; i++) {
		buf_truncate(&file, 0);
		add_rule(&w->rules[i], &file);
		if (w->rules[i].list == DENY)
			set(policy, "deny", buf_text(&file));
	}
	set(policy, "default", w->default_allow ? "allow" : "deny");
	set(policy, w->deny_private ? "deny-private" : "no-deny-private", NULL);
	REQUIRE(policy_finish(policy, NULL, &why) == ERR_NONE);
	return policy;
}

static void compare(const struct world *w, const struct policy *policy,
		    const struct question *question, size_t known)
{
	const unsigned step = plain_step(w, known);
	const bool allowed = step == 4 || (step == 5 && w->default_allow);
	const bool checked = allowed && (w->port == 80 || w->port == 443) &&
			     !listed(w, ALLOW, w->name ? NULL : w->addresses[0], false, true);
	struct decision decision;

	policy_decide(policy, question, &decision);
	REQUIRE(decision.step == step);
	REQUIRE(decision.verdict == (!allowed    ? VERDICT_DENY
				     : known > 0 ? VERDICT_ALLOW
						 : VERDICT_RESOLVE));
	REQUIRE((decision.check != NAME_CHECK_NONE) == checked);
	REQUIRE(decision.check_enforced == (checked && !w->default_allow));
	REQUIRE((decision.hint[0] != '\0') == (!allowed && step > 2));
}

void fuzz_one(struct cursor input)
{
	struct addresses resolved = { 0 };
	struct destination destination;
	struct world w;
	struct why why;

	pick_world(input, &w);
	while (resolved.count < w.address_count) {
		resolved.items[resolved.count] = address_of(w.addresses[resolved.count]->value);
		resolved.count++;
	}
	destination.port = (uint16_t)w.port;
	host_from_address(&resolved.items[0], &destination.host);
	if (w.name)
		REQUIRE(host_parse(cursor_of_text(w.name), &why, &destination.host) == ERR_NONE);

	struct policy *policy = build(&w);

	compare(&w, policy, &(struct question){ .destination = &destination }, w.name ? 0 : 1);
	compare(&w, policy,
		&(struct question){ .destination = &destination, .resolved = &resolved },
		w.address_count);
	policy_free(policy);
}
