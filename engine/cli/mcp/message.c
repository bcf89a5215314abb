#include "cli/mcp/message.h"

#include "base/program.h"
#include "base/text.h"
#include "record/line.h"

/* JSON-RPC 2.0, section 5.1. */
enum { PARSE_ERROR = -32700, BAD_REQUEST = -32600, NO_METHOD = -32601, BAD_PARAMS = -32602 };

/* The protocol's own. */
enum { UNSUPPORTED_VERSION = -32022 };

#define META "io.modelcontextprotocol/"
#define SERVER_INFO "{\"name\":\"postern\",\"version\":\"" POSTERN_VERSION "\"}"
#define CAPABILITIES "\"capabilities\":{\"tools\":{}}"
#define UNCACHED "\"ttlMs\":0,\"cacheScope\":\"private\","
/* It has no handshake: each request names it. */
#define STATELESS_VERSION "2026-07-28"

/* Those that begin with a handshake, the newest first. */
static const char *const versions[] = { "2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05" };

static void add_error(struct buf *answer, const char *id, int code, const char *message)
{
	buf_addf(answer, "{\"jsonrpc\":\"2.0\",\"id\":%s,\"error\":{\"code\":%d", id ? id : "null",
		 code);
	line_text(answer, "message", message);
	buf_add_text(answer, "}}\n");
}

void mcp_add_too_long(struct buf *answer)
{
	add_error(answer, NULL, BAD_REQUEST, "a message holds at most 8 MiB");
}

static void begin_result(struct buf *answer, const char *id)
{
	buf_addf(answer, "{\"jsonrpc\":\"2.0\",\"id\":%s,\"result\":{", id);
}

/* Earlier versions let a result hold members that they do not know, so one form serves all. */
static void begin_complete_result(struct buf *answer, const char *id)
{
	begin_result(answer, id);
	buf_add_text(answer, "\"resultType\":\"complete\",\"_meta\":{\"" META
			     "serverInfo\":" SERVER_INFO "},");
}

static void add_content(struct buf *answer, struct cursor text)
{
	AUTO_BUF struct buf whole = { 0 };

	for (struct cursor piece; cursor_until(&text, '\0', &piece) == ERR_NONE;) {
		buf_add_cursor(&whole, piece);
		buf_add_text(&whole, "\xef\xbf\xbd");
	}
	buf_add_cursor(&whole, text);
	answer->failed |= whole.failed;
	buf_add_text(answer, "{\"type\":\"text\"");
	line_text(answer, "text", buf_text(&whole));
	buf_add_u8(answer, '}');
}

void mcp_add_result(struct buf *answer, const char *id, struct cursor text, const char *note,
		    bool failed)
{
	begin_complete_result(answer, id);
	buf_add_text(answer, "\"content\":[");
	add_content(answer, text);
	if (note) {
		buf_add_u8(answer, ',');
		add_content(answer, cursor_of_text(note));
	}
	buf_add_u8(answer, ']');
	line_flag(answer, "isError", failed);
	buf_add_text(answer, "}}\n");
}

static void initialize(const cJSON *params, const char *id, struct buf *answer)
{
	const char *asked = json_text(params, "protocolVersion", NULL), *version = versions[0];

	for (size_t i = 0; asked && i < COUNT_OF(versions); i++)
		if (strcmp(asked, versions[i]) == 0)
			version = versions[i];
	begin_result(answer, id);
	buf_addf(answer,
		 "\"protocolVersion\":\"%s\"," CAPABILITIES ",\"serverInfo\":" SERVER_INFO "}}\n",
		 version);
}

static void refuse_version(const char *asked, const char *id, struct buf *answer)
{
	buf_addf(answer,
		 "{\"jsonrpc\":\"2.0\",\"id\":%s,\"error\":{\"code\":%d,\"message\":\"unsupported "
		 "protocol version\",\"data\":{\"supported\":[\"" STATELESS_VERSION "\"]",
		 id, UNSUPPORTED_VERSION);
	line_text(answer, "requested", asked);
	buf_add_text(answer, "}}}\n");
}

static void read_call(const cJSON *params, struct buf *answer, struct mcp_request *request)
{
	const char *name = json_text(params, "name", NULL);
	struct why why;

	request->tool = name ? mcp_schema_find(name) : MCP_TOOLS;
	request->arguments = json_member(params, "arguments");
	if (request->tool == MCP_TOOLS)
		add_error(answer, request->id, BAD_PARAMS, "there is no such tool");
	else if (mcp_schema_check(request->tool, request->arguments, &why) != ERR_NONE)
		mcp_add_result(answer, request->id, cursor_of_text(why.text), NULL, true);
	else
		request->action = MCP_CALL;
}

