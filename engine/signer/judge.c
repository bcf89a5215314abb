#include "signer/judge.h"

#include "policy/lookup.h"

#include <stdio.h>

void judge_fini(struct judge *judge)
{
	policy_free(judge->policy);
	judge->policy = NULL;
	own_addresses_fini(&judge->own);
}

err_t judge_admit(const struct judge *judge, struct why *why)
{
	return judge->admin ? policy_admit(judge->policy, judge->admin, why) : ERR_NONE;
}

static void deny(struct decision *out, const char *rule, const char *reason)
{
	*out = (struct decision){ .verdict = VERDICT_DENY };
	(void)snprintf(out->rule, sizeof out->rule, "%s", rule);
	(void)snprintf(out->reason, sizeof out->reason, "%s", reason);
}

/* The port is the one that the pair leads to. */
static void decide_port(const struct port_map *map, const char *flag, uint16_t port,
			struct decision *out)
{
	if (!port_map_leads_to(map, port)) {
		deny(out, flag, "the policy does not list this port");
		return;
	}
	*out = (struct decision){ .verdict = VERDICT_ALLOW, .direct = true };
	(void)snprintf(out->rule, sizeof out->rule, "%s", flag);
	(void)snprintf(out->reason, sizeof out->reason, "allowed by --%s %u", flag, port);
}

/* `out` is the run's own decision, and is not a denial. */
static void narrow(const struct policy *admin, const struct question *question,
		   struct decision *out)
{
	struct decision above;

	policy_decide(admin, question, &above);
	if (above.verdict == VERDICT_DENY) {
		deny(out, above.rule, "");
		(void)snprintf(out->reason, sizeof out->reason,
			       "by the administrator's policy, %.400s", above.reason);
		out->askable = above.askable;
	} else if (above.verdict == VERDICT_RESOLVE) {
		out->verdict = VERDICT_RESOLVE;
	} else if (out->verdict == VERDICT_RESOLVE || (out->direct && !above.direct)) {
		/* The two disagree on the path, so even a lookup here would go around the proxy. */
		if (!above.direct)
			deny(out, "path", "the administrator's policy sends it through the proxy");
	} else if (above.check != NAME_CHECK_NONE && above.check_enforced) {
		out->check = above.check;
		out->check_enforced = true;
	}
}

static void decide_both(const struct judge *judge, const struct question *question,
			struct decision *out)
{
	policy_decide(judge->policy, question, out);
	if (judge->admin && out->verdict != VERDICT_DENY)
		narrow(judge->admin, question, out);
}

void judge_decide(struct judge *judge, enum door door, struct question question,
		  struct decision *out)
{
	if (door == DOOR_FORWARD) {
		decide_port(&judge->policy->forward, "forward", question.destination->port, out);
		return;
	}
	if (door == DOOR_PUBLISH) {
		decide_port(&judge->policy->publish, "publish", question.destination->port, out);
		return;
	}
	if (own_addresses_refresh(&judge->own) != ERR_NONE) {
		deny(out, "deny_private", "this machine's own addresses cannot be read");
		return;
	}
	question.own = judge->own.items;
	question.own_count = judge->own.count;
	decide_both(judge, &question, out);
	if (out->verdict == VERDICT_DENY && out->askable) {
		struct decision if_approved;

		question.approved = true;
		decide_both(judge, &question, &if_approved);
		if (if_approved.verdict == VERDICT_DENY)
			*out = if_approved;
	}
}

bool judge_found_no_rule(const struct decision *decision)
{
	return decision->verdict == VERDICT_DENY && strcmp(decision->rule, "default") == 0;
}

/* Where no port will do, `out` is the decision on the first. */
static void decide_any_port(struct judge *judge, struct destination *destination,
			    struct decision *out)
{
	const struct question question = { .destination = destination };
	struct port_list ports = { 0 };

