/* What became of each file of a box, as its record tells it. */
#pragma once

#include "base/map.h"
#include "record/line.h"

enum { FILES_MAX_LISTED = 5000 };

/* The page lists them in this order. */
enum fate { FATE_HELD, FATE_UNDONE, FATE_UNAPPLIED, FATE_BRANCH, FATE_APPLIED, FATE_COUNT };

struct file_fate {
	struct buf path, reason;
	enum fate fate;
	/* While the command that judged it has given no result. */
	bool is_pending, is_allowed;
	enum fate earlier;
	struct file_fate *next_pending;
};

struct file_fates {
	struct map by_path;
	struct file_fate *pending;
	bool has_patch, has_more; /* than FILES_MAX_LISTED */
	uint64_t changed;
	struct buf latest; /* the phrase of the last apply or undo */
};

MUST_USE err_t fates_take(struct file_fates *fates, struct cursor type, struct cursor line);
uint64_t fates_count(const struct file_fates *fates, enum fate fate);
const char *fate_word(enum fate fate);
/* A table of the files that were judged. */
void fates_add_table(const struct file_fates *fates, struct buf *out);
/* What became of the file that a "diff --git" line names. NULL if its name cannot be told. */
const char *fates_word_for(const struct file_fates *fates, struct cursor diff_line);
void fates_fini(struct file_fates *fates);
