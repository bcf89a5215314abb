#pragma once

#include "base/err.h"

/* From here on the caller can use TCP and UDP sockets and its own memory, and nothing else. */
MUST_USE err_t confine_doors(struct why *why);
