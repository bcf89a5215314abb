/* Postern's voice, which is standard error, and its exit codes. */
#pragma once

#include "base/buf.h"
#include "base/strings.h"

enum exit_code {
	EXIT_NO = 1, /* check, apply and verify */
	EXIT_DENIED = 120,
	EXIT_USAGE = 121,
	EXIT_NO_WALL = 122,
	EXIT_NO_PATH = 123,
	EXIT_BROKEN = 124,
	EXIT_LIMIT = 125,
	EXIT_CANNOT_RUN = 126,
	EXIT_NOT_FOUND = 127,
	EXIT_SIGNAL_BASE = 128,
};

/* Adds "postern: TEXT\n" with the text made safe for a terminal. */
void say_add_line(struct buf *out, const char *text);
/* Writes one such line, of at most 1023 bytes of text. */
void say(const char *format, ...) PRINTF_LIKE(1, 2);

/* For `return say_why(&why, EXIT_USAGE)`. */
static inline int say_why(const struct why *why, int code)
{
	say("%s", why->text);
	return code;
}

/* An indented line for each of the first `most`, and one that counts the rest. */
static inline void say_items(const struct strings *list, size_t most)
{
	for (size_t i = 0; i < list->count && i < most; i++)
		say("  %s", list->items[i]);
	if (list->count > most)
		say("  and %zu more", list->count - most);
}
