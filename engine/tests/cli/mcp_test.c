#include "cli/mcp/message.h"
#include "tests/support/exact.h"

#define REQUEST(id, rest) "{\"jsonrpc\":\"2.0\",\"id\":" id ",\"method\":" rest "}"
#define CALL(tool, arguments) \
	REQUEST("1",          \
		"\"tools/call\",\"params\":{\"name\":\"" tool "\",\"arguments\":" arguments "}")
#define RUN(more) CALL("run_command", "{\"box\":\"b\",\"argv\":[\"a\"]" more "}")

/* Every answer is one line of JSON. */
static cJSON *parsed(const struct buf *answer)
{
	cJSON *json = json_or_null(buf_view(answer));

	expect_true(json && strcspn(buf_text(answer), "\n") + 1 == answer->len, buf_text(answer));
	return json;
}

Test(mcp, each_line_gets_its_answer)
{
	static const char *const rows[][2] = {
		{ REQUEST("\"a\\n\"", "\"ping\""), "\"id\":\"a\\n\",\"result\":{}" },
		{ REQUEST("9007199254740991", "\"ping\"") "\r", "\"id\":9007199254740991," },
		{ REQUEST("9007199254740993", "\"ping\""), "null,\"error\":{\"code\":-32600" },
		{ REQUEST("-9007199254740991", "\"ping\""), "\"id\":-9007199254740991," },
		{ REQUEST("-9007199254740992", "\"ping\""), "-32600" },
		{ "{\"jsonrpc\":\"1.0\",\"id\":1,\"method\":\"ping\"}", "-32600" },
		{ REQUEST("1", "\"tools/call\""), "there is no such tool" },
		{ REQUEST("1", "\"initialize\""), "2025-11-25" },
		{ CALL("diff", "{\"box\":1}"), "box must be a string" },
		{ CALL("diff", "{\"box\":\"b\",\"paths\":{\"a\":\"b\"}}"), "paths must be" },
		{ CALL("diff", "{\"box\":\"b\",\"offset\":4294967296}"), "from 0 to" },
		{ REQUEST("1.5", "\"ping\""), "-32600" },
		{ REQUEST("null", "\"ping\""), "-32600" },
		{ REQUEST("1", "2"), "1,\"error\":{\"code\":-32600" },
		{ REQUEST("1", "\"other\""), "-32601" },
		{ REQUEST("1", "\"ping\"") "x", "-32700" },
		{ REQUEST("1", "\"\xff\""), "-32700" },
		{ "[" REQUEST("1", "\"ping\"") "]", "-32600" },
		{ "{\"id\":1,\"method\":\"ping\"}", "-32600" },
		{ REQUEST("1", "\"initialize\",\"params\":{\"protocolVersion\":\"2024-11-05\"}"),
		  "2024-11-05" },
		{ REQUEST("1", "\"initialize\",\"params\":{\"protocolVersion\":\"1\"}"),
		  "2025-11-25" },
		{ REQUEST("1", "\"server/discover\""), "\"supportedVersions\":[\"2026-07-28\"]" },
		{ REQUEST("1", "\"tools/list\",\"params\":{\"_meta\":{\"io.modelcontextprotocol/"
			       "protocolVersion\":\"2099\"}}"),
		  "-32022" },
		{ CALL("apply", "{}"), "-32602" },
		{ CALL("start_box", "{\"allow\":\"a.test\"}"), "takes no" },
		{ CALL("start_box", "[]"), "must be an object" },
		{ CALL("stop_box", "{}"), "needs box" },
		{ CALL("run_command", "{\"box\":\"b\",\"argv\":[]}"), "argv must be" },
		{ CALL("run_command", "{\"box\":\"b\",\"argv\":[\"a\",1]}"), "argv must be" },
		{ CALL("diff", "{\"box\":\"b\",\"stat\":1}"), "stat must be" },
		{ RUN(",\"box\":\"c\""), "twice" },
		{ RUN(",\"timeout_seconds\":0"), "from 1 to" },
		{ RUN(",\"timeout_seconds\":1.5"), "from 1 to" },
		{ RUN(",\"timeout_seconds\":86401"), "from 1 to" },
		{ RUN(",\"input\":\"a\\u0000b\""), "-32602" },
		{ RUN(",\"input\":\"a\\u00zzb\""), "\"error\"" },
	};

	for (size_t i = 0; i < COUNT_OF(rows); i++) {
		AUTO_MCP_REQUEST struct mcp_request request = { 0 };
		AUTO_BUF struct buf answer = { 0 };

		mcp_read(cursor_of_text(rows[i][0]), &answer, &request);
		cr_expect_eq(request.action, MCP_DONE, "row %zu", i);
		cr_expect(strstr(buf_text(&answer), rows[i][1]), "row %zu: %s", i,
			  buf_text(&answer));
		cJSON_Delete(parsed(&answer));
	}
}

