/* Moves the contents behind Git LFS pointers, without running git-lfs. It loads Nettle. */
#pragma once

#include "base/mapping.h"
#include "changes/lfs_pointer.h"

/* In a git folder, and in a store. */
#define LFS_OBJECTS "lfs/objects"

/*
 * Puts a pointer in the place of `path` in `work_fd`. The store gets the contents, unless the job's
 * git folder, which may be -1, has them.
 */
MUST_USE err_t lfs_clean(int work_fd, const char *path, int git_fd, int store_fd);
/* Opens the contents beneath `folder` of `dir`, through no link, or gives -1. */
int lfs_open(int dir, const char *folder, const struct lfs_pointer *pointer);
bool lfs_matches(struct cursor contents, const struct lfs_pointer *pointer);
/* Writes the contents, whole or not at all, into a folder of LFS objects. */
MUST_USE err_t lfs_install(int objects_fd, const struct lfs_pointer *pointer,
			   struct cursor contents);
