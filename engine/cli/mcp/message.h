/* The Model Context Protocol's messages, one JSON-RPC object a line. No I/O. */
#pragma once

#include "base/buf.h"
#include "wire/json.h"

enum { MCP_MAX_LINE_BYTES = 8 << 20, MCP_MAX_SECONDS = 86400, MCP_USUAL_SECONDS = 600 };

enum mcp_tool { MCP_START, MCP_RUN, MCP_READ, MCP_WRITE, MCP_DIFF, MCP_STOP, MCP_TOOLS };

enum mcp_action {
	MCP_DONE,   /* the answer, if one is due, has been added */
	MCP_CALL,   /* of `tool`, with `arguments` that fit its schema */
	MCP_CANCEL, /* the call whose id is `id` */
};

struct mcp_request {
	enum mcp_action action;
	char *id; /* as JSON; NULL if there is none */
	enum mcp_tool tool;
	const cJSON *arguments;
	cJSON *root;
};

/* `line` is without its end. */
void mcp_read(struct cursor line, struct buf *answer, struct mcp_request *out);
void mcp_request_fini(struct mcp_request *request);
#define AUTO_MCP_REQUEST __attribute__((cleanup(mcp_request_fini)))

/* A call's argument, or `otherwise` if it was left out. */
const char *mcp_text(const struct mcp_request *request, const char *name, const char *otherwise);
uint64_t mcp_number(const struct mcp_request *request, const char *name, uint64_t otherwise);

/* Each adds one line. `text` may be any bytes; `note`, a second piece of content, may be NULL. */
void mcp_add_result(struct buf *answer, const char *id, struct cursor text, const char *note,
		    bool failed);
void mcp_add_too_long(struct buf *answer);

/* schema.c */

/* Adds the JSON list of the tools. */
void mcp_schema_add_tools(struct buf *out);
/* MCP_TOOLS if there is none of that name. */
enum mcp_tool mcp_schema_find(const char *name);
MUST_USE err_t mcp_schema_check(enum mcp_tool tool, const cJSON *arguments, struct why *why);
