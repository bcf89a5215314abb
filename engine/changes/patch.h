/*
 * A strict reader of git patches, as `git diff --binary --full-index --no-renames` writes them.
 * It takes nothing else: no prose, renames, copies, submodules or paths that leave the tree.
 */
#pragma once

#include "base/buf.h"

enum {
	PATCH_MAX_BYTES = 512 << 20,
	PATCH_MAX_FILE_BYTES = 128 << 20,
	PATCH_MAX_FILES = 100000,
	PATCH_MAX_PATH_BYTES = 4095,
};

enum { PATCH_MODE_FILE = 0100644, PATCH_MODE_PROGRAM = 0100755, PATCH_MODE_LINK = 0120000 };

/* A file that becomes a link, or the reverse, has two sections but is one of these. */
struct patch_file {
	char *path;
	uint32_t old_mode, new_mode; /* 0 where it does not exist */
	bool binary;
	uint64_t added, removed; /* lines */
	struct cursor text;      /* its sections, borrowed */
};

struct patch {
	struct patch_file *files; /* sorted by path */
	size_t count, capacity;
};

void patch_fini(struct patch *patch);
#define AUTO_PATCH __attribute__((cleanup(patch_fini)))

/* `why` names the line. */
MUST_USE err_t patch_read(struct cursor text, struct why *why, struct patch *out);
/* The same in a confined child, for a caller that is not confined. ERR_CLOSED if that fails. */
MUST_USE err_t patch_read_confined(struct cursor text, struct why *why, struct patch *out);
/* Reads that child's list of the files in `text`. */
MUST_USE err_t patch_read_list(struct cursor list, struct cursor text, struct why *why,
			       struct patch *out);
/* Also refuses a path that is named twice, or that lies beneath a file or a link. */
MUST_USE err_t patch_sort(struct patch *patch, struct why *why);
const struct patch_file *patch_find(const struct patch *patch, const char *path);

/* Adds `prefix` and `path`, in quotes where git would use them, or with `always`. */
void patch_add_path(struct buf *out, const char *prefix, const char *path, bool always);
/* The first line of a section, without its line end. */
void patch_add_header(struct buf *out, const char *path, bool always_quoted);
