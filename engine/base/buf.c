#include "base/buf.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

enum { FIRST_CAPACITY = 256 };

static void release_store(struct buf *b)
{
	if (b->secret && b->store)
		explicit_bzero(b->store, b->capacity);
	free(b->store);
}

void buf_fini(struct buf *b)
{
	release_store(b);
	*b = (struct buf){ .secret = b->secret };
}

err_t buf_status(const struct buf *b)
{
	return b->failed ? ERR_MEMORY : ERR_NONE;
}

const char *buf_text(const struct buf *b)
{
	return b->store ? (const char *)b->store + b->start : "";
}

struct cursor buf_view(const struct buf *b)
{
	return cursor_of(buf_text(b), b->len);
}

static bool grow(struct buf *b, size_t needed)
{
	/* The slack keeps a queue that is read as fast as it is filled from moving at each step. */
	const size_t roomy = needed + b->len;
	const size_t capacity = roomy < FIRST_CAPACITY ? FIRST_CAPACITY : roomy;

	if (b->store && roomy <= b->capacity) {
		memmove(b->store, b->store + b->start, b->len + 1);
		b->start = 0;
		return true;
	}
	uint8_t *store = malloc(capacity);

	if (!store)
		return false;
	memcpy(store, buf_text(b), b->len + 1);
	release_store(b);
	b->store = store;
	b->capacity = capacity;
	b->start = 0;
	return true;
}

uint8_t *buf_reserve(struct buf *b, size_t n)
{
	if (b->failed || n > SIZE_MAX / 4 - b->len ||
	    (n >= b->capacity - b->start - b->len && !grow(b, b->len + n + 1))) {
		b->failed = true;
		return NULL;
	}
	return b->store + b->start + b->len;
}

void buf_commit(struct buf *b, size_t n)
{
	REQUIRE(n < b->capacity - b->start - b->len);
	b->len += n;
	b->store[b->start + b->len] = '\0';
}

void buf_add(struct buf *b, const void *bytes, size_t n)
{
	uint8_t *room = n ? buf_reserve(b, n) : NULL;

	if (!room)
		return;
	memcpy(room, bytes, n);
	buf_commit(b, n);
}

void buf_add_cursor(struct buf *b, struct cursor bytes)
{
	buf_add(b, bytes.at, bytes.left);
}

void buf_add_text(struct buf *b, const char *text)
{
	buf_add(b, text, strlen(text));
}

void buf_add_string(struct buf *b, const char *text)
{
	buf_add(b, text, strlen(text) + 1);
}

void buf_addf(struct buf *b, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	const int len = vsnprintf(NULL, 0, format, args);
	va_end(args);

	uint8_t *room = buf_reserve(b, len < 0 ? SIZE_MAX : (size_t)len);

	if (!room)
		return;
	va_start(args, format);
	(void)vsnprintf((char *)room, (size_t)len + 1, format, args);
	va_end(args);
	buf_commit(b, (size_t)len);
}

void buf_add_u8(struct buf *b, uint8_t value)
{
	buf_add(b, &value, 1);
}

void buf_add_u16(struct buf *b, uint16_t value)
{
	const uint8_t bytes[] = { (uint8_t)(value >> 8), (uint8_t)value };

	buf_add(b, bytes, sizeof bytes);
}

void buf_add_u32(struct buf *b, uint32_t value)
{
	buf_add_u16(b, (uint16_t)(value >> 16));
	buf_add_u16(b, (uint16_t)value);
}

void buf_add_u64(struct buf *b, uint64_t value)
{
	buf_add_u32(b, (uint32_t)(value >> 32));
	buf_add_u32(b, (uint32_t)value);
}

void buf_consume(struct buf *b, size_t n)
{
	REQUIRE(n <= b->len);
	b->start += n;
	b->len -= n;
	if (b->len == 0)
		buf_truncate(b, 0);
}

void buf_truncate(struct buf *b, size_t n)
{
	REQUIRE(n <= b->len);
	b->len = n;
	if (n == 0)
		b->start = 0;
	if (b->store)
		b->store[b->start + n] = '\0';
}
