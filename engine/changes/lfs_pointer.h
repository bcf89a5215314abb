/* Git LFS pointers, as docs/spec.md of git-lfs has them. No I/O. */
#pragma once

#include "base/buf.h"

enum { LFS_MAX_POINTER_BYTES = 1024 };

struct lfs_pointer {
	char oid[65]; /* the contents' SHA-256, in lower-case hexadecimal */
	uint64_t size;
};

bool lfs_pointer_read(struct cursor text, struct lfs_pointer *out);
void lfs_pointer_write(const struct lfs_pointer *pointer, struct buf *out);

/* Where its contents lie in a folder of LFS objects. */
struct lfs_path {
	char text[80];
};
struct lfs_path lfs_pointer_path(const struct lfs_pointer *pointer);
