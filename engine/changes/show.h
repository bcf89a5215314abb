/* A patch for a person to read. All of the job's text is made safe for a terminal. No I/O. */
#pragma once

#include "changes/patch.h"

struct shown_patch {
	bool colour;
	enum { SHOWING_HEADER, SHOWING_HUNKS, SHOWING_BINARY } part;
};

/* Adds the next line, which comes without its line end. */
void show_line(struct shown_patch *state, struct cursor line, struct buf *out);
/* Adds a line for each file, and the totals. */
void show_stat(const struct patch *patch, bool colour, struct buf *out);
