/* The user's own words, repeated in a message. */
#pragma once

#include "base/cursor.h"

enum { QUOTE_MAX_BYTES = 80 };

struct quoted {
	char text[QUOTE_MAX_BYTES + sizeof "..."];
};

/* Printable ASCII of bounded length, without the part of a URL that could be a password. */
struct quoted quote(struct cursor text);

/* Finds the word that was most likely meant. Start with `{ .typed = ... }`. */
struct guess {
	struct cursor typed;
	const char *best; /* NULL while none is near */
	size_t distance;
};

void guess_consider(struct guess *guess, const char *word);
