#pragma once

#include <stdlib.h>

/* The array, moved if that makes room for one more item. NULL without memory: it stays as it is. */
static inline void *array_with_room(void *items, size_t count, size_t *capacity, size_t item_bytes)
{
	if (count < *capacity)
		return items;

	const size_t larger = *capacity ? 2 * *capacity : 16;
	void *moved = reallocarray(items, larger, item_bytes);

	if (moved)
		*capacity = larger;
	return moved;
}
