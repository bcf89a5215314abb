#include "signer/judge.h"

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

static void decide_port(const struct port_list *list, const char *flag, uint16_t port,
			struct decision *out)
{
	if (!port_list_has(list, port)) {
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
