/* Character tests that ignore the locale, and text made safe to show. */
#pragma once

#include "base/buf.h"

#include <stdlib.h>

static inline bool ascii_is_digit(uint8_t c)
{
	return c >= '0' && c <= '9';
}

static inline uint8_t ascii_lower(uint8_t c)
{
	return c >= 'A' && c <= 'Z' ? (uint8_t)(c - 'A' + 'a') : c;
}

static inline bool ascii_is_letter(uint8_t c)
{
	return ascii_lower(c) >= 'a' && ascii_lower(c) <= 'z';
}

static inline bool ascii_is_space(uint8_t c)
{
	return c == ' ' || c == '\t' || c == '\r' || c == '\n';
}

/* 0 to 15, or -1. */
int ascii_hex_value(uint8_t c);

/* One or more ASCII letters, digits and `marks`. */
bool text_is_word(struct cursor text, const char *marks);
/* A name that a shell takes for a variable's. */
bool text_is_variable_name(struct cursor text);
/*
 * Whether fnmatch() with `flags` takes it for one of the patterns, which have spaces between and
 * under 64 bytes each. Text with a NUL, or longer than a path, matches none.
 */
bool text_matches_any(struct cursor text, const char *patterns, int flags);

static inline void memory_drop(void *pointer_to_pointer)
{
	free(*(void **)pointer_to_pointer);
}
#define AUTO_FREE __attribute__((cleanup(memory_drop)))

/* One code point. Overlong forms, surrogates and cut sequences are ERR_SYNTAX. */
MUST_USE err_t text_read_utf8(struct cursor *in, uint32_t *out);

/* Adds `text` with controls, direction overrides and invalid UTF-8 spelt as \xNN. */
void text_add_safe(struct buf *out, struct cursor text);
void text_add_hex(struct buf *out, struct cursor bytes);
void text_add_base64(struct buf *out, struct cursor bytes);
/* The padded standard alphabet, with no white space. */
MUST_USE err_t text_read_base64(struct cursor text, struct buf *out);
/* The same, but white space is passed over and padding is optional. */
MUST_USE err_t text_read_loose_base64(struct cursor text, struct buf *out);
/* A JSON string with its quotes, safe to print as it is. Invalid UTF-8 becomes U+FFFD. */
void text_add_json(struct buf *out, const char *text);
/* The same, cut so that it takes about `most_bytes` at most. */
void text_add_cut_json(struct buf *out, struct cursor text, size_t most_bytes);
/* Moves one character, which is not plain ASCII, from `text` into a JSON string. */
void text_escape_json(struct buf *out, struct cursor *text);
/* "812 B", "1.4 KiB", "2.0 GiB". */
void text_add_size(struct buf *out, uint64_t bytes);
/* `word` as a POSIX shell reads it back, quoted only where it must be. */
void text_add_shell_word(struct buf *out, const char *word);

/* Edits from one word to the other, for "did you mean". Words over 64 bytes are far apart. */
size_t text_distance(const char *a, const char *b);
