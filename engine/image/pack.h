/* A root folder as a tar archive, in an order that depends only on its names. */
#pragma once

#include "base/err.h"

/*
 * Follows no link and enters no other file system. `avoid` is a folder that must not be met, since
 * the archive is growing in it.
 */
MUST_USE err_t pack_folder(int folder, int avoid, uint64_t max_bytes, int out, struct why *why);
