/* Ignore rules, as gitignore(5) has them. All paths are absolute. No I/O; `{ 0 }` has no rules. */
#pragma once

#include "base/buf.h"

enum { IGNORE_MAX_FILE_BYTES = 1 << 20 };

struct ignore_rules {
	struct ignore_file *files;
	size_t count;
};

void ignore_fini(struct ignore_rules *rules);

/*
 * Later files win, so add a folder's before those beneath it. `starts_repository` cuts `folder`
 * off from all earlier files.
 */
MUST_USE err_t ignore_add(struct ignore_rules *rules, const char *folder, struct cursor text,
			  bool starts_repository);
/* Judges the last name only: the caller knows whether a folder above it is ignored. */
bool ignore_covers(const struct ignore_rules *rules, const char *path, bool is_folder);

void ignore_put(const struct ignore_rules *rules, struct buf *out);
MUST_USE err_t ignore_get(struct cursor *in, struct ignore_rules *rules);
