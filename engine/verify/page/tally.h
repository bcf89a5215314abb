/* What a page needs of a run's events, gathered in bounded memory. */
#pragma once

#include "base/map.h"
#include "record/line.h"
#include "verify/bundle.h"

enum { TALLY_MAX_ROWS = 5000, TALLY_MAX_DESTINATIONS = 2000 };

struct visited {
	char name[288];
	uint64_t opened, denied, failed, bytes_up, bytes_down;
};

/* Rows of an HTML table. */
struct row_list {
	struct buf html;
	uint64_t count; /* also of those left out */
};

struct tally {
	char run[LINE_RUN_SIZE], started[32];
	struct buf command;
	struct visited total, others; /* others: beyond TALLY_MAX_DESTINATIONS */
	struct visited *destinations;
	size_t destination_count;
	struct map by_name;
	uint64_t blocked, unreadable;
	struct row_list timeline, problems;
};

MUST_USE err_t tally_read(const struct part *events, struct tally *tally);
void tally_fini(struct tally *tally);
