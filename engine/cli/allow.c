#include "base/say.h"
#include "base/text.h"
#include "cli/answer.h"
#include "control/client.h"

static int run(const struct arguments *arguments)
{
	AUTO_BUF struct buf body = { 0 };
	AUTO_BUF struct buf reply = { 0 };
	unsigned status = 0;
	struct why why;

	buf_add_text(&body, "{\"rule\":");
	text_add_json(&body, arguments->operands[1]);
	buf_add_u8(&body, '}');

	const struct control_request request = { arguments->operands[0], "POST", "/v1/allow",
						 buf_view(&body) };
	const err_t err = control_call(&request, &why, &status, &reply);

	return err == ERR_NONE ? 0 : say_why(&why, answer_exit_code(err, status));
}

const struct command command_allow = {
	.usage = "[NAME] RULE",
	.description = "Adds an allow rule to a running job, on the record. Deny rules, the "
		       "address floor and\n"
		       "an administrator's policy still come first. Exit 1 if they leave nothing "
		       "of the rule.\n",
	.examples = "  postern allow job api.example.com\n"
		    "  postern allow job github.com:22\n",
	.min_operands = 2,
	.max_operands = 2,
	.default_run = LATEST_RUNNING,
	.run = run,
};
