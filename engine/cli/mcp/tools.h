/* What the MCP server's tools do. Each waits until it is done. */
#pragma once

#include "base/strings.h"
#include "cli/mcp/message.h"
#include "policy/policy.h"

/* What whoever launched the server has fixed. */
struct mcp_launch {
	struct strings flags; /* for `postern start` */
	struct strings policy_files;
	struct buf policy_texts[POLICY_MAX_FILES]; /* as they were at the launch */
};

/* Adds the answer to a call. `box` is one of the server's own, or the name for a new one. */
void mcp_tools_call(const struct mcp_launch *launch, const struct mcp_request *request,
		    const char *box, struct buf *answer);
/* Adds the lines of its summary. ERR_CLOSED if it is not running. */
MUST_USE err_t mcp_tools_stop(const char *box, struct why *why, struct buf *summary);
