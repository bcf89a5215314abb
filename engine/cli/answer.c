#include "cli/answer.h"

#include "base/say.h"
#include "control/client.h"
#include "job/state.h"

const struct flag answer_flags[] = {
	{ "run", NULL, "Answer for the rest of the run, not only for what waits now", 0 },
	{ 0 },
};

int answer_exit_code(err_t err, unsigned status)
{
	if (status == 403 || status == 404)
		return EXIT_NO;
	return err == ERR_REFUSED || err == ERR_CLOSED || err == ERR_SYNTAX ? EXIT_USAGE
									    : EXIT_BROKEN;
}

int answer_send(const char *id, const char *verb, bool for_run)
{
	struct cursor number = cursor_of_text(id), name;
	AUTO_BUF struct buf target = { 0 };
	AUTO_BUF struct buf reply = { 0 };
	char run[RUN_NAME_SIZE];
	unsigned status = 0;
	struct why why;
	uint64_t value;

	if (cursor_until(&number, ':', &name) != ERR_NONE ||
	    cursor_to_text(name, sizeof run, run) != ERR_NONE ||
	    cursor_decimal(number, UINT64_MAX, &value) != ERR_NONE) {
		say("\"%s\" is no approval's id, such as job:1; `postern approvals` lists them",
		    id);
		return EXIT_USAGE;
	}
	buf_addf(&target, "/v1/approvals/%s/%s", id, verb);

	const struct control_request request = {
		run, "POST", buf_text(&target),
		cursor_of_text(for_run ? "{\"scope\":\"run\"}" : "{\"scope\":\"connection\"}")
	};
	const err_t err =
		target.failed ? FAIL_MEMORY(&why) : control_call(&request, &why, &status, &reply);

	return err == ERR_NONE ? 0 : say_why(&why, answer_exit_code(err, status));
}
