/* The paths in a patch, for its reader. */
#pragma once

#include "base/buf.h"

/* The first path of what follows "diff --git ". The caller checks the line by writing it again. */
MUST_USE err_t patch_path_read(struct cursor names, struct buf *out);
/* Why no patch may have this path, or NULL. */
const char *patch_path_fault(struct cursor path);

/* The number of folders on the way to it. */
static inline size_t path_depth(const char *path)
{
	size_t depth = 0;

	for (; *path; path++)
		depth += *path == '/';
	return depth;
}
