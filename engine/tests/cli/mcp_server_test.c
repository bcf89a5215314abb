/* The MCP server and its tools, with the test in place of the boxes. */
#include "cli/mcp/serve.h"
#include "control/client.h"
#include "tests/cli/rig.h"
#include "wire/json.h"

#include <poll.h>
#include <signal.h>
#include <sys/mman.h>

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
