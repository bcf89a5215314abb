/* The paths in a patch, for its reader. */
#pragma once

#include "base/buf.h"

/* The first path of what follows "diff --git ". The caller checks the line by writing it again. */
MUST_USE err_t patch_path_read(struct cursor names, struct buf *out);
/* Why no patch may have this path, or NULL. */
const char *patch_path_fault(struct cursor path);
