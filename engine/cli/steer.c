#include "cli/steer.h"

#include "base/say.h"
#include "control/client.h"
#include "wire/json.h"

static void say_answer(const char *name, const struct buf *reply)
{
	AUTO_JSON cJSON *json = json_or_null(buf_view(reply));
	const char *freeze = json_text(json, "freeze", NULL);
	const cJSON *lines = json_member(json, "lines"), *line;

	if (freeze)
		say("%s is held: its doors are paused, and it is %s; `postern resume %s` ends that",
		    name,
		    strcmp(freeze, "cgroup") == 0 ? "frozen"
						  : "stopped by signal, which a job can undo",
		    name);
	cJSON_ArrayForEach(line, lines)
		if (cJSON_IsString(line))
			say("%s", line->valuestring);
}

int steer_job(const struct arguments *arguments)
{
	AUTO_BUF struct buf target = { 0 };
	AUTO_BUF struct buf reply = { 0 };
	unsigned status;
	struct why why;

	buf_addf(&target, "/v1/%s", arguments->command);

	const struct control_request request = {
		arguments->operands[0], "POST", buf_text(&target), { 0 }
	};
	const err_t err = control_call(&request, &why, &status, &reply);

	if (err != ERR_NONE)
		return say_why(&why,
			       err == ERR_REFUSED || err == ERR_CLOSED ? EXIT_USAGE : EXIT_BROKEN);
	say_answer(request.run, &reply);
	return 0;
}
