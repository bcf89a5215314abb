#include "cli/inquiry.h"

#include "base/text.h"
#include "policy/decide.h"
#include "policy/quote.h"

#include <inttypes.h>

struct finding {
	struct destination destination;
	struct decision decision;
	bool exit_resolves, given_unseen;
};

err_t inquiry_add_address(struct inquiry *inquiry, struct cursor text, struct why *why)
{
	struct host host;

	if (host_parse(text, why, &host) != ERR_NONE || !host.is_address)
		return FAIL(why, ERR_SYNTAX,
			    "--resolves-to: \"%s\" is not an IP address; give one per flag",
			    quote(text).text);
	if (inquiry->given.count == ADDRESSES_MAX)
		return FAIL(why, ERR_LIMIT, "--resolves-to: a name has at most %d addresses",
			    ADDRESSES_MAX);
	inquiry->given.items[inquiry->given.count++] = host.address;
	return ERR_NONE;
}

/* ERR_REFUSED for a host that the doors would refuse before they ask the policy. */
static MUST_USE err_t read_destination(struct cursor text, struct why *why, struct destination *out)
{
	struct cursor host, port;

	if (memchr(text.at, '/', text.left) || !host_split_port(text, &host, &port) ||
	    host.left == 0)
		return FAIL(why, ERR_SYNTAX,
			    "\"%s\" is not HOST:PORT; write example.com:443 or '[2001:db8::1]:443'",
			    quote(text).text);
	TRY(port_parse(port, why, &out->port));
	return host_parse(host, why, &out->host) == ERR_NONE ? ERR_NONE : ERR_REFUSED;
}

static void decide(const struct policy *policy, const struct inquiry *inquiry,
		   struct finding *finding)
{
	struct question question = { .destination = &finding->destination,
				     .own = inquiry->own,
				     .own_count = inquiry->own_count };
	const bool is_name = !finding->destination.host.is_address;

	policy_decide(policy, &question, &finding->decision);
	finding->exit_resolves = is_name && finding->decision.verdict == VERDICT_ALLOW;
	finding->given_unseen = finding->exit_resolves && inquiry->given.count > 0;
	if (inquiry->given.count > 0 && !finding->exit_resolves) {
		question.resolved = &inquiry->given;
		policy_decide(policy, &question, &finding->decision);
	}
}

static void describe_passage(const struct policy *policy, const struct finding *finding,
			     struct buf *out)
{
	const struct decision *decision = &finding->decision;

	buf_addf(out, "  path:   %s\n", decision->direct ? "direct" : policy->path.name);
	if (decision->check_enforced)
		buf_addf(out, "  check:  it must open with %s for this host\n",
			 decision->check == NAME_CHECK_TLS ? "a TLS ClientHello"
							   : "an HTTP request");
	for (size_t i = 0; i < policy->upload_limit_count; i++)
		if (decision->upload_limits >> i & 1)
			buf_addf(out, "  limit:  %" PRIu64 " bytes up to %s\n",
				 policy->upload_limits[i].bytes, policy->upload_limits[i].rule);
	if (finding->exit_resolves)
		buf_addf(out, "  note:   judged on the name alone; the path's exit resolves it%s\n",
			 finding->given_unseen ? ", so a run would not see --resolves-to" : "");
	if (decision->verdict == VERDICT_RESOLVE)
		buf_add_text(out, "  note:   judged on the name alone; a run also judges its "
				  "addresses (try --resolves-to)\n");
}

static void describe_layer(const struct policy *policy, const struct decision *decision,
			   struct buf *out)
{
	const struct origin origin = decision_origin(policy, decision);

	buf_add_text(out, "  from:   ");
	if (origin.flag) {
		buf_addf(out, "--%s\n", origin.flag);
	} else if (origin.line) {
		text_add_safe(out, cursor_of_text(origin.file));
		buf_addf(out, ":%u\n", origin.line);
	} else {
		buf_add_text(out, "Postern's defaults\n");
	}
}

static void describe(const struct policy *policy, const struct finding *finding, struct buf *out)
{
	static const char *const steps[] = { "deny rules on the name", "deny rules on addresses",
					     "the address floor", "allow rules", "the default" };
	const struct decision *decision = &finding->decision;
	char destination[DESTINATION_TEXT_SIZE];

	destination_format(&finding->destination, destination);
	buf_addf(out, "%s %s\n  step:   %u (%s)\n  rule:   %s\n  reason: %s\n",
		 decision->verdict == VERDICT_DENY ? "deny" : "allow", destination, decision->step,
		 steps[decision->step - 1], decision->rule, decision->reason);
	if (policy->files.count > 0)
		describe_layer(policy, decision, out);
	if (decision->verdict != VERDICT_DENY)
		describe_passage(policy, finding, out);
	if (decision->askable)
		buf_add_text(out, "  note:   a run would wait for `postern approve`\n");
	if (decision->hint[0])
		buf_addf(out, "  hint:   %s\n", decision->hint);
}

err_t inquiry_answer(const struct policy *policy, const struct inquiry *inquiry, struct why *why,
		     struct buf *out, bool *allowed)
{
	struct finding finding = { 0 };
	const err_t err = read_destination(inquiry->destination, why, &finding.destination);

	if (err == ERR_REFUSED) {
		buf_addf(out, "deny %s\n  step:   0 (the host's spelling)\n  reason: %s\n",
			 quote(inquiry->destination).text, why->text);
		*allowed = false;
		return ERR_NONE;
	}
	TRY(err);
	if (finding.destination.host.is_address && inquiry->given.count > 0)
		return FAIL(why, ERR_SYNTAX, "%s is an address already; leave out --resolves-to",
			    finding.destination.host.text);
	decide(policy, inquiry, &finding);
	describe(policy, &finding, out);
	*allowed = finding.decision.verdict != VERDICT_DENY;
	return ERR_NONE;
}
