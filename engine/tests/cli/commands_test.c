/* Commands and the MCP server, with the test in place of the boxes and of Postern's other runs. */
#include "agent/agent.h"
#include "base/child.h"
#include "base/files.h"
#include "base/say.h"
#include "changes/saved.h"
#include "changes/snapshot.h"
#include "cli/closing_menu.h"
#include "cli/mcp/serve.h"
#include "cli/saved_flags.h"
#include "control/client.h"
#include "tests/support/trial/kit.h"
#include "wire/json.h"

#include <poll.h>
#include <signal.h>
#include <sys/mman.h>

#define RUNS "/s/postern/runs/"

static unsigned terminals;
static bool is_in_front = true;
static const char *child_says = "", *applies = "";
static int child_status;

STAND_IN(int, isatty, int fd)
{
	return terminals >> fd & 1;
}

STAND_IN(pid_t, tcgetpgrp, UNUSED int fd)
{
	return getpgrp() + !is_in_front;
}

STAND_IN(err_t, child_run, const struct child_plan *plan, UNUSED uint64_t deadline_ms, int *status)
{
	for (char *const *word = plan->argv + 1; *word; word++)
		note(word[1] ? "%s " : "%s; ", *word);
	if (plan->streams[0] < 0)
		CHECK(dprintf(plan->streams[1], "%s", child_says) >= 0 &&
		      dprintf(plan->streams[2], "remark"));
	if (plan->argv[3] && !strcmp(plan->argv[3], applies))
		CHECK(unlink(RUNS "r/work") == 0);
	*status = child_status;
	return child_status < 0 ? ERR_SYS : ERR_NONE;
}

/* A file of that name in a run's folder makes each of these true. */
STAND_IN(bool, changes_are_unapplied, int run)
{
	return tree_has(run, "work");
}

STAND_IN(bool, changes_is_box, int run)
{
	return tree_has(run, "box");
}

STAND_IN(bool, changes_hold_ignored_work, int run, struct buf *names)
{
	return !tree_read(run, "ignored", 99, names);
}

STAND_IN(void, changes_name_leftovers, int run, struct buf *out)
{
	(void)!tree_read(run, "leftovers", 99, out);
}

STAND_IN(err_t, workspace_path_of, UNUSED int run, UNUSED struct why *why, struct buf *out)
{
	buf_add_text(out, "/w");
	return ERR_NONE;
}

static void begin(const char *files)
{
	static char *variables[] = { "XDG_STATE_HOME=/s", "HOME=/h", NULL };

	environ = variables;
	lay_out(RUNS);
	CHECK(chdir(RUNS) == 0 && dup2(memfd_create("out", 0), STDOUT_FILENO) == STDOUT_FILENO);
	lay_out(files);
	overhear();
}

static const char *printed(void)
{
	const char *text = text_for("%s", text_of("/proc/self/fd/1"));

	CHECK(!ftruncate(STDOUT_FILENO, 0) && !lseek(STDOUT_FILENO, 0, SEEK_SET));
	return text;
}

/* "FLAG" or "FLAG=VALUE" with a dash before it, and operands. */
static struct arguments arguments_of(const char *words)
{
	static char text[1024], *operands[8], *job[] = { "/bin/codex", NULL };
	static struct given_flag flags[16];
	struct arguments arguments = { .flags = flags, .operands = operands, .job = job };

	(void)snprintf(text, sizeof text, "%s", words);
	for (char *rest = text, *word; (word = strsep(&rest, " ")) && *word;) {
		if (*word != '-') {
			operands[arguments.operand_count++] = word;
			continue;
		}

		const char *name = strsep(&word, "=") + 1;
		const struct policy_flag *flag;

		for (size_t i = 0; (flag = policy_flag_at(i)) && strcmp(flag->name, name) != 0;)
			i++;
		flags[arguments.flag_count++] = (struct given_flag){ name, word, flag };
	}
	return arguments;
}

extern const struct command command_prune, command_rm, command_diff;

static long run_failing(const char *call, const struct command *command, const char *words)
{
	const struct arguments arguments = arguments_of(words);

	return FAILING(call, EIO, command->run(&arguments));
}

