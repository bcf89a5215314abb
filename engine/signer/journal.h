/* A run's file of events. Lines gather in memory, and go to the file in one write. */
#pragma once

#include "record/line.h"
#include "record/merkle.h"

enum { JOURNAL_TIME_SIZE = sizeof "2000-01-01T00:00:00.000000Z" };

struct journal {
	int fd; /* owned */
	char run[LINE_RUN_SIZE];
	struct merkle tree; /* of the lines written */
	struct digest first_leaf;
	uint64_t written_bytes;

	struct buf pending;
	uint64_t pending_count;
	size_t line_at; /* where the newest pending line starts */

	int64_t second; /* that `time` shows */
	char time[JOURNAL_TIME_SIZE];
};

/* ERR_SYNTAX for a name that no run can have. */
MUST_USE err_t journal_set_run(struct journal *journal, struct cursor name);
void journal_fini(struct journal *journal);

/* Starts a line. Add its fields to the buffer that comes back, then end or cancel it. */
struct buf *journal_begin(struct journal *journal, const char *type);
/* Gives the finished line without its line end, borrowed until the next call. */
struct cursor journal_end(struct journal *journal);
void journal_cancel(struct journal *journal);

/* All of the pending lines reach the file and the tree, or none. They stay until cleared. */
MUST_USE err_t journal_write(struct journal *journal);
void journal_clear(struct journal *journal);
