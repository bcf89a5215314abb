/* postern check: the decision that guard would make, with no look-up and no connection. */
#include "base/fd.h"
#include "base/say.h"
#include "cli/command.h"
#include "policy/decide.h"
#include "policy/quote.h"
#include "record/own_addresses.h"

#include <inttypes.h>
#include <unistd.h>

struct inquiry {
	struct destination destination;
	struct addresses given;
	struct decision decision;
	bool exit_resolves;
};

static MUST_USE err_t read_addresses(const struct arguments *arguments, struct why *why,
				     struct addresses *out)
{
	struct host host;

	for (size_t i = 0; i < arguments->flag_count; i++) {
		if (strcmp(arguments->flags[i].name, "resolves-to") != 0)
			continue;

		const struct cursor text = cursor_of_text(arguments->flags[i].value);

		if (host_parse(text, why, &host) != ERR_NONE || !host.is_address)
			return FAIL(why, ERR_SYNTAX,
				    "--resolves-to: \"%s\" is not an IP address; give one per flag",
				    quote(text).text);
		if (out->count == ADDRESSES_MAX)
			return FAIL(why, ERR_LIMIT,
				    "--resolves-to: a name has at most %d addresses",
				    ADDRESSES_MAX);
		out->items[out->count++] = host.address;
	}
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

static MUST_USE err_t decide(const struct policy *policy, struct inquiry *inquiry, struct why *why)
{
	struct question question = { .destination = &inquiry->destination };
	const bool is_name = !inquiry->destination.host.is_address;
	struct own_addresses own = { 0 };

	if (own_addresses_refresh(&own) != ERR_NONE)
		return FAIL_SYS(why, "cannot read this machine's addresses");
	question.own = own.items;
	question.own_count = own.count;
	policy_decide(policy, &question, &inquiry->decision);
	inquiry->exit_resolves = is_name && inquiry->decision.verdict == VERDICT_ALLOW;
	if (inquiry->given.count > 0 && !inquiry->exit_resolves) {
		question.resolved = &inquiry->given;
		policy_decide(policy, &question, &inquiry->decision);
	}
	own_addresses_fini(&own);
	return ERR_NONE;
}

static void describe_passage(const struct policy *policy, const struct inquiry *inquiry,
			     struct buf *out)
{
	const struct decision *decision = &inquiry->decision;

	buf_addf(out, "  path:   %s\n", decision->direct ? "direct" : policy->path.name);
	if (decision->check_enforced)
		buf_addf(out, "  check:  it must open with %s for this host\n",
			 decision->check == NAME_CHECK_TLS ? "a TLS ClientHello"
							   : "an HTTP request");
	for (size_t i = 0; i < policy->upload_limit_count; i++)
		if (decision->upload_limits >> i & 1)
			buf_addf(out, "  limit:  %" PRIu64 " bytes up to %s\n",
				 policy->upload_limits[i].bytes, policy->upload_limits[i].rule);
	if (inquiry->exit_resolves)
		buf_addf(out, "  note:   judged on the name alone; the path's exit resolves it%s\n",
			 inquiry->given.count > 0 ? ", so a run would not see --resolves-to" : "");
	if (decision->verdict == VERDICT_RESOLVE)
		buf_add_text(out, "  note:   judged on the name alone; a run also judges its "
				  "addresses (try --resolves-to)\n");
}

static void describe(const struct policy *policy, const struct inquiry *inquiry, struct buf *out)
{
	static const char *const steps[] = { "deny rules on the name", "deny rules on addresses",
					     "the address floor", "allow rules", "the default" };
	const struct decision *decision = &inquiry->decision;
	char destination[DESTINATION_TEXT_SIZE];

	destination_format(&inquiry->destination, destination);
	buf_addf(out, "%s %s\n  step:   %u (%s)\n  rule:   %s\n  reason: %s\n",
		 decision->verdict == VERDICT_DENY ? "deny" : "allow", destination, decision->step,
		 steps[decision->step - 1], decision->rule, decision->reason);
	if (decision->verdict != VERDICT_DENY)
		describe_passage(policy, inquiry, out);
	if (decision->askable)
		buf_add_text(out, "  note:   a run would wait for `postern approve`\n");
	if (decision->hint[0])
		buf_addf(out, "  hint:   %s\n", decision->hint);
}

static int answer(const struct arguments *arguments, const struct policy *policy, struct buf *out)
{
	const struct cursor text = cursor_of_text(arguments->operands[0]);
	struct inquiry inquiry = { 0 };
	struct why why;

	if (read_addresses(arguments, &why, &inquiry.given) != ERR_NONE)
		return say_why(&why, EXIT_USAGE);

	const err_t err = read_destination(text, &why, &inquiry.destination);

	if (err == ERR_REFUSED) {
		buf_addf(out, "deny %s\n  step:   0 (the host's spelling)\n  reason: %s\n",
			 quote(text).text, why.text);
		return EXIT_NO;
	}
	if (err != ERR_NONE)
		return say_why(&why, EXIT_USAGE);
	if (inquiry.destination.host.is_address && inquiry.given.count > 0) {
		say("%s is an address already; leave out --resolves-to",
		    inquiry.destination.host.text);
		return EXIT_USAGE;
	}
	if (decide(policy, &inquiry, &why) != ERR_NONE)
		return say_why(&why, EXIT_BROKEN);
	describe(policy, &inquiry, out);
	return inquiry.decision.verdict == VERDICT_DENY ? EXIT_NO : 0;
}

static int run(const struct arguments *arguments)
{
	AUTO_BUF struct buf out = { 0 };
	struct policy *policy;
	struct why why;

	if (arguments_policy(arguments, POLICY_GUARDED, &why, &policy) != ERR_NONE)
		return say_why(&why, EXIT_USAGE);

	const int code = answer(arguments, policy, &out);

	policy_free(policy);
	if (buf_status(&out) == ERR_NONE && fd_write_all(STDOUT_FILENO, buf_view(&out)) == ERR_NONE)
		return code;
	why_format_errno(&why, "cannot write the answer");
	return say_why(&why, EXIT_BROKEN);
}

static const struct flag flags[] = {
	{ "resolves-to", "ADDRESS", "Judge the name as if it had this address; may be repeated",
	  0 },
	{ 0 },
};

const struct command command_check = {
	.usage = "[options] HOST:PORT",
	.description =
		"Says what guard would decide for one destination, and why. Nothing is looked\n"
		"up or dialled. Exits 0 for allow, 1 for deny and 121 for a bad policy.\n",
	.examples = "  postern check --policy agent.toml api.github.com:443\n"
		    "  postern check --allow '*.example.com' wiki.example.com:443 --resolves-to "
		    "10.0.0.7\n",
	.flags = flags,
	.policy_groups = FLAGS_POLICY | FLAGS_PATH | FLAGS_SECRETS,
	.min_operands = 1,
	.max_operands = 1,
	.run = run,
};