	policy_add_likely_ports(judge->policy, &destination->host, &ports);
	if (judge->admin)
		policy_add_likely_ports(judge->admin, &destination->host, &ports);
	for (size_t i = 0; i <= ports.count; i++) {
		destination->port = ports.items[i < ports.count ? i : 0];
		judge_decide(judge, DOOR_CAPTURE, question, out);
		if (out->verdict != VERDICT_DENY)
			return;
	}
}

static bool is_denied(const struct judge *judge, const struct host *name)
{
	return policy_denies_name(judge->policy, name) ||
	       (judge->admin && policy_denies_name(judge->admin, name));
}

/* A service of a host is allowed with that host, unless a deny rule covers either name. */
void judge_name(struct judge *judge, struct destination *destination, struct decision *out)
{
	struct destination base = { 0 };

	decide_any_port(judge, destination, out);
	if (!host_without_service(&destination->host, &base.host))
		return;
	if (is_denied(judge, &base.host) ||
	    (judge_found_no_rule(out) && !is_denied(judge, &destination->host)))
		decide_any_port(judge, &base, out);
}

bool judge_leads_to_job(struct judge *judge, const struct destination *destination,
			const struct addresses *addresses, bool is_own)
{
	struct decision decision;

	if (judge->policy->wall == WALL_NONE || addresses->count == 0 ||
	    (!is_own && !addresses_are_local(addresses)))
		return false;
	judge_decide(judge, DOOR_CAPTURE,
		     (struct question){ .destination = destination, .resolved = addresses },
		     &decision);
	return (is_own || decision.verdict == VERDICT_ALLOW) &&
	       !decision_is_deliberate(judge->policy, &decision);
}

err_t judge_admit_port(const struct judge *judge, enum port_way way, struct port_pair pair,
		       struct why *why, struct port_map *out)
{
	const struct policy *policy = judge->policy, *admin = judge->admin;
	const bool forwards = way == PORT_FORWARD;
	struct port_map map = forwards ? policy->forward : policy->publish;

	TRY(port_map_add(&map, way, pair, why));
	TRY(port_maps_check(forwards ? &map : &policy->forward, forwards ? &policy->publish : &map,
			    why));
	if (admin)
		TRY(port_map_admit(&map, forwards ? &admin->forward : &admin->publish, way, why));
	*out = map;
	return ERR_NONE;
}

/* Whether it is denied by more than the run's own default. */
static bool is_out_of_reach(const struct judge *judge, const struct destination *destination,
			    struct decision *out)
{
	const struct question question = { .destination = destination, .approved = true };

	policy_decide(judge->policy, &question, out);
	if (out->verdict == VERDICT_DENY && strcmp(out->rule, "default") != 0)
		return true;
	*out = (struct decision){ .verdict = VERDICT_ALLOW };
	if (judge->admin)
		narrow(judge->admin, &question, out);
	return out->verdict == VERDICT_DENY;
}

err_t judge_admit_rule(const struct judge *judge, const char *rule, struct why *why)
{
	static const uint16_t usual_ports[] = { 80, 443 };
	struct destination destination;
	struct decision decision;

	for (size_t i = 0; i < COUNT_OF(usual_ports); i++)
		if (destination_parse(cursor_of_text(rule), usual_ports[i], why, &destination) !=
			    ERR_NONE ||
		    !is_out_of_reach(judge, &destination, &decision))
			return ERR_NONE;
	return FAIL(why, ERR_REFUSED, "%s stays denied: %s (rule: %s)", rule, decision.reason,
		    decision.rule);
}

void judge_command(const struct judge *judge, const struct command_question *question,
		   struct command_decision *out)
{
	policy_decide_command(judge->policy, question, out);
	if (judge->admin && out->allowed)
		policy_decide_command(judge->admin, question, out);
}

void judge_job(const struct judge *judge, const struct strings *argv, struct command_decision *out)
{
	policy_decide_job(judge->policy, argv, out);
	if (judge->admin && out->allowed)
		policy_decide_job(judge->admin, argv, out);
}
