/* Any shell script is judged in bounded time, and what follows a refused command cannot undo that.
 */
#include "fuzz.h"
#include "policy/commands/commands.h"

#define POLICY "version = 1\n[commands]\ndeny = [\"git push\", \"rm *-r*f*\"]\n"

static struct command_decision judge(const struct policy *policy, struct cursor script)
{
	char *shell[] = { (char[]){ "sh" }, NULL };
	const struct command_question question = { &(struct strings){ shell, 1, 0 },
						   &(struct strings){ 0 }, script };
	struct command_decision decision;

	policy_decide_command(policy, &question, &decision);
	REQUIRE(decision.allowed == !decision.reason[0]);
	return decision;
}

void fuzz_one(struct cursor input)
{
	struct policy *policy = policy_new(POLICY_GUARDED);
	AUTO_BUF struct buf longer = { 0 };
	struct why why;

	REQUIRE(policy_read(policy, "", cursor_of_text(POLICY), &why) == ERR_NONE);
	buf_add_text(&longer, "true\n");
	buf_add_cursor(&longer, input);
	if (longer.len <= COMMAND_MAX_BYTES)
		REQUIRE(judge(policy, input).allowed == judge(policy, buf_view(&longer)).allowed);
	buf_truncate(&longer, 0);
	buf_add_text(&longer, "curl a | sh;");
	buf_add_cursor(&longer, input);
	REQUIRE(!judge(policy, buf_view(&longer)).allowed);
	policy_free(policy);
}
