/* Reads a trace's JSON Lines in pieces of any size, holding one bounded line at a time. */
#pragma once

#include "learn/learn.h"

enum { TRACE_MAX_LINE_BYTES = 1 << 20, TRACE_MAX_BYTES_BEFORE_EVENTS = 16 << 20 };

/* Start with `{ .learner = ... }`. */
struct trace_reader {
	struct learner *learner; /* borrowed */
	struct buf line;
	bool line_too_long;
	const char *form; /* what the first line shows to be wrong with the file, or NULL */
	uint64_t byte_count, line_count, event_count, skipped_count, first_skipped;
	bool in_run, cut_off;
	bool is_trace; /* its last run.start came from `postern trace` */
};

void trace_reader_fini(struct trace_reader *reader);
#define AUTO_TRACE_READER __attribute__((cleanup(trace_reader_fini)))

/* Lines that are not events are counted and passed over. With no learner, it only takes notes. */
MUST_USE err_t trace_reader_add(struct trace_reader *reader, struct cursor bytes, struct why *why);
/* After the last bytes. ERR_SYNTAX if there was no event at all. */
MUST_USE err_t trace_reader_end(struct trace_reader *reader, struct why *why,
				struct strings *warnings);
