/* The paths that a setting or a script may mean. It errs towards too many. No I/O. */
#pragma once

#include "base/strings.h"

/*
 * Adds each word of `text` as a shell would cut it, and the paths within such words. A path that
 * follows a variable is given as relative. One that serves as a folder has a slash in it.
 */
MUST_USE err_t words_find_paths(struct cursor text, struct strings *out);