static void answer_method(const char *method, struct buf *answer, struct mcp_request *request)
{
	const cJSON *params = json_member(request->root, "params");
	const char *asked = json_text(json_member(params, "_meta"), META "protocolVersion", NULL);

	if (strcmp(method, "initialize") == 0) {
		initialize(params, request->id, answer);
	} else if (asked && strcmp(asked, STATELESS_VERSION) != 0) {
		refuse_version(asked, request->id, answer);
	} else if (strcmp(method, "server/discover") == 0) {
		begin_complete_result(answer, request->id);
		buf_add_text(answer, UNCACHED CAPABILITIES
			     ",\"supportedVersions\":[\"" STATELESS_VERSION "\"]}}\n");
	} else if (strcmp(method, "tools/call") == 0) {
		read_call(params, answer, request);
	} else if (strcmp(method, "tools/list") == 0) {
		begin_complete_result(answer, request->id);
		buf_add_text(answer, UNCACHED "\"tools\":");
		mcp_schema_add_tools(answer);
		buf_add_text(answer, "}}\n");
	} else if (strcmp(method, "ping") == 0) {
		begin_result(answer, request->id);
		buf_add_text(answer, "}}\n");
	} else {
		add_error(answer, request->id, NO_METHOD, "there is no such method");
	}
}

/* NULL unless it is a string, or a whole number that a double holds exactly. */
static char *print_id(const cJSON *id)
{
	AUTO_BUF struct buf text = { 0 };

	if (cJSON_IsString(id))
		return cJSON_PrintUnformatted(id);
	if (!cJSON_IsNumber(id) || !(id->valuedouble > -0x1p53 && id->valuedouble < 0x1p53) ||
	    id->valuedouble != (double)(int64_t)id->valuedouble)
		return NULL;
	buf_addf(&text, "%lld", (long long)id->valuedouble);
	return text.failed ? NULL : strdup(buf_text(&text));
}

static bool is_utf8(struct cursor line)
{
	for (uint32_t point; line.left > 0;)
		if (text_read_utf8(&line, &point) != ERR_NONE)
			return false;
	return true;
}

static void read_notification(const char *method, struct mcp_request *request)
{
	if (strcmp(method, "notifications/cancelled") != 0)
		return;
	request->id = print_id(json_member(json_member(request->root, "params"), "requestId"));
	request->action = request->id ? MCP_CANCEL : MCP_DONE;
}

void mcp_read(struct cursor line, struct buf *answer, struct mcp_request *out)
{
	struct why why;

	line = cursor_trim(line);
	*out = (struct mcp_request){ 0 };

	const bool refused = is_utf8(line) && json_read(line, &why, &out->root) == ERR_REFUSED;

	if (refused)
		out->root = json_of_refused(line);

	const char *method = json_text(out->root, "method", NULL),
		   *version = json_text(out->root, "jsonrpc", NULL);
	const cJSON *id = json_member(out->root, "id");

	/* Nothing answers an empty line, or an answer. */
	if (line.left == 0 || json_member(out->root, "result") || json_member(out->root, "error"))
		return;
	out->id = print_id(id);
	if (!out->root)
		add_error(answer, NULL, PARSE_ERROR, "the line is not one JSON value in UTF-8");
	else if (!method || !version || strcmp(version, "2.0") != 0 || (id && !out->id))
		add_error(
			answer, out->id, BAD_REQUEST,
			"expected one object with jsonrpc \"2.0\", a method, and a string or whole "
			"number as its id");
	else if (refused && id)
		add_error(answer, out->id, BAD_PARAMS, why.text);
	else if (id)
		answer_method(method, answer, out);
	else if (!refused)
		read_notification(method, out);
}

void mcp_request_fini(struct mcp_request *request)
{
	cJSON_Delete(request->root);
	free(request->id);
}

const char *mcp_text(const struct mcp_request *request, const char *name, const char *otherwise)
{
	return json_text(request->arguments, name, otherwise);
}

uint64_t mcp_number(const struct mcp_request *request, const char *name, uint64_t otherwise)
{
	const cJSON *value = json_member(request->arguments, name);

	if (cJSON_IsBool(value))
		return cJSON_IsTrue(value) != 0;
	return value ? (uint64_t)value->valuedouble : otherwise;
}
