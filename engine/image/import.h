/* Images from this machine's files. */
#pragma once

#include "image/unpack.h"

/*
 * `path` is a folder, or a tar archive of one: an OCI layout, what `docker save` writes, or else
 * a root. `name` picks one image where there are several.
 */
MUST_USE err_t image_import(int cache, const char *path, const struct reference *name,
			    struct unpack_budget budget, struct why *why,
			    char digest[IMAGE_DIGEST_SIZE]);
