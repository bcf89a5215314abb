/* Our standard input, lent to a command so that what it does not read stays for the next one. */
#pragma once

#include "base/cursor.h"

#include <sys/types.h>

enum { INPUT_PEEK_BYTES = 65536 };

struct input {
	mode_t kind;
	int mirror[2]; /* a pipe's bytes are copied through this one */
	int null;      /* and removed to here */
};

#define INPUT_EMPTY ((struct input){ .mirror = { -1, -1 }, .null = -1 })
MUST_USE err_t input_init(struct input *input);
void input_fini(struct input *input);

/* As read(), but a file, a pipe or a socket keeps the bytes. Call it once poll() finds some. */
ssize_t input_peek(const struct input *input, uint8_t out[INPUT_PEEK_BYTES]);
/* Removes bytes that were peeked at. */
void input_take(const struct input *input, size_t bytes);

/* A pipe, with a non-blocking ends[1] that is writable only when all has been read. */
MUST_USE err_t input_open_pipe(int ends[2]);

/* What large writes to such a pipe go through. `{ 0 }` is one that is not needed yet. */
struct input_funnel {
	bool is_open;
	int sockets[2], pipe[2];
};

void input_funnel_fini(struct input_funnel *funnel);
/* As write(), to such a pipe. */
ssize_t input_write_to_pipe(struct input_funnel *funnel, int end, struct cursor bytes);
/* How many of the bytes that were written to such a pipe have been read. */
size_t input_read_from_pipe(int end, size_t written);

/* A file in memory to fill. Once sealed, it can be read and sought in but not changed. */
int input_open_copy(void);
MUST_USE err_t input_seal_copy(int copy);
/* Where its reader stands, within its size. */
size_t input_read_from_copy(int copy);
