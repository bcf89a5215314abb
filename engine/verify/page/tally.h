/* What a page needs of a run's events, gathered in bounded memory. */
#pragma once

#include "base/map.h"
#include "record/line.h"
#include "verify/bundle.h"
#include "verify/page/files.h"

enum { TALLY_MAX_ROWS = 5000, TALLY_MAX_DESTINATIONS = 2000, TALLY_MAX_SECRET_NOTES = 10 };

struct visited {
	char name[288];
	uint64_t opened, denied, failed, bytes_up, bytes_down;
};

/* Rows of an HTML table. */
struct row_list {
	struct buf html;
	uint64_t count; /* also of those left out */
};

/* Events about a secret that read alike. */
struct secret_note {
	struct buf phrase;
	uint64_t count;
	bool is_problem;
};

struct tally {
	char run[LINE_RUN_SIZE], started[32];
	struct buf command;
	struct visited total, others; /* others: beyond TALLY_MAX_DESTINATIONS */
	struct visited *destinations;
	size_t destination_count;
	struct map by_name;
	uint64_t blocked, leaks, unreadable;
	bool has_ended;
	uint64_t code, job_code;
	struct row_list timeline, problems;
	struct file_fates files;
	size_t secret_count;
	uint64_t more_secrets;
	struct secret_note secrets[2 * TALLY_MAX_SECRET_NOTES];
};

MUST_USE err_t tally_read(const struct part *events, struct tally *tally);
void tally_fini(struct tally *tally);

/* 0 if the line has no such number. */
uint64_t tally_number(struct cursor line, const char *key);
/* As record_describe_as(), but of bounded size. */
MUST_USE err_t tally_phrase(struct cursor line, const char *form, struct buf *out);
