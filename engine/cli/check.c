/* postern check: the decision that guard would make, with no look-up and no connection. */
#include "base/say.h"
#include "cli/command.h"
#include "cli/inquiry.h"
#include "policy/floor.h"
#include "record/own_addresses.h"

static MUST_USE err_t read_addresses(const struct arguments *arguments, struct why *why,
				     struct inquiry *inquiry)
{
	for (size_t i = 0; i < arguments->flag_count; i++)
		if (strcmp(arguments->flags[i].name, "resolves-to") == 0)
			TRY(inquiry_add_address(inquiry, cursor_of_text(arguments->flags[i].value),
						why));
	return ERR_NONE;
}

/* The decision is about this machine's servers, which is not what such a destination means. */
static void say_if_own(const struct policy *policy, struct cursor text)
{
	struct destination asked;
	struct why ignored;

	if (policy->wall == WALL_NONE || destination_parse(text, 0, &ignored, &asked) != ERR_NONE)
		return;
	if (asked.host.is_address ? floor_is_local(&asked.host.address)
				  : floor_of_name(asked.host.text).level == FLOOR_PRIVATE)
		say("to a job, %s means its own servers, which need no rule. This answer is about "
		    "this machine's, for which there is --forward",
		    asked.host.text);
}

static int answer(const struct arguments *arguments, const struct policy *policy, struct buf *out)
{
	struct inquiry inquiry = { .destination = cursor_of_text(arguments->operands[0]) };
	struct own_addresses own = { 0 };
	struct why why;
	bool allowed;

	if (read_addresses(arguments, &why, &inquiry) != ERR_NONE)
		return say_why(&why, EXIT_USAGE);
	if (own_addresses_refresh(&own) != ERR_NONE) {
		why_format_errno(&why, "cannot read this machine's addresses");
		return say_why(&why, EXIT_BROKEN);
	}
	inquiry.own = own.items;
	inquiry.own_count = own.count;

	const err_t err = inquiry_answer(policy, &inquiry, &why, out, &allowed);

	own_addresses_fini(&own);
	if (err != ERR_NONE)
		return say_why(&why, EXIT_USAGE);
	say_if_own(policy, inquiry.destination);
	return allowed ? 0 : EXIT_NO;
}

static int run(const struct arguments *arguments)
{
	AUTO_BUF struct buf out = { 0 };
	AUTO_POLICY struct policy *policy = NULL;
	struct why why;

	if (arguments_policy(arguments, POLICY_GUARDED, WALL_NET, &why, &policy) != ERR_NONE)
		return say_why(&why, EXIT_USAGE);
	arguments_warn_of_inert_rules(policy);
	return command_print(&out, "the answer", answer(arguments, policy, &out));
}

const struct command command_check = {
	.usage = "[options] HOST:PORT",
	.description =
		"Says what guard would decide for one destination, and why. Nothing is looked\n"
		"up or dialled. Exits 0 for allow, 1 for deny and 121 for a bad policy.\n",
	.examples = "  postern check --policy agent.toml api.github.com:443\n"
		    "  postern check --allow '*.example.com' wiki.example.com:443 --resolves-to "
		    "10.0.0.7\n",
	.flags = OWN_FLAGS({ "resolves-to", "ADDRESS",
			     "Judge the name as if it had this address; may be repeated", 0 }),
	.policy_groups = FLAGS_POLICY | FLAGS_PATH | FLAGS_SECRETS,
	.min_operands = 1,
	.max_operands = 1,
	.run = run,
};
