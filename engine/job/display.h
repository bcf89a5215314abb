/* Postern's lines on standard error while a job runs. It never waits for a reader who is slow. */
#pragma once

#include "wall/terminal.h"

struct display {
	bool json;
	struct terminal *terminal;
	struct buf queued, deferred; /* the second waits until a full-screen job has ended */
	uint64_t dropped;
};

/* A line of the record: as it is with --json, else as text. */
void display_event(struct display *display, struct cursor line);
void display_flush(struct display *display);
/* Writes all that is left, waiting if need be. */
void display_fini(struct display *display);