#define RUN(command, words) run_failing(NULL, &command_##command, words)

static bool is_the_year_2001(struct call *call)
{
	return call_is(call, "time") && call_gives(call, 1000000000);
}

static void age(const char *path, time_t seconds)
{
	CHECK(!utimensat(AT_FDCWD, path, (struct timespec[]){ { 0 }, { 1000000000 - seconds, 0 } },
			 0));
}

TRIAL(commands, prune_and_rm_take_only_what_is_stopped_and_applied, .machine = true)
{
	static const char *const bad[] = { "", "1", "d", "1x", "1dd", "1000000001s" };
	static const char *const ages[][2] = { { "604800s", "604801s" },
					       { "10080M", "10081m" },
					       { "168h", "169h" },
					       { "7d", "8d" },
					       { "1w", "1000000000w" } };
	struct run_folder live;

	begin("a/events.jsonl");
	trial_stand_in = is_the_year_2001;
	for (size_t i = 0; i < COUNT_OF(bad); i++)
		CHECK(RUN(prune, text_for("-older-than=%s", bad[i])) == EXIT_USAGE && *overheard());
	age("a/events.jsonl", 604800);
	for (size_t i = 0; i < 2 * COUNT_OF(ages); i++) {
		CHECK(RUN(prune, text_for("-dry-run -older-than=%s", ages[i / 2][i % 2])) == 0);
		CHECK_TEXT(printed(),
			   i % 2 ? "would free 0 B\n" : "would remove a (0 B)\nwould free 0 B\n");
	}
	lay_out("b/work c/leftovers=caches ../kept/new ../kept/old/f=x .gone-x/f=x");
	CHECK(!run_folder_create("live", &cause, &live));
	age("a", 9);
	age("b", 8);
	age("c", 7);
	age("live", 6);
	age("../kept/old", 5);
	for (int dry = 1; dry >= 0 && getpagesize() == 4096; dry--) {
		const char *verb = dry ? "would remove" : "removed";

		const long code = RUN(prune, dry ? "-older-than=1s -dry-run" : "-older-than=1s");

		CHECK_TEXT(overheard(), "");
		CHECK(code == 0);

		const char *list = printed();

		CHECK_TEXT(list, text_for("%s a (0 B)\nkept b (0 B): it holds unapplied work\n%s c "
					  "(4.0 KiB), "
					  "and with it caches\n%s kept/old (4.0 KiB): files that "
					  "an apply or undo "
					  "replaced\n%s the remains of an interrupted removal (4.0 "
					  "KiB)\n%s 12.0 KiB\n",
					  verb, verb, verb, verb, dry ? "would free" : "freed"));
		CHECK_TEXT(names_in("."), dry ? ".gone-x a b c live" : "b live");
		CHECK_TEXT(names_in("../kept"), dry ? "new old" : "new");
	}
	lay_out("d/ ../kept/e");
	CHECK(run_failing("openat kept", &command_prune, "-dry-run") == EXIT_BROKEN &&
	      *overheard());
	CHECK(run_failing("rename", &command_prune, "") == EXIT_BROKEN && *overheard());
	lay_out("../kept/e");
	CHECK(run_failing("unlinkat kept/e", &command_prune, "") == EXIT_BROKEN && *overheard());
	lay_out("b/ignored=out c/leftovers=caches d/work d/ignored e/ f/leftovers=x f/work "
		".gone-x/");
	CHECK(RUN(rm, "b c") == EXIT_USAGE && !strcmp(names_in("."), "b d e f live"));

	const char *said = overheard();

	CHECK(strstr(said, "has not come back: out (") &&
	      strstr(said, "removed c, and with it caches"));
	CHECK(RUN(rm, "d") == EXIT_USAGE && !strstr(overheard(), "ignored"));
	CHECK(RUN(rm, "-force live") == EXIT_USAGE &&
	      run_failing("rename", &command_rm, "e none") == EXIT_BROKEN);
	CHECK(*overheard() && RUN(rm, "-force e f") == 0 && !*overheard() &&
	      !strcmp(names_in("."), "b d live"));
}

