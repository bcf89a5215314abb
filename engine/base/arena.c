#include "base/arena.h"

#include <stdlib.h>

enum { FIRST_BLOCK_BYTES = 2048, LARGEST_BLOCK_BYTES = 1 << 20, ALIGNMENT = 8 };

struct arena_block {
	struct arena_block *older;
	size_t used, capacity;
	_Alignas(ALIGNMENT) uint8_t bytes[];
};

void arena_fini(struct arena *arena)
{
	while (arena->newest) {
		struct arena_block *block = arena->newest;

		arena->newest = block->older;
		explicit_bzero(block->bytes, block->used);
		free(block);
	}
}

static struct arena_block *add_block(struct arena *arena, size_t size)
{
	size_t capacity = arena->newest ? 2 * arena->newest->capacity : FIRST_BLOCK_BYTES;

	if (capacity > LARGEST_BLOCK_BYTES)
		capacity = LARGEST_BLOCK_BYTES;
	if (capacity < size)
		capacity = size;

	struct arena_block *block = malloc(sizeof *block + capacity);

	if (!block)
		return NULL;
	*block = (struct arena_block){ .older = arena->newest, .capacity = capacity };
	arena->newest = block;
	return block;
}

void *arena_take(struct arena *arena, size_t size)
{
	struct arena_block *block = arena->newest;

	if (size > SIZE_MAX / 4)
		return NULL;
	size = (size + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
	if (!block || size > block->capacity - block->used)
		block = add_block(arena, size);
	if (!block)
		return NULL;
	block->used += size;
	return memset(block->bytes + block->used - size, 0, size);
}

char *arena_copy(struct arena *arena, struct cursor bytes)
{
	char *copy = arena_take(arena, bytes.left + 1);

	if (copy && bytes.left > 0)
		memcpy(copy, bytes.at, bytes.left);
	return copy;
}
