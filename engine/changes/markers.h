/* The conflict markers of Postern's own merges. No I/O. */
#pragma once

#include "base/buf.h"

/* The two sides, as git names them in the markers. */
#define MARKERS_OURS "checkout"
#define MARKERS_THEIRS "postern"

/* Adds "line 3" or "lines 3-5, 9", counted on our side; nothing if `text` has no whole conflict. */
void markers_add_lines(struct cursor text, struct buf *out);
bool markers_are_in(struct cursor text);
