/*
 * What has come back from a box, path by path. Each apply is a numbered round. A path's latest
 * entry is the base of its next merge, and a round's entries are all that undo needs. Entries are
 * saved before the first write and marked as it goes, so a kill leaves a true account.
 */
#pragma once

#include "base/map.h"
#include "changes/merge.h"
#include "record/digest.h"

enum { LEDGER_TAG_SIZE = 17 };

enum ledger_mark {
	LEDGER_PLANNED,
	LEDGER_BEGUN, /* about to be written, or just written */
	LEDGER_WRITTEN,
	LEDGER_CLOSED, /* written, and folded in */
};

/* A version, in the ledger's file of contents. */
struct stored {
	uint32_t mode;
	uint64_t offset, size;
};

struct ledger_entry {
	const char *path;
	uint32_t round;  /* 0 if a release with no ledger applied it */
	uint32_t number; /* in its temporary file's name */
	uint8_t mark;
	bool in_patch;
	struct digest source; /* of its section of the patch */
	struct stored before, after, job;
	struct cursor permissions; /* before: 16 bits for each folder on the way, then the file */
	uint64_t mark_offset;      /* once saved */
};

/* `{ 0 }` is an empty one. */
struct ledger {
	/* Of the latest apply or undo. */
	const char *workspace;
	uint32_t round;
	bool undoes;
	char tag[LEDGER_TAG_SIZE]; /* in the names of its temporary files */

	struct ledger_entry *entries; /* oldest first */
	size_t count, capacity;
	struct map latest; /* closed entries, by path; stale after ledger_add() */
	struct mapping index, contents;
};

void ledger_fini(struct ledger *ledger);
#define AUTO_LEDGER __attribute__((cleanup(ledger_fini)))

/* It stays empty if the run has none. */
MUST_USE err_t ledger_load(int run_fd, struct ledger *ledger);

/* These do no I/O. The entries borrow from `text`, and from what they are given. */
MUST_USE err_t ledger_read(struct cursor text, uint64_t contents_bytes, struct ledger *ledger);
void ledger_write(struct ledger *ledger, struct buf *out);
MUST_USE err_t ledger_add(struct ledger *ledger, struct ledger_entry entry);
/* Closes the written entries, or for an undo removes what they took back. Forgets the others. */
MUST_USE err_t ledger_fold(struct ledger *ledger);
const struct ledger_entry *ledger_latest(const struct ledger *ledger, const char *path);
/* Only for what was stored before the ledger was loaded. */
struct version ledger_version(const struct ledger *ledger, struct stored stored);
/* Where the contents of its entries end. */
uint64_t ledger_contents_end(const struct ledger *ledger);
