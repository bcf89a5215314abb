#include "base/map.h"

#include <stdlib.h>

enum { FIRST_SLOT_COUNT = 16, MOST_SLOTS = 1 << 30 };

/* Small, so that a miss in a large table touches little memory. */
struct map_slot {
	uint32_t tag;
	uint32_t entry; /* counted from 1; 0 marks a free slot */
};

void map_fini(struct map *map)
{
	free(map->entries);
	free(map->slots);
	*map = (struct map){ 0 };
}

static uint64_t mix(uint64_t value)
{
	value = (value ^ value >> 32) * 0x9e3779b97f4a7c15U;
	return value ^ value >> 29;
}

/* The table's own address is the seed, so keys that collide cannot be prepared in advance. */
static uint64_t hash_of(const struct map *map, uint64_t scope, struct cursor key)
{
	uint64_t hash = mix(mix((uintptr_t)map->slots + key.left) ^ scope), word;
	size_t at = 0;

	for (; key.left - at >= sizeof word; at += sizeof word) {
		memcpy(&word, key.at + at, sizeof word);
		hash = mix(mix(hash ^ word));
	}
	for (word = 0; at < key.left; at++)
		word = word << 8 | key.at[at];
	return mix(mix(hash ^ word));
}

void *map_get(const struct map *map, uint64_t scope, struct cursor key)
{
	if (map->count == 0)
		return NULL;

	const uint64_t hash = hash_of(map, scope, key);
	const size_t mask = map->slot_count - 1;

	for (size_t at = (size_t)hash & mask; map->slots[at].entry; at = (at + 1) & mask) {
		const struct map_entry *entry = &map->entries[map->slots[at].entry - 1];

		if (map->slots[at].tag == hash >> 32 && entry->scope == scope &&
		    cursor_equal(entry->key, key))
			return entry->value;
	}
	return NULL;
}

static void place(struct map *map, size_t index)
{
	const uint64_t hash = hash_of(map, map->entries[index].scope, map->entries[index].key);
	const size_t mask = map->slot_count - 1;
	size_t at = (size_t)hash & mask;

	while (map->slots[at].entry)
		at = (at + 1) & mask;
	map->slots[at] = (struct map_slot){ (uint32_t)(hash >> 32), (uint32_t)index + 1 };
}

static MUST_USE err_t grow(struct map *map)
{
	const size_t slot_count = map->slot_count ? 2 * map->slot_count : FIRST_SLOT_COUNT;

	if (slot_count > MOST_SLOTS)
		return ERR_MEMORY;

	struct map_entry *entries = reallocarray(map->entries, slot_count / 2, sizeof *entries);

	if (!entries)
		return ERR_MEMORY;
	map->entries = entries;

	struct map_slot *slots = calloc(slot_count, sizeof *slots);

	if (!slots)
		return ERR_MEMORY;
	free(map->slots);
	map->slots = slots;
	map->slot_count = slot_count;
	for (size_t i = 0; i < map->count; i++)
		place(map, i);
	return ERR_NONE;
}

err_t map_add(struct map *map, uint64_t scope, struct cursor key, void *value)
{
	if (map->count == map->slot_count / 2)
		TRY(grow(map));
	map->entries[map->count] = (struct map_entry){ scope, key, value };
	place(map, map->count++);
	return ERR_NONE;
}
