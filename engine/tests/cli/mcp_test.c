#include "cli/mcp/message.h"
#include "tests/support/bytes.h"

#define REQUEST(id, rest) "{\"jsonrpc\":\"2.0\",\"id\":" id ",\"method\":" rest "}"
#define CALL(tool, arguments) \
	REQUEST("1",          \
		"\"tools/call\",\"params\":{\"name\":\"" tool "\",\"arguments\":" arguments "}")
#define RUN(more) CALL("run_command", "{\"box\":\"b\",\"argv\":[\"a\"]" more "}")

Test(mcp, each_line_gets_its_answer)
{
	static const char *const rows[][2] = {
		{ REQUEST("\"a\\n\"", "\"ping\""), "\"id\":\"a\\n\",\"result\":{}" },
		{ REQUEST("9007199254740991", "\"ping\"") "\r", "\"id\":9007199254740991," },
		{ REQUEST("9007199254740993", "\"ping\""), "null,\"error\":{\"code\":-32600" },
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
	}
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
