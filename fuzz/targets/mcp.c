/* An answer is one line of JSON, and only a well-formed call gets past the reader. */
#include "cli/mcp/message.h"
#include "fuzz.h"

static void check_answer(const struct buf *answer)
{
	AUTO_JSON cJSON *parsed = json_or_null(buf_view(answer));

	REQUIRE(strchr(buf_text(answer), '\n') == buf_text(answer) + answer->len - 1);
	REQUIRE(cJSON_HasObjectItem(parsed, "id"));
	REQUIRE(cJSON_HasObjectItem(parsed, "result") != cJSON_HasObjectItem(parsed, "error"));
}

void fuzz_one(struct cursor input)
{
	AUTO_MCP_REQUEST struct mcp_request request = { 0 };
	AUTO_BUF struct buf answer = { 0 };

	mcp_read(input, &answer, &request);
	if (request.action != MCP_DONE)
		REQUIRE(answer.len == 0 && request.id);
	if (request.action == MCP_CALL) {
		REQUIRE((request.tool == MCP_START) == !mcp_text(&request, "box", NULL));
		REQUIRE(mcp_number(&request, "timeout_seconds", 1) - 1 < MCP_MAX_SECONDS);
		mcp_add_result(&answer, request.id, input, NULL, false);
	}
	if (answer.len > 0)
		check_answer(&answer);
}