Test(mcp, the_list_of_tools_says_what_each_takes)
{
	AUTO_MCP_REQUEST struct mcp_request request = { 0 };
	AUTO_BUF struct buf answer = { 0 }, seen = { 0 };
	const cJSON *tool, *item;

	mcp_read(BYTES(REQUEST("1",
			       "\"tools/list\",\"params\":{\"_meta\":{\"io.modelcontextprotocol/"
			       "protocolVersion\":\"2026-07-28\"}}")),
		 &answer, &request);

	AUTO_JSON cJSON *json = parsed(&answer);

	cJSON_ArrayForEach(tool, json_member(json_member(json, "result"), "tools")) {
		const cJSON *schema = json_member(tool, "inputSchema");

		CHECK(json_text(tool, "description", NULL));
		buf_addf(&seen, "%s%s:", json_text(tool, "name", ""),
			 cJSON_IsTrue(json_member(json_member(tool, "annotations"), "readOnlyHint"))
				 ? " reads"
				 : "");
		cJSON_ArrayForEach(item, json_member(schema, "properties")) {
			CHECK(json_text(item, "description", NULL));
			buf_addf(&seen, " %s", item->string);
			if (json_member(item, "minimum"))
				buf_addf(&seen, "=%.0f-%.0f",
					 json_member(item, "minimum")->valuedouble,
					 cJSON_GetNumberValue(json_member(item, "maximum")));
		}
		cJSON_ArrayForEach(item, json_member(schema, "required"))
			buf_addf(&seen, " !%s", item->valuestring);
		buf_add_u8(&seen, '\n');
	}
	expect_text("the tools", buf_text(&seen),
		    "start_box:\n"
		    "run_command: box argv folder input timeout_seconds=1-86400 !box !argv\n"
		    "read_file reads: box path offset=0-4294967295 !box !path\n"
		    "write_file: box path content !box !path !content\n"
		    "diff reads: box stat paths offset=0-4294967295 !box\n"
		    "stop_box: box !box\n");
}

Test(mcp, a_call_gives_its_arguments_and_its_result_holds_any_bytes)
{
	AUTO_MCP_REQUEST struct mcp_request request = { 0 };
	AUTO_BUF struct buf answer = { 0 };

	mcp_read(BYTES(CALL("diff", "{\"box\":\"b\",\"stat\":true,\"offset\":0}")), &answer,
		 &request);
	CHECK(request.action == MCP_CALL && request.tool == MCP_DIFF);
	CHECK(mcp_number(&request, "stat", 7) == 1 && mcp_number(&request, "offset", 7) == 0 &&
	      mcp_number(&request, "other", 7) == 7 && !strcmp(mcp_text(&request, "box", ""), "b"));
	mcp_add_result(&answer, request.id, BYTES("a\0b"), "note", false);
	cJSON_Delete(parsed(&answer));
	expect_part("the result", buf_text(&answer),
		    "\"content\":[{\"type\":\"text\",\"text\":\"a\xef\xbf\xbd"
		    "b\"},"
		    "{\"type\":\"text\",\"text\":\"note\"}],\"isError\":false}");
	buf_truncate(&answer, 0);
	mcp_add_too_long(&answer);
	expect_part("too long", buf_text(&answer), "-32600");
}

Test(mcp, some_lines_get_no_answer_yet)
{
	static const struct {
		const char *line;
		enum mcp_action action;
	} rows[] = {
		{ " \r", MCP_DONE },
		{ "{\"jsonrpc\":\"2.0\",\"id\":1,\"result\":{}}", MCP_DONE },
		{ "{\"jsonrpc\":\"2.0\",\"method\":\"tools/call\"}", MCP_DONE },
		{ "{\"jsonrpc\":\"2.0\",\"method\":\"notifications/cancelled\"}", MCP_DONE },
		{ "{\"jsonrpc\":\"2.0\",\"method\":\"notifications/cancelled\",\"params\":{"
		  "\"requestId\":1}}",
		  MCP_CANCEL },
		{ RUN(",\"timeout_seconds\":86400,\"input\":\"\\\\u0000\""), MCP_CALL },
	};

	for (size_t i = 0; i < COUNT_OF(rows); i++) {
		AUTO_MCP_REQUEST struct mcp_request request = { 0 };
		AUTO_BUF struct buf answer = { 0 };

		mcp_read(cursor_of_text(rows[i].line), &answer, &request);
		cr_expect(request.action == rows[i].action && answer.len == 0, "row %zu", i);
	}
}

Test(mcp, no_prefix_is_a_call)
{
	const struct cursor line = cursor_of_text(RUN(",\"input\":\"\\u00e9\""));

	for (size_t len = 1; len <= line.left; len++) {
		AUTO_MCP_REQUEST struct mcp_request request = { 0 };
		AUTO_BUF struct buf answer = { 0 };

		mcp_read(cursor_of(line.at, len), &answer, &request);
		cr_expect_eq(request.action == MCP_CALL, len == line.left);
		cr_expect_eq(strstr(buf_text(&answer), "-32700") != NULL, len < line.left);
	}
}
