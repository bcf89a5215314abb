/* Makes the patch. This loads libcrypto, so postern itself leaves it to postern-collect. */
#pragma once

#include "changes/changes.h"

/* Writes to `patch_fd`, an empty regular file. `stopped` needs the run's lock. */
MUST_USE err_t compute_patch(int run_fd, bool stopped, int patch_fd, struct why *why,
			     struct changes *out);
/* Saves the patch of a stopped box, then its summary. */
MUST_USE err_t compute_and_save(int run_fd, struct why *why);
