/* What `postern image pull` and a box's own pull share. */
#pragma once

#include "cli/command.h"
#include "image/unpack.h"

/* By the path and the roots that the command's flags give. */
MUST_USE err_t image_pull_by_flags(const struct arguments *arguments, int cache,
				   const struct reference *name, struct unpack_budget budget,
				   struct why *why, char digest[IMAGE_DIGEST_SIZE]);
/* postern-tools as the helper of a box: see box/pull.h. Gives the exit code. */
int image_pull_for_box(void);
int image_exit_code(err_t err);
