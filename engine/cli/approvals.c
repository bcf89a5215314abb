#include "base/clock.h"
#include "base/fd.h"
#include "base/say.h"
#include "base/text.h"
#include "cli/answer.h"
#include "control/client.h"
#include "job/state.h"
#include "record/describe.h"
#include "wire/json.h"

#include <poll.h>
#include <stdio.h>
#include <termios.h>
#include <unistd.h>

enum { WATCH_EVERY_MS = 500, ID_SIZE = RUN_NAME_SIZE + 24 };

static double number_of(const cJSON *object, const char *key)
{
	return cJSON_GetNumberValue(json_member(object, key));
}

/* Moves the items of one job's list into `all`. A job that is not running has none. */
static err_t gather_from(const char *run, const char *list, struct why *why, cJSON *all)
{
	AUTO_BUF struct buf reply = { 0 };
	unsigned status;
	char target[32];

	(void)snprintf(target, sizeof target, "/v1/%s", list);

	const err_t err = control_call(&(struct control_request){ run, "GET", target, { 0 } }, why,
				       &status, &reply);
	AUTO_JSON cJSON *answer = json_or_null(buf_view(&reply));
	cJSON *items = cJSON_GetObjectItemCaseSensitive(answer, list);

	for (cJSON *item; (item = cJSON_DetachItemFromArray(items, 0));)
		(void)cJSON_AddItemToArray(all, item);
	return err == ERR_CLOSED || err == ERR_REFUSED ? ERR_NONE : err;
}

static err_t gather(const char *list, struct why *why, cJSON **out)
{
	AUTO_STRINGS struct strings runs = { 0 };

	*out = cJSON_CreateArray();
	if (!*out)
		return FAIL_MEMORY(why);
	TRY(state_list_runs(why, &runs));
	for (size_t i = 0; i < runs.count; i++)
		TRY(gather_from(runs.items[i], list, why, *out));
	return ERR_NONE;
}

static void print_safely(struct buf *text, const char *end)
{
	AUTO_BUF struct buf safe = { 0 };

	text_add_safe(&safe, buf_view(text));
	(void)printf("%s%s", buf_text(&safe), end);
	(void)fflush(stdout);
}

static void print_approval(const cJSON *approval, bool as_json, const char *end)
{
	AUTO_FREE char *json = as_json ? cJSON_PrintUnformatted(approval) : NULL;
	const char *host = json_text(approval, "host", "");
	AUTO_BUF struct buf line = { 0 };

	if (json)
		buf_add_text(&line, json);
	else
		buf_addf(&line,
			 strchr(host, ':') ? "%s  [%s]:%.0f  %.0f waiting, %.0f s left"
					   : "%s  %s:%.0f  %.0f waiting, %.0f s left",
			 json_text(approval, "id", ""), host, number_of(approval, "port"),
			 number_of(approval, "connections"), number_of(approval, "seconds_left"));
	print_safely(&line, end);
}

struct watch {
	struct strings shown;   /* the denials of the last round */
	char prompted[ID_SIZE]; /* the approval that the next line answers, or empty */
};

static void end_prompt(struct watch *watch)
{
	if (*watch->prompted)
		(void)putchar('\n');
	*watch->prompted = '\0';
}

static err_t show_new_denials(struct watch *watch, struct why *why)
{
	AUTO_STRINGS struct strings before = watch->shown;
	AUTO_JSON cJSON *denials = NULL;
	const cJSON *denial;

	watch->shown = (struct strings){ 0 };
	TRY(gather("denials", why, &denials));
	cJSON_ArrayForEach(denial, denials) {
		AUTO_FREE char *event = cJSON_PrintUnformatted(denial);
		AUTO_BUF struct buf line = { 0 };

		if (!event || strings_add(&watch->shown, event) != ERR_NONE)
			return FAIL_MEMORY(why);
		buf_addf(&line, "%s: ", json_text(denial, "run", ""));
		if (strings_has(&before, event) || record_describe(cursor_of_text(event), &line))
			continue;
		(void)fputs(*watch->prompted ? "\n" : "", stdout);
		print_safely(&line, "\n");
	}
	return ERR_NONE;
}