#define BLOB "1111111111111111111111111111111111111111"
#define PATCH                                       \
	"diff --git a/f b/f\nindex " BLOB ".." BLOB \
	" 100644\n--- a/f\n+++ b/f\n@@ -1 +1 @@\n-a\n+\033\n"

static const char *failing = "";

static err_t step(const char *name, struct why *why)
{
	note("%s ", name);
	return strcmp(name, failing) ? ERR_NONE : FAIL(why, ERR_SYS, "%s failed", name);
}

STAND_IN(err_t, saved_read_summary, int run, UNUSED struct changes *out)
{
	return tree_has(run, SAVED_SUMMARY) ? ERR_NONE : ERR_SYS;
}

STAND_IN(err_t, snapshot_open_saved, UNUSED int run, struct why *why, struct snapshot *out)
{
	CHECK(!mapping_open(open("/patch", O_RDONLY | O_CLOEXEC), &out->text));
	return step("open", why);
}

STAND_IN(err_t, snapshot_take, int run, struct why *why, UNUSED struct snapshot *out)
{
	CHECK(!tree_has(run, "ends") || !renameat(run, "ends", run, SAVED_SUMMARY));
	return step("take", why);
}

STAND_IN(err_t, changes_settle, const struct record_place *place, struct why *why,
	 UNUSED struct changes *out)
{
	(void)renameat(place->folder_fd, "ends", place->folder_fd, SAVED_SUMMARY);
	return step("settle", why);
}

STAND_IN(err_t, commits_list, UNUSED int run, UNUSED bool stopped, struct why *why,
	 struct strings *out)
{
	TRY(step("commits", why));
	return strings_add(out, "a\033");
}

STAND_IN(void, changes_say_ignored, UNUSED const struct changes *changes, UNUSED const char *name)
{
	note("ignored ");
}

STAND_IN(void, changes_say_omitted, UNUSED const struct changes *changes, UNUSED const char *name)
{
	note("omitted");
}

TRIAL(commands, a_pipe_gets_the_patch_and_a_person_a_safe_one, .machine = true, .keeps = true)
{
	static const struct {
		const char *words, *failing, *steps, *said;
		int code;
	} rows[] = {
		{ "none", "", "", "no run named", EXIT_USAGE },
		{ "plain", "", "", "is not a box", EXIT_USAGE },
		{ "r -color=x", "", "", "--color takes", EXIT_USAGE },
		{ "r", "open", "open ", "open failed", EXIT_BROKEN },
		{ "crashed", "", "settle open omitted", "apply` refuses it" },
		{ "crashed", "settle", "settle ", "settle failed", EXIT_BROKEN },
		{ "sealed", "settle", "settle open omitted", "settle failed" },
		{ "live", "", "take omitted", "live is still running" },
		{ "live", "take", "take ", "take failed", EXIT_BROKEN },
		{ "ending", "take", "take open omitted", "" },
		{ "r -stat", "commits", "open commits ignored omitted", "commits failed" },
		{ "r /x", "", "open ", "/x", EXIT_USAGE },
		{ "r -stat /w/g", "", "open omitted", "r has no change at g" },
	};
	static char *const variables[] = { "NO_COLOR=", "TERM=vt", "NO_COLOR=1", "TERM=dumb" };
	struct run_folder live;

	begin("plain/ r/box r/" SAVED_SUMMARY
	      " crashed/box crashed/incomplete sealed/box sealed/ends");
	CHECK(!run_folder_create("live", &cause, &live) &&
	      !run_folder_create("ending", &cause, &live));
	lay_out("live/box ending/box ending/ends /w/");
	CHECK(put_text("/patch", PATCH));
	for (trial_row = 0; trial_row < COUNT_OF(rows); trial_row++) {
		failing = rows[trial_row].failing;

		const long code = RUN(diff, rows[trial_row].words);
		const char *said = overheard();

		CHECK_PART(said, rows[trial_row].said);
		CHECK_NOTED(rows[trial_row].steps);
		CHECK(code == rows[trial_row].code);
		CHECK(!*said == !*rows[trial_row].said);
	}
	CHECK(*printed() && !RUN(diff, "r") && !strcmp(printed(), PATCH));
	CHECK(!RUN(diff, "r /w/f") && !strcmp(printed(), PATCH) && !*overheard());
	CHECK(!RUN(diff, "r -stat") && strstr(printed(), "\na\\x1b\n"));
	CHECK(!RUN(diff, "r -color=always") && strstr(printed(), "\033["));
	terminals = 1 << STDOUT_FILENO;
	CHECK(!RUN(diff, "r -color=never") && !strchr(printed(), '\033'));
	for (size_t i = 0; i < COUNT_OF(variables); i++) {
		environ[1] = variables[i];
		CHECK(!RUN(diff, "r") && !strchr(printed(), '\033') == (i >= 2));
	}
	CHECK(run_failing("write", &command_diff, "r") == EXIT_BROKEN);

	const struct arguments arguments = arguments_of("r");

	CHECK(!FAILING("write", EPIPE, command_diff.run(&arguments)));
}

