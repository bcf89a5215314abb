/* Folders and files whose names and kinds someone else chose. No link leads out of them. */
#pragma once

#include "base/fd.h"
#include "base/strings.h"
#include "base/tree.h"

#include <limits.h>
#include <sys/stat.h>

enum { TREE_MAX_DEPTH = 128 };

/* Each of these gives a descriptor, or -1 with errno. */
int tree_open_folder(int dir, const char *name);
int tree_make_folder(int dir, const char *name);  /* or opens the one that is there */
int tree_make_private(int dir, const char *name); /* likewise, for its owner only */
int tree_create(int dir, const char *name, mode_t mode);
int tree_open_regular(int dir, const char *name, struct stat *status);
/* The folder that holds `path`, whose last name is put in *name. ENOTDIR at a link or a file. */
int tree_open_parent(int root, const char *path, bool make, const char **name);

/* Opens `path` as if `root` were "/", so that no link and no ".." leads out of it. Or -1. */
int tree_open_within(int root, const char *path, int flags);
/* The same for a regular file, to read. A pipe in its place does not make it wait. */
int tree_open_file_within(int root, const char *path);
MUST_USE err_t tree_read_within(int root, const char *path, size_t max_bytes, struct buf *out);

bool tree_has(int dir, const char *name);

/* A regular file's bytes or a link's target. */
MUST_USE err_t tree_read(int dir, const char *name, size_t max_bytes, struct buf *out);
MUST_USE err_t tree_compare(int dir, const char *name, struct cursor expected, bool *same);
MUST_USE err_t tree_write(int dir, const char *name, struct cursor bytes);

/* `size` bytes to `offset` of an empty part of `to`. Holes stay holes; blocks may be shared. */
MUST_USE err_t tree_copy_bytes(int from, uint64_t size, int to, uint64_t offset);
/* The permissions and times of `status`. */
MUST_USE err_t tree_copy_status(int fd, const struct stat *status);
/* A file, a link or a whole tree. Special files, and what is unreadable or too deep, are passed. */
MUST_USE err_t tree_copy(int from_dir, const char *name, int to_dir);

/* The path of an open descriptor, for calls that take nothing else. */
struct descriptor_path {
	char text[32];
};
struct descriptor_path tree_path_of(int fd);

/* What follows `folder` and a slash in `path`: "" if the two are equal, NULL if it is elsewhere. */
const char *path_within(const char *path, const char *folder);
const char *path_last_name(const char *path);
/* Adds "/NAME", and gives the length to truncate to afterwards. */
size_t path_push(struct buf *path, const char *name);
/* Drops the last "/NAME", or all if there is no slash. */
void path_pop(struct buf *path);

/* Whether `path` is one of `folders` or lies in one. */
bool paths_hold(const struct strings *folders, const char *path);
void paths_sort(struct strings *paths);
/* Both need a sorted list. */
bool paths_have(const struct strings *paths, const char *path);
bool paths_have_beneath(const struct strings *paths, const char *folder);