/* A question stays until it is answered or gone, so that a job cannot swap it under a keystroke. */
static err_t prompt(struct watch *watch, struct why *why)
{
	AUTO_JSON cJSON *approvals = NULL;
	const cJSON *approval;

	TRY(gather("approvals", why, &approvals));
	cJSON_ArrayForEach(approval, approvals)
		if (strcmp(json_text(approval, "id", ""), watch->prompted) == 0)
			return ERR_NONE;
	end_prompt(watch);
	if (!approvals->child)
		return ERR_NONE;
	(void)tcflush(STDIN_FILENO, TCIFLUSH);
	(void)snprintf(watch->prompted, ID_SIZE, "%s", json_text(approvals->child, "id", ""));
	print_approval(approvals->child, false, "\n  Allow it? [y]es, [a]lways, [n]o, ne[v]er: ");
	return ERR_NONE;
}

/* ERR_CLOSED at the end of the input. */
static err_t read_answer(struct watch *watch)
{
	char typed[64];
	const ssize_t n = read(STDIN_FILENO, typed, sizeof typed);

	if (n <= 0)
		return ERR_CLOSED;

	const struct cursor word = cursor_trim(cursor_of(typed, (size_t)n));
	const bool always = cursor_is_folded(word, "a") || cursor_is_folded(word, "always");
	const bool never = cursor_is_folded(word, "v") || cursor_is_folded(word, "never");
	const bool yes = always || cursor_is_folded(word, "y") || cursor_is_folded(word, "yes");
	const bool no = never || cursor_is_folded(word, "n") || cursor_is_folded(word, "no");

	if (*watch->prompted && (yes || no))
		(void)answer_send(watch->prompted, yes ? "approve" : "reject", always || never);
	*watch->prompted = '\0';
	return ERR_NONE;
}

static err_t watch_on(struct watch *watch, struct why *why)
{
	say("watching all running jobs; Ctrl-D ends it");
	for (;;) {
		TRY(show_new_denials(watch, why));
		TRY(prompt(watch, why));
		if (fd_wait(STDIN_FILENO, POLLIN, clock_ms() + WATCH_EVERY_MS) == ERR_NONE &&
		    read_answer(watch) != ERR_NONE) {
			end_prompt(watch);
			return ERR_NONE;
		}
	}
}

static err_t list(bool as_json, struct why *why)
{
	AUTO_JSON cJSON *approvals = NULL;
	const cJSON *approval;

	TRY(gather("approvals", why, &approvals));
	cJSON_ArrayForEach(approval, approvals)
		print_approval(approval, as_json, "\n");
	if (!approvals->child && !as_json)
		say("no connection is waiting");
	return ferror(stdout) ? FAIL_SYS(why, "cannot print the list") : ERR_NONE;
}

static int run(const struct arguments *arguments)
{
	const bool as_json = arguments_has(arguments, "json");
	const bool watches = arguments_has(arguments, "watch");
	struct watch watch = { 0 };
	struct why why;

	if (watches && (as_json || !isatty(STDIN_FILENO))) {
		say("--watch asks a person at a terminal; a script can poll `postern approvals "
		    "--json`");
		return EXIT_USAGE;
	}

	const err_t err = watches ? watch_on(&watch, &why) : list(as_json, &why);

	strings_fini(&watch.shown);
	return err == ERR_NONE ? 0 : say_why(&why, EXIT_BROKEN);
}

const struct command command_approvals = {
	.usage = "[--json | --watch]",
	.description = "Lists the connections that wait for an answer, in all jobs that run with "
		       "--default ask.\n",
	.examples = "  postern guard --default ask -- npm install\n"
		    "  postern approvals --watch     # in a second terminal\n",
	.flags = OWN_FLAGS({ "json", NULL, "Print one JSON object a line", 0 },
			   { "watch", NULL, "Ask about each as it comes, and show denials", 0 }),
	.run = run,
};
