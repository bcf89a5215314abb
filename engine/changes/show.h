/* A patch for a person to read. All of the job's text is made safe for a terminal. No I/O. */
#pragma once

#include "changes/patch.h"

struct shown_patch {
	bool colour;
	enum { SHOWING_HEADER, SHOWING_HUNKS } part;
};

/* Adds the next line of `text`, or its next binary part, and moves past it. */
void show_next(struct shown_patch *state, struct cursor *text, struct buf *out);
/* Adds a line for each file, and the totals. */
void show_stat(const struct patch *patch, bool colour, struct buf *out);
