/* Borrowed, untrusted bytes. A failed read moves nothing. Numbers are big-endian. */
#pragma once

#include "base/err.h"

#include <string.h>

struct cursor {
	const uint8_t *at;
	size_t left;
};

/* For printf: "%.*s", CURSOR_ARGS(c). */
#define CURSOR_ARGS(c) (int)(c).left, (const char *)(c).at

static inline struct cursor cursor_of(const void *bytes, size_t len)
{
	return (struct cursor){ .at = bytes, .left = len };
}

static inline struct cursor cursor_of_text(const char *text)
{
	return cursor_of(text, strlen(text));
}

static inline bool cursor_equal(struct cursor a, struct cursor b)
{
	return a.left == b.left && (a.left == 0 || memcmp(a.at, b.at, a.left) == 0);
}

MUST_USE err_t cursor_take(struct cursor *c, size_t n, struct cursor *out);
MUST_USE err_t cursor_skip(struct cursor *c, size_t n);
MUST_USE err_t cursor_copy(struct cursor *c, size_t n, void *out);
MUST_USE err_t cursor_u8(struct cursor *c, uint8_t *out);
MUST_USE err_t cursor_u16(struct cursor *c, uint16_t *out);
MUST_USE err_t cursor_u32(struct cursor *c, uint32_t *out);
MUST_USE err_t cursor_u64(struct cursor *c, uint64_t *out);
/* The bytes before the next `separator`, which is passed over. ERR_SHORT if there is none. */
MUST_USE err_t cursor_until(struct cursor *c, uint8_t separator, struct cursor *out);
/* The same, but with no separator it takes all that is left. */
struct cursor cursor_field(struct cursor *c, uint8_t separator);
/* Takes all before the next white space or one of `ends`, which stays. */
struct cursor cursor_word(struct cursor *c, const char *ends);
/* A length in `length_bytes` bytes, at most 4, and then that many bytes. */
MUST_USE err_t cursor_counted(struct cursor *c, size_t length_bytes, struct cursor *out);
/* A NUL-terminated string, as buf_add_string() writes it. *out points into the bytes. */
MUST_USE err_t cursor_string(struct cursor *c, const char **out);

/* Passes over `prefix` if it comes next. */
bool cursor_eat(struct cursor *c, const char *prefix);
bool cursor_is(struct cursor c, const char *text);
/* The same, ignoring ASCII case. */
bool cursor_is_folded(struct cursor c, const char *text);
/* Without spaces, tabs and line ends on either side. */
struct cursor cursor_trim(struct cursor c);
/* All of `c` as decimal digits. ERR_LIMIT above `max`. */
MUST_USE err_t cursor_decimal(struct cursor c, uint64_t max, uint64_t *out);
/* All of `c` as a C string. ERR_SYNTAX with a NUL inside, ERR_LIMIT if it does not fit. */
MUST_USE err_t cursor_to_text(struct cursor c, size_t size, char *out);
