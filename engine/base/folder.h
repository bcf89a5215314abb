/* Small things that the image code does with folders. Each leaves its reason in errno. */
#pragma once

#include "base/fd.h"
#include "base/strings.h"

/* The names in a folder, sorted, without "." and "..". */
MUST_USE err_t folder_list(int dir, const char *path, struct strings *out);
/* Opens the folder `name`, which is made if it is missing and is no link. Or -1. */
int folder_make(int dir, const char *name);
/* Opens `path` as if `root` were "/", so that no link and no ".." leads out of it. Or -1. */
int folder_open_within(int root, const char *path, int flags);
/* The same for a regular file, to read. A pipe in its place does not make it wait. */
int folder_open_file(int root, const char *path);
MUST_USE err_t folder_read_file(int root, const char *path, size_t max_bytes, struct buf *out);
/* A new file. */
MUST_USE err_t folder_write_file(int dir, const char *name, struct cursor content);
