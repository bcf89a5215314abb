#include "base/fd.h"
#include "base/say.h"
#include "base/text.h"
#include "cli/command.h"
#include "cli/exec_relay.h"
#include "control/client.h"
#include "control/request.h"
#include "wall/streams.h"

#include <cjson/cJSON.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

/* With base64's growth, this still fits a request. */
enum { MAX_INPUT_UP_FRONT_BYTES = 8 << 20 };

static err_t add_variables(const struct arguments *arguments, struct why *why, cJSON *body)
{
	cJSON *variables = cJSON_AddObjectToObject(body, "env");

	for (size_t i = 0; i < arguments->flag_count; i++) {
		if (strcmp(arguments->flags[i].name, "env") != 0)
			continue;

		const char *given = arguments->flags[i].value;
		AUTO_FREE char *name = strndup(given, strcspn(given, "="));
		const char *value = strchr(given, '=') ? strchr(given, '=') + 1 : getenv(given);

		if (!value)
			return FAIL(why, ERR_SYNTAX,
				    "--env %s: it is not set here; give NAME=VALUE", given);
		cJSON_DeleteItemFromObjectCaseSensitive(variables, name);
		if (!name || !cJSON_AddStringToObject(variables, name, value))
			return FAIL_MEMORY(why);
	}
	return ERR_NONE;
}

/* A file goes up front, so that the decision covers it and the record holds its digest. */
static err_t add_input(bool terminal, struct why *why, cJSON *body)
{
	AUTO_BUF struct buf bytes = { 0 };
	AUTO_BUF struct buf encoded = { 0 };
	struct stat status;

	if (fstat(STDIN_FILENO, &status) < 0 || !S_ISREG(status.st_mode) ||
	    status.st_size > MAX_INPUT_UP_FRONT_BYTES)
		return ERR_NONE;
	/* It is put back, and only what the command reads is taken at the end. */
	if (fd_read_all(STDIN_FILENO, MAX_INPUT_UP_FRONT_BYTES, &bytes) != ERR_NONE ||
	    (!terminal && lseek(STDIN_FILENO, -(off_t)bytes.len, SEEK_CUR) < 0))
		return FAIL_SYS(why, "cannot read standard input");
	text_add_base64(&encoded, buf_view(&bytes));
	if (encoded.failed || !cJSON_AddStringToObject(body, "input_base64", buf_text(&encoded)))
		return FAIL_MEMORY(why);
	return ERR_NONE;
}

static bool add_terminal(cJSON *body)
{
	struct winsize size = { .ws_row = 24, .ws_col = 80 };
	cJSON *terminal = cJSON_AddObjectToObject(body, "terminal");

	(void)ioctl(STDIN_FILENO, TIOCGWINSZ, &size);
	return cJSON_AddNumberToObject(terminal, "rows", size.ws_row) &&
	       cJSON_AddNumberToObject(terminal, "columns", size.ws_col);
}

static err_t fill_body(const struct arguments *arguments, bool terminal, struct why *why,
		       cJSON *body)
{
	const char *folder = arguments_value(arguments, "folder");
	const char *timeout = arguments_value(arguments, "timeout");
	cJSON *argv = cJSON_AddArrayToObject(body, "argv");
	uint64_t seconds = 0;
	bool added = true;

	if (timeout &&
	    (cursor_decimal(cursor_of_text(timeout), EXEC_MAX_TIMEOUT_SECONDS, &seconds) ||
	     !seconds))
		return FAIL(why, ERR_SYNTAX, "--timeout takes whole seconds, from 1 to %d",
			    EXEC_MAX_TIMEOUT_SECONDS);
	for (char **word = arguments->job; added && *word; word++)
		added = cJSON_AddItemToArray(argv, cJSON_CreateString(*word));
	if (!added || (folder && !cJSON_AddStringToObject(body, "folder", folder)) ||
	    (timeout && !cJSON_AddNumberToObject(body, "timeout_seconds", (double)seconds)) ||
	    (terminal && !add_terminal(body)) ||
	    !cJSON_AddBoolToObject(body, "count_input", !terminal) ||
	    !cJSON_AddBoolToObject(body, "merge_stderr", streams_share_output()))
		return FAIL_MEMORY(why);
	TRY(add_variables(arguments, why, body));
	return add_input(terminal, why, body);
}

static int run(const struct arguments *arguments)
{
	const bool terminal = arguments_has(arguments, "terminal") ||
			      (isatty(STDIN_FILENO) && isatty(STDOUT_FILENO) &&
			       !arguments_has(arguments, "no-terminal"));
	struct why why = { "out of memory" };
	cJSON *body = cJSON_CreateObject();
	AUTO_FREE char *json =
		fill_body(arguments, terminal, &why, body) ? NULL : cJSON_PrintUnformatted(body);
	const bool input_sent = cJSON_HasObjectItem(body, "input_base64");
	struct channel box;
	unsigned status;

	cJSON_Delete(body);
	if (!json)
		return say_why(&why, EXIT_USAGE);

	const struct control_request request = { arguments->operands[0], "POST", "/v1/exec",
						 cursor_of_text(json) };
	const err_t err = control_stream(&request, &why, &status, &box);

	if (err == ERR_REFUSED && status != 400)
		return say_why(&why, EXIT_CANNOT_RUN);
	if (err != ERR_NONE)
		return say_why(&why,
			       err == ERR_REFUSED || err == ERR_CLOSED ? EXIT_USAGE : EXIT_BROKEN);

	const int code = exec_relay(&box, terminal, input_sent);

	channel_fini(&box);
	return code;
}

const struct command command_exec = {
	.usage = "[NAME] [options] -- COMMAND...",
	.description =
		"Runs COMMAND in a running box, once its policy has allowed it, and exits with\n"
		"its status. A refusal is 126.\n",
	.examples = "  postern exec job -- make test\n"
		    "  postern exec job --folder web --env CI=1 --timeout 600 -- npm test\n",
	.flags = OWN_FLAGS(
		{ "env", "NAME[=VALUE]", "Set a variable for it", 0 },
		{ "folder", "DIR", "Start there; a relative path is from the workspace", 0 },
		{ "timeout", "SECONDS", "Kill it after this long, and exit 125", 0 },
		{ "terminal", NULL, "Give it a terminal, as is the default on one", 't' },
		{ "no-terminal", NULL, "Give it pipes, even on a terminal", 0 }),
	.min_operands = 1,
	.max_operands = 1,
	.takes_job = true,
	.default_run = LATEST_RUNNING,
	.run = run,
};
