/* Folders, made and removed whole. */
#pragma once

#include "base/err.h"

#include <sys/types.h>

/* Makes `path` and any missing folder above it. */
MUST_USE err_t tree_make(int dir, const char *path, mode_t mode);
/* Removes `name` and all below it, whatever their modes and depth. Follows no link. */
MUST_USE err_t tree_remove(int dir, const char *name);