static const char *typed;

static bool types(struct call *call)
{
	static bool is_flushed;

	if (call_is(call, "tcflush"))
		return (is_flushed = true) && call_gives(call, 0);
	if (!call_is(call, "read"))
		return false;

	const size_t len = strcspn(typed, ";");

	CHECK(is_flushed);
	is_flushed = false;
	memcpy(call_pointer(call, 1), typed, len);
	typed += len + (typed[len] != '\0');
	return call_gives(call, (long)len);
}

TRIAL(commands, each_answer_to_the_menu_runs_its_command, .machine = true)
{
	static const struct {
		const char *typed, *ran, *said;
		int status;
	} rows[] = {
		{ "", "", "kept as r" },
		{ "\n;x;K\n;v", "", "type a letter" },
		{ "v \tp\r\n;View;keep;v", "diff r p; diff r; ", "kept as r" },
		{ "a p;a all;v", "apply r p; apply r all; ", "" },
		{ "a all;k", "apply r all; ", "kept as r", 1 },
		{ "b;v", "apply r --branch agent/r; ", "" },
		{ "b x -y", "apply r --branch x -y; ", "" },
		{ "b -y", "apply r --branch agent/r -y; ", "cannot run", -1 },
		{ "d;n;d;y;v", "rm r --force; ", "" },
		{ "d", "", "kept as r" },
		{ "v 1 2 3 4 5 6 7 8 9 a b c d e f g", "diff r 1 2 3 4 5 6 7 8 9 a b c d e f; ",
		  "kept as r" },
	};

	begin("r/work applied/");
	trial_stand_in = types;
	applies = "all";
	for (int row = 0; row < 5; row++) {
		terminals = row < 2 ? 2U << row : 6;
		is_in_front = row != 2;
		(void)WATCHED((closing_menu(row < 3 ? "r" : row == 3 ? "applied" : "none"), 0));
		CHECK(!*noted() && !*overheard());
	}
	for (trial_row = 0; trial_row < COUNT_OF(rows); trial_row++) {
		lay_out("r/work");
		typed = rows[trial_row].typed;
		child_status = rows[trial_row].status;
		(void)WATCHED((closing_menu("r"), 0));
		CHECK_NOTED(text_for("diff r --stat; %s", rows[trial_row].ran));

		const char *said = overheard();

		CHECK(*rows[trial_row].said ? !!strstr(said, rows[trial_row].said)
					    : !strstr(said, "kept"));
		CHECK(!strstr(said, "type a letter") == (trial_row != 1));
	}
}

static const char *saved;

STAND_IN(err_t, agent_recall, const char *name, UNUSED struct why *why, struct strings *out)
{
	note("%s: ", name);
	for (struct cursor rest = cursor_of_text(saved); rest.left > 0;)
		TRY(strings_add_cursor(out, cursor_field(&rest, ' ')));
	return ERR_NONE;
}

STAND_IN(err_t, latest_run, UNUSED enum default_run kind, UNUSED struct why *why, char *out)
{
	memcpy(out, "last", 5);
	return ERR_NONE;
}

