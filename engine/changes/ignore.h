/* Ignore rules, as gitignore(5) has them. All paths are absolute. No I/O; `{ 0 }` has no rules. */
#pragma once

#include "base/buf.h"
#include "base/map.h"

enum { IGNORE_MAX_FILE_BYTES = 1 << 20 };

struct ignore_rules {
	struct ignore_file *first, *last;
	size_t count;
	struct map folders; /* each one's first file */
};

void ignore_fini(struct ignore_rules *rules);

/*
 * A deeper folder's files win, and within a folder the later ones. `starts_repository` cuts off
 * all that this file would win over.
 */
MUST_USE err_t ignore_add(struct ignore_rules *rules, const char *folder, struct cursor text,
			  bool starts_repository);
/* Judges the last name only: the caller knows whether a folder above it is ignored. */
bool ignore_covers(const struct ignore_rules *rules, const char *path, bool is_folder);

void ignore_put(const struct ignore_rules *rules, struct buf *out);
MUST_USE err_t ignore_get(struct cursor *in, struct ignore_rules *rules);
