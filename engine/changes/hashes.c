#include "changes/hashes.h"

#include <endian.h>
#include <stdlib.h>

static uint64_t hash_of(struct cursor text)
{
	uint64_t hash = 0xcbf29ce484222325;

	for (size_t i = 0; i < text.left; i++)
		hash = (hash ^ text.at[i]) * 0x100000001b3;
	return hash;
}

static int compare_hashes(const void *a, const void *b)
{
	return memcmp(a, b, sizeof(uint64_t));
}

void hashes_add(struct buf *set, struct cursor text)
{
	buf_add_u64(set, hash_of(text));
}

void hashes_sort(struct buf *set)
{
	if (set->len > 0)
		qsort(set->store + set->start, set->len / sizeof(uint64_t), sizeof(uint64_t),
		      compare_hashes);
}

bool hashes_have(struct cursor sorted, struct cursor text)
{
	const uint64_t hash = htobe64(hash_of(text));

	return sorted.left > 0 &&
	       bsearch(&hash, sorted.at, sorted.left / sizeof hash, sizeof hash, compare_hashes);
}