TRIAL(commands, flags_that_last_are_given_again_unless_replaced, .machine = true, .keeps = true)
{
	static const struct {
		bool for_box;
		const char *saved, *given, *result, *said;
	} rows[] = {
		{ false, " codex allow=a", "-json", "json ", "" },
		{ false, " codex allow=a allow=b no-config root", "-resume -allow=b -json",
		  "last: allow=a no-config root resume=last allow=b json ", "" },
		{ false, " codex secret=A=x@h secret=B@h secret=C@h secret=D",
		  "-resume=r -secret=A@i -secret=B=y -secret=CC -secret=D",
		  "r: secret=C@h resume=r secret=A@i secret=B=y secret=CC secret=D ", "" },
		{ false, " codex proxy via=a allow=a", "-resume=r -wireguard=/f",
		  "r: allow=a resume=r wireguard=/f ", "" },
		{ false, " codex via=a", "-resume=r -allow=a", "r: via=a resume=r allow=a ", "" },
		{ false, " claude", "-resume=r", "r: resume=r ", "that box ran claude, so" },
		{ false, " claude allow=a", "-resume=r", "r: resume=r ",
		  "that box ran claude, so" },
		{ false, "", "-resume=r", "r: resume=r ", "" },
		{ false, " codex proxy", "-resume=r", "r: that box's --proxy had a login", "" },
		{ false, " codex out=x", "-resume=r", "r: that box had --out,", "" },
		{ false, " codex allow", "-resume=r", "r: that box had --allow,", "" },
		{ false, " codex policy", "-resume=r", "r: that box had --policy,", "" },
		{ true, " codex proxy=p", "-resume=r", "r: proxy=p resume=r ",
		  "codex goes on with the flags of r" },
		{ true, "codex codex", "-resume=r -json", "r: resume=r json as codex", "" },
		{ true, " codex root", "-resume=r -allow=a", "resume=r allow=a ", "" },
		{ true, " codex root", "-json", "json ", "" },
		{ true, " claude root", "-resume=r", "r: resume=r ", "" },
		{ true, "codex", "-resume=r", "r: resume=r ", "" },
	};
	static struct agent asked, found;

	begin("/w/");
	CHECK(!chdir("/w") && !profile_find("codex", &cause, &asked.profile));

	const struct arguments given = arguments_of(
		"-policy=p -signer=/s -no-config -no-deny-exit -json -workspace=w -read=~/r "
		"-read=r -allow=a@b "
		"-proxy=u@h -proxy=h -secret=A=file:f -secret=B=json:j -secret=C=env:e -secret=D");

	CHECK(!flags_save(&given, &asked, &cause));
	CHECK_TEXT(joined(&asked.saved_words),
		   "codex codex policy=/w/p signer=/s no-config no-deny-exit read=~/r read=/w/r "
		   "allow=a@b "
		   "proxy proxy=h secret=A=file:/w/f secret=B=json:/w/j secret=C=env:e secret=D");
	CHECK(FAILING("malloc", ENOMEM, flags_save(&given, &asked, &cause)) == ERR_MEMORY);
	for (trial_row = 0; trial_row < COUNT_OF(rows); trial_row++) {
		AUTO_RECALLED struct recalled recalled = { arguments_of(rows[trial_row].given) };
		const struct arguments *now = &recalled.arguments;

		saved = rows[trial_row].saved;
		recalled.arguments.agent = rows[trial_row].for_box ? NULL : &asked;
		if (rows[trial_row].for_box ? flags_recall_for_box(&recalled, &found, &cause)
					    : flags_recall(&recalled, &cause)) {
			note("%s", cause.text);
			CHECK(!strstr(rows[trial_row].result, "resume"));
			CHECK_PART(noted(), rows[trial_row].result);
			continue;
		}
		for (size_t i = 0; i < now->flag_count; i++)
			note("%s%s%s ", now->flags[i].name, now->flags[i].value ? "=" : "",
			     now->flags[i].value ?: "");
		if (now->agent == &found && found.is_asked_for)
			note("as %s", found.profile.name);
		CHECK_NOTED(rows[trial_row].result);

		const char *said = overheard();

		CHECK(strstr(said, rows[trial_row].said) && !*said == !*rows[trial_row].said);
	}
}

