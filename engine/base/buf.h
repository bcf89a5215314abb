/*
 * A growing queue of bytes; `{ 0 }` is an empty one. A failed allocation sticks: later additions
 * are dropped, so build a whole message and ask buf_status() once before using it.
 */
#pragma once

#include "base/cursor.h"

struct buf {
	uint8_t *store;
	size_t start, len, capacity;
	bool failed;
	bool secret; /* wipe the bytes whenever memory is given back */
};

void buf_fini(struct buf *b);
#define AUTO_BUF __attribute__((cleanup(buf_fini)))

MUST_USE err_t buf_status(const struct buf *b);
/* Both stay valid until the next change. The text is always NUL-terminated. */
struct cursor buf_view(const struct buf *b);
const char *buf_text(const struct buf *b);

void buf_add(struct buf *b, const void *bytes, size_t n);
void buf_add_cursor(struct buf *b, struct cursor bytes);
void buf_add_text(struct buf *b, const char *text);
/* The text and its NUL, for cursor_string(). */
void buf_add_string(struct buf *b, const char *text);
void buf_addf(struct buf *b, const char *format, ...) PRINTF_LIKE(2, 3);
void buf_add_u8(struct buf *b, uint8_t value);
void buf_add_u16(struct buf *b, uint16_t value);
void buf_add_u32(struct buf *b, uint32_t value);
void buf_add_u64(struct buf *b, uint64_t value);

/* Room for `n` more bytes, or NULL. Say with buf_commit() how many were written there. */
uint8_t *buf_reserve(struct buf *b, size_t n);
void buf_commit(struct buf *b, size_t n);

/* Drops the first `n` bytes. */
void buf_consume(struct buf *b, size_t n);
/* Keeps only the first `n` bytes. */
void buf_truncate(struct buf *b, size_t n);
