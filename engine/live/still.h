/* A snapshot of a running box whose files were all so at one moment. */
#pragma once

#include "changes/snapshot.h"
#include "live/attach.h"

/* `with_commits` also collects those, of the same moment. The attachment must be locked. */
MUST_USE err_t still_take(struct attachment *attachment, bool with_commits, struct why *why,
			  struct snapshot *snapshot);
