/* Many small objects with one lifetime; `{ 0 }` is an empty arena. */
#pragma once

#include "base/cursor.h"

struct arena {
	struct arena_block *newest;
};

/* Wipes all that it handed out. */
void arena_fini(struct arena *arena);
#define AUTO_ARENA __attribute__((cleanup(arena_fini)))

/* Zeroed and aligned for pointers and 64-bit numbers, or NULL. */
void *arena_take(struct arena *arena, size_t size);
/* A copy with a NUL after it, or NULL. */
char *arena_copy(struct arena *arena, struct cursor bytes);
