/* Makes the patch. This loads Nettle, so postern itself leaves it to postern-collect. */
#pragma once

#include "changes/changes.h"

/* Has a confined child write the changes of a running box to `patch_fd`, an empty regular file. */
MUST_USE err_t compute_preview(int run_fd, int patch_fd, struct why *why, struct changes *out);
/* In the collector: puts the patch of a stopped box, then its summary, in SCRATCH_FOLDER. */
MUST_USE err_t compute_and_save(int run_fd, struct why *why);
