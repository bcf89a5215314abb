/* TLS messages, put together for tests. */
#pragma once

#include "tests/support/bytes.h"

#define ZEROS_16 "\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0"
#define VERSION_AND_RANDOM "\3\3" ZEROS_16 ZEROS_16
#define HELLO_START                     \
	VERSION_AND_RANDOM "\0"         \
			   "\0\2\x13\1" \
			   "\1\0"
#define NAME_EXTENSION "\0\0\0\x0b\0\x09\0\0\6a.Test"

static inline void add_vector16(struct buf *out, struct cursor bytes)
{
	buf_add_u16(out, (uint16_t)bytes.left);
	buf_add_cursor(out, bytes);
}

static inline void add_hello_body(struct buf *out, struct cursor extensions)
{
	buf_add_cursor(out, BYTES(HELLO_START));
	add_vector16(out, extensions);
}
