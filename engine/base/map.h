/* A hash table from a number and some bytes to a pointer; `{ 0 }` is an empty one. */
#pragma once

#include "base/cursor.h"

struct map_entry {
	uint64_t scope;
	struct cursor key; /* borrowed for as long as the map lives */
	void *value;
};

struct map {
	struct map_entry *entries; /* in the order added */
	size_t count;
	struct map_slot *slots;
	size_t slot_count;
};

void map_fini(struct map *map);

/* NULL if it is not there. */
void *map_get(const struct map *map, uint64_t scope, struct cursor key);
/* The pair must not be there already. */
MUST_USE err_t map_add(struct map *map, uint64_t scope, struct cursor key, void *value);
