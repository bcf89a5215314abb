#pragma once

#include "cli/mcp/tools.h"

/* Serves standard input until it ends or a signal comes, then stops the boxes that it started. */
MUST_USE err_t mcp_serve(const struct mcp_launch *launch, struct why *why);
