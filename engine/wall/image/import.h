/* Images from this machine's files. */
#pragma once

#include "wall/image/unpack.h"

/* `path` is a root folder. */
MUST_USE err_t image_import(int shelf, const char *path, struct unpack_budget budget,
			    struct why *why, char digest[IMAGE_DIGEST_SIZE]);
