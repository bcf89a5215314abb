/* What `apply` and `undo` share: their flags, and the way to a box's snapshot. */
#pragma once

#include "changes/apply/apply.h"
#include "cli/command.h"

typedef err_t writing_fn(const struct record_place *place, const struct snapshot *snapshot,
			 const struct apply_request *request, struct why *why);

/* Gives the exit code. */
int writing_run(const struct arguments *arguments, writing_fn *write);