static struct buf box_says;
static struct mcp_launch launch;

STAND_IN(err_t, control_call, const struct control_request *request, struct why *why,
	 UNUSED unsigned *status, struct buf *reply)
{
	note("%s %s %s %.*s; ", request->run, request->method, request->target,
	     CURSOR_ARGS(request->body));
	buf_add_cursor(reply, buf_view(&box_says));
	return *failing ? FAIL(why, ERR_CLOSED, "gone") : ERR_NONE;
}

STAND_IN(err_t, control_stream, const struct control_request *request, UNUSED struct why *why,
	 UNUSED unsigned *status, struct channel *out)
{
	struct channel box;

	note("%.*s", CURSOR_ARGS(request->body));
	channels_join(out, &box);
	channel_put(&box, FRAME_STDERR, cursor_of_text("<"));
	channel_say(&box, FRAME_STDOUT, buf_text(&box_says), box_says.len);
	if (*child_says)
		channel_say(&box, FRAME_EXIT, child_says, strlen(child_says));
	channel_fini(&box);
	return ERR_NONE;
}

#define CALL(id, tool, arguments)                                                                \
	"{\"jsonrpc\":\"2.0\",\"id\":" id                                                        \
	",\"method\":\"tools/call\",\"params\":{\"name\":\"" tool "\",\"arguments\":{" arguments \
	"}}}\n"

void __real_mcp_tools_call(const struct mcp_launch *launch, const struct mcp_request *request,
			   const char *box, struct buf *answer);

/* Its texts and whether it failed. Each run of more than three x's is given as its length. */
static const char *result_of(const char *tool, const char *arguments)
{
	AUTO_MCP_REQUEST struct mcp_request request = { 0 };
	AUTO_BUF struct buf answer = { 0 };
	const cJSON *content;

	mcp_read(cursor_of_text(text_for(CALL("1", "%s", "%s"), tool, arguments)), &answer,
		 &request);
	CHECK(request.action == MCP_CALL);
	(void)WATCHED((__real_mcp_tools_call(&launch, &request, "b", &answer), 0));

	AUTO_JSON cJSON *json = cJSON_Parse(buf_text(&answer));
	const cJSON *result = cJSON_GetObjectItem(json, "result");

	cJSON_ArrayForEach(content, cJSON_GetObjectItem(result, "content")) {
		note("|");
		for (const char *at = cJSON_GetObjectItem(content, "text")->valuestring; *at;) {
			const size_t run = strspn(at, "x");

			if (run > 3)
				note("%zux", run);
			else
				note("%c", *at);
			at += run > 3 ? run : 1;
		}
	}
	note(cJSON_IsTrue(cJSON_GetObjectItem(result, "isError")) ? "|failed" : "");
	return noted();
}

static void box_will_say(size_t count, const char *end, size_t end_len)
{
	buf_fini(&box_says);
	memset(buf_reserve(&box_says, count + 1), 'x', count);
	buf_commit(&box_says, count);
	buf_add(&box_says, end, end_len);
}

#define BOX "\"box\":\"b\""
#define FILE_P BOX ",\"path\":\"p\""
#define GET "b GET /v1/files?path=%70 ; |"
#define ARGV BOX ",\"argv\":[\"a\"]"
#define EXEC "{\"argv\":[\"a\"],\"timeout_seconds\":600,\"input\":\"\"}|<"

