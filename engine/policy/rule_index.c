#include "policy/rule_index.h"

#include <endian.h>
#include <stdlib.h>

enum { SLOTS_PER_FILTER_WORD = 8 };

struct rule_slot {
	uint64_t hash;
	const struct rule *rule;
};

/* An address as two numbers, most significant first. */
struct halves {
	uint64_t high, low;
};

void rule_index_fini(struct rule_index *index)
{
	free(index->filter);
	free(index->slots);
	*index = (struct rule_index){ 0 };
}

static struct halves halves_of(const struct address *address)
{
	uint64_t words[2];

	memcpy(words, address->bytes, sizeof words);
	return (struct halves){ be64toh(words[0]), be64toh(words[1]) };
}

static uint64_t stir(uint64_t hash, uint64_t word)
{
	const uint64_t value = (hash ^ word) * 0x9e3779b97f4a7c15U;

	return value ^ value >> 32;
}

static uint64_t hash_name(uint64_t hash, struct cursor name)
{
	uint64_t word = 0;

	if (name.left < sizeof word) {
		for (size_t i = 0; i < name.left; i++)
			word = word << 8 | name.at[i];
		return stir(stir(hash, word), name.left);
	}
	for (size_t at = 0; name.left - at > sizeof word; at += sizeof word) {
		memcpy(&word, name.at + at, sizeof word);
		hash = stir(hash, word);
	}
	memcpy(&word, name.at + name.left - sizeof word, sizeof word);
	return stir(stir(hash, word), name.left);
}

static uint64_t hash_network(uint64_t hash, struct halves address, unsigned bits)
{
	if (bits > 64)
		return stir(stir(stir(hash, address.high), address.low >> (128 - bits)), bits);
	return stir(stir(hash, bits == 0 ? 0 : address.high >> (64 - bits)), bits);
}

/* The index's address is the seed, so patterns that collide cannot be prepared in advance. */
static uint64_t hash_pattern(const struct rule_index *index, const struct pattern *pattern)
{
	if (pattern->kind == PATTERN_NETWORK)
		return hash_network((uintptr_t)index, halves_of(&pattern->network),
				    pattern->prefix_bits);
	return hash_name(stir((uintptr_t)index, pattern->kind), pattern->name);
}

static uint64_t *filter_word(const struct rule_index *index, uint64_t hash)
{
	return &index->filter[((size_t)hash & (index->slot_count - 1)) / SLOTS_PER_FILTER_WORD];
}

static uint64_t filter_bits(uint64_t hash)
{
	return (uint64_t)1 << (hash >> 58) | (uint64_t)1 << (hash >> 52 & 63) |
	       (uint64_t)1 << (hash >> 46 & 63);
}

static bool may_hold(const struct rule_index *index, uint64_t hash)
{
	return (*filter_word(index, hash) & filter_bits(hash)) == filter_bits(hash);
}

static void place(struct rule_index *index, struct rule_slot slot)
{
	size_t at = (size_t)slot.hash & (index->slot_count - 1);

	while (index->slots[at].rule)
		at = (at + 1) & (index->slot_count - 1);
	index->slots[at] = slot;
	*filter_word(index, slot.hash) |= filter_bits(slot.hash);
}

static MUST_USE err_t grow(struct rule_index *index)
{
	const size_t slot_count = index->slots ? 2 * index->slot_count : SLOTS_PER_FILTER_WORD;
	struct rule_index larger = {
		.filter = calloc(slot_count / SLOTS_PER_FILTER_WORD, sizeof *larger.filter),
		.slots = calloc(slot_count, sizeof *larger.slots),
		.count = index->count,
		.slot_count = slot_count,
	};

	if (!larger.filter || !larger.slots) {
		rule_index_fini(&larger);
		return ERR_MEMORY;
	}
	for (size_t i = 0; index->slots && i < index->slot_count; i++)
		if (index->slots[i].rule)
			place(&larger, index->slots[i]);
	rule_index_fini(index);
	*index = larger;
	return ERR_NONE;
}

err_t rule_index_add(struct rule_index *index, const struct rule *rule)
{
	if (index->count == index->slot_count / 2)
		TRY(grow(index));
	place(index, (struct rule_slot){ hash_pattern(index, &rule->pattern), rule });
	index->count++;
	return ERR_NONE;
}

const struct rule_slot *rule_index_prefetch(const struct rule_index *index,
					    const struct pattern *pattern)
{
	const uint64_t hash = hash_pattern(index, pattern);

	if (index->count == 0 || !may_hold(index, hash))
		return NULL;

	const struct rule_slot *slot = &index->slots[(size_t)hash & (index->slot_count - 1)];

	__builtin_prefetch(slot);
	return slot;
}

/* A rule's text lies just after it. */
void rule_slot_prefetch(const struct rule_slot *slot)
{
	if (!slot || !slot->rule)
		return;
	__builtin_prefetch(slot->rule);
	__builtin_prefetch(&slot->rule->text);
	__builtin_prefetch(slot->rule + 1);
}

const struct rule *rule_index_get(const struct rule_index *index, const struct pattern *pattern)
{
	const uint64_t hash = hash_pattern(index, pattern);
	const size_t mask = index->slot_count - 1;

	if (index->count == 0 || !may_hold(index, hash))
		return NULL;
	for (size_t at = (size_t)hash & mask; index->slots[at].rule; at = (at + 1) & mask) {
		const struct rule *rule = index->slots[at].rule;

		if (index->slots[at].hash == hash && pattern_equal(&rule->pattern, pattern))
			return rule;
	}
	return NULL;
}

size_t rule_index_skip_lengths(const struct rule_index *index, const struct address *address,
			       const uint8_t *lengths, size_t count)
{
	const struct halves halves = halves_of(address);
	size_t skipped = 0;

	while (skipped < count &&
	       !may_hold(index, hash_network((uintptr_t)index, halves, lengths[skipped])))
		skipped++;
	return skipped;
}
