/*
 * Finds known texts as they are, in hex, and in base64 of either alphabet at any offset. In each
 * form any character may be percent-encoded or JSON-escaped, and hex and base64 may be wrapped.
 */
#pragma once

#include "base/cursor.h"

enum { MATCHER_MIN_TEXT_BYTES = 16, MATCHER_MAX_TEXT_BYTES = 8192 };

/* In hex, with each digit and a CRLF after it spelt as JSON escapes of six bytes. */
enum { MATCHER_MAX_GROWTH = 2 * 3 * 6 };

enum form { FORM_TEXT, FORM_HEX, FORM_BASE64 };

struct match {
	size_t at, len;
	unsigned owner;
	enum form form;
};

enum finding {
	FOUND_NOTHING,
	FOUND_MATCH,
	FOUND_MAYBE, /* more input could make a match that starts at `at` */
};

/* NULL if memory ran out. */
struct matcher *matcher_new(void);
/* Wipes the texts. Takes NULL. */
void matcher_free(struct matcher *matcher);
/* ERR_LIMIT for a length outside the limits, ERR_SYNTAX for anything but printable ASCII. */
MUST_USE err_t matcher_add(struct matcher *matcher, struct cursor text, unsigned owner);

/*
 * The finding that starts first; of several there, the longest. With `last`, no input follows.
 * FOUND_MAYBE depends on a text's length and first five bytes only. The job can tell when bytes
 * are held back, and could otherwise guess a secret one character at a time.
 */
enum finding matcher_find(const struct matcher *matcher, struct cursor bytes, bool last,
			  struct match *out);

const char *form_name(enum form form);