TRIAL(commands, each_mcp_tool_gives_so_much_and_says_what_is_left, .machine = true)
{
	begin("b/ /policy=a");
	launch.flags = (struct strings){ (char *[]){ "--root" }, 1, 1 };
	launch.policy_files = (struct strings){ (char *[]){ "/policy" }, 1, 1 };
	CHECK_PART(result_of("start_box", ""), "|/policy has changed since");
	CHECK(put_text("/policy", "") &&
	      !strcmp(result_of("start_box", ""), "start --name=b --root; |b|remark"));
	CHECK(!unlink("/policy") &&
	      strstr(result_of("start_box", ""), "|/policy has changed since"));
	child_says = "patch";
	CHECK_TEXT(result_of("diff", BOX), "diff b; |patch|remark");
	CHECK_TEXT(result_of("diff", BOX ",\"stat\":true,\"paths\":[\"/a\",\"c\"],\"offset\":4"),
		   "diff b --stat -- /a /w/c; |h|remark");
	child_status = 1;
	CHECK_TEXT(result_of("diff", BOX), "diff b; |`postern diff` failed|remark|failed");
	child_status = -1;
	CHECK_PART(result_of("diff", BOX), "|cannot run ");
	box_will_say(65536, "", 0);
	CHECK_TEXT(result_of("read_file", FILE_P), GET "65536x");
	CHECK_TEXT(result_of("read_file", FILE_P ",\"offset\":65537"), GET);
	for (size_t back = 0; back < 4; back++) {
		box_will_say(65536 - back, "\xf0\x9f\x98\x80", 4);
		CHECK_TEXT(result_of("read_file", FILE_P),
			   text_for("%s%zux|Cut at byte %zu of %zu; call again with that offset.",
				    GET, 65536 - back, 65536 - back, 65540 - back));
	}
	for (int i = 0; i < 2; i++) {
		box_will_say(1, i ? "\xff" : "", 1);
		CHECK_PART(result_of("read_file", FILE_P), GET "the file is not UTF-8");
	}
	CHECK_TEXT(result_of("write_file", FILE_P ",\"content\":\"ab\""),
		   "b PUT /v1/files?path=%70 ab; |wrote 2 bytes");
	child_says = "{\"code\":0}";
	box_will_say(32766, ">", 1);
	CHECK_TEXT(result_of("run_command", ARGV), EXEC "32766x>|exit code 0");
	child_says = "{\"code\":2,\"error\":\"e\"}";
	box_will_say(32767, ">", 1);
	CHECK_TEXT(result_of("run_command", ARGV),
		   EXEC "16383x\n[1 bytes left out]\n16383x>|exit code 2: e|failed");
	child_says = "{}";
	box_will_say(0, "", 0);
	CHECK_TEXT(result_of("run_command",
			     ARGV ",\"folder\":\"f\",\"input\":\"i\",\"timeout_seconds\":5"),
		   "{\"argv\":[\"a\"],\"timeout_seconds\":5,\"input\":\"i\",\"folder\":\"f\"}|<|"
		   "exit code -1|failed");
	child_says = "";
	CHECK_TEXT(result_of("run_command", ARGV),
		   EXEC "|the box stopped before the command had ended|failed");
	buf_add_text(&box_says, "{\"lines\":[\"a\",\"b\",1]}");
	CHECK_TEXT(result_of("stop_box", BOX), "b POST /v1/stop ; |a\nb\n");
	failing = "all";
	CHECK_TEXT(result_of("stop_box", BOX), "b POST /v1/stop ; |gone|failed");
}

STAND_IN(void, mcp_tools_call, UNUSED const struct mcp_launch *given,
	 const struct mcp_request *request, const char *box, struct buf *answer)
{
	sigset_t mask;

	CHECK(!sigprocmask(SIG_BLOCK, NULL, &mask) && !sigismember(&mask, SIGTERM));
	/* A worker that is to be killed fails the test if it is not. */
	if (request->tool == MCP_RUN || request->tool == MCP_READ)
		CHECK(poll(NULL, 0, 5000) < 0);
	if (request->tool == MCP_WRITE)
		CHECK(put_text("/written", "whole"));
	answer->failed = request->tool == MCP_DIFF;
	buf_addf(answer, "(%s %s)", request->id, box + strlen("mcp-9a9a9a9a"));
}

STAND_IN(err_t, mcp_tools_stop, const char *box, UNUSED struct why *why, struct buf *summary)
{
	buf_addf(summary, "stopped %s\n", box);
	return *failing ? ERR_CLOSED : ERR_NONE;
}

static int ending_signal;

