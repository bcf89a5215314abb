/* Lines of the record as text for people. */
#pragma once

#include "base/buf.h"

/*
 * Adds one phrase for the event, with no prefix and no line end, or nothing if the event only
 * repeats another. The phrase can hold hostile text: pass it through say_add_line().
 */
MUST_USE err_t record_describe(struct cursor line, struct buf *out);
/* The same with another phrase, written as in events.def. NULL is the usual one. */
MUST_USE err_t record_describe_as(struct cursor line, const char *phrase, struct buf *out);