static bool serves(struct call *call)
{
	if (call_is(call, "getrandom"))
		return memset(call_pointer(call, 0), 0x9a, 8) && call_gives(call, 8);
	if (!call_is(call, "poll") || (int)call->arguments[2] != -1)
		return false;
	if (ending_signal && lseek(STDIN_FILENO, 0, SEEK_CUR) > 0)
		CHECK(kill(getpid(), ending_signal) == 0);
	CHECK(call_gives(
		call, poll(call_pointer(call, 0), (nfds_t)call->arguments[1], TRIAL_PATIENCE_MS)));
	CHECK(call->result > 0);
	return true;
}

/* A line of that many spaces comes first. */
static const char *served(size_t spaces, const char *lines)
{
	const int input = memfd_create("input", 0);
	sigset_t none;

	CHECK(dprintf(input, "%*s%s", (int)spaces, "", lines) > 0 && !lseek(input, 0, SEEK_SET));
	CHECK(dup2(input, STDIN_FILENO) == STDIN_FILENO && !sigemptyset(&none));
	CHECK(!sigprocmask(SIG_SETMASK, &none, NULL) && !WATCHED(mcp_serve(&launch, &cause)));
	CHECK(wait(NULL) < 0 &&
	      (!ending_signal || sigwaitinfo((sigfillset(&none), &none), NULL) == ending_signal));
	return printed();
}

static size_t count_of(const char *text, const char *part)
{
	size_t count = 0;

	for (; (text = strstr(text, part)); text++)
		count++;
	return count;
}

#define START CALL("1", "start_box", "")
#define OWN "\"box\":\"mcp-9a9a9a9a9a9a\""
#define CANCEL(id)                                         \
	"{\"jsonrpc\":\"2.0\",\"method\":\"notifications/" \
	"cancelled\",\"params\":{\"requestId\":" id "}}\n"
#define PING "{\"jsonrpc\":\"2.0\",\"id\":1,\"method\":\"ping\"}"

TRIAL(commands, the_mcp_server_keeps_to_its_own_boxes_and_limits, .machine = true)
{
	static const int endings[] = { SIGTERM, SIGINT, SIGHUP, SIGPIPE };
	const char *answers;

	begin("");
	trial_stand_in = serves;
	CHECK_PART(served(0, CALL("1", "stop_box", OWN)), "this server started no such box");
	CHECK_TEXT(served(0, START CALL("2", "run_command", OWN ",\"argv\":[\"a\"]") CALL(
				     "3", "read_file", OWN ",\"path\":\"p\"")
				     CALL("4", "write_file", OWN ",\"path\":\"p\",\"content\":\"\"")
					     CANCEL("2") CANCEL("3") CANCEL("4")),
		   "(1 9a9a)");
	CHECK(!strcmp(text_of("/written"), "whole") &&
	      !strcmp(overheard(), "postern: stopped mcp-9a9a9a9a9a9a\n"));
	failing = "stops";
	CHECK_PART(served(0, START CALL("2", "diff", OWN)), "the call's process died");
	answers = served(
		0, text_for("%s%s", run_of(START, 17), run_of(CALL("2", "stop_box", OWN), 17)));
	CHECK(count_of(answers, "(1 ") == 16 &&
	      count_of(answers, "1024 boxes, and 16 at once") == 1);
	CHECK(count_of(answers, "(2 ") == 16 && count_of(answers, "at most 32 calls") == 1);
	answers = served(MCP_MAX_LINE_BYTES - strlen(PING), PING "\n" PING);
	CHECK(count_of(answers, "\"result\"") == 2 && !*overheard());
	answers = served(MCP_MAX_LINE_BYTES + 100000, PING "\n" PING);
	CHECK(count_of(answers, "\"result\"") == 1 && count_of(answers, "\"error\"") == 1);
	for (size_t i = 0; i < COUNT_OF(endings); i++) {
		ending_signal = endings[i];
		CHECK_TEXT(served(0, START CALL("2", "run_command", OWN ",\"argv\":[\"a\"]")), "");
	}
	ending_signal = 0;
	for (int i = 0; i < 4; i++) {
		CHECK(!lseek(STDIN_FILENO, 0, SEEK_SET));
		CHECK(FAILING(((const char *[]){ "sigprocmask", "signalfd", "poll", "malloc" }[i]),
			      EIO, mcp_serve(&launch, &cause)));
	}
}
