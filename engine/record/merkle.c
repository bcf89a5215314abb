#include "record/merkle.h"

struct digest merkle_leaf(struct cursor data)
{
	static const uint8_t prefix = 0;
	struct digester digester;

	digester_init(&digester);
	digester_add(&digester, cursor_of(&prefix, 1));
	digester_add(&digester, data);
	return digester_finish(&digester);
}

static struct digest node(struct digest left, struct digest right)
{
	uint8_t bytes[1 + 2 * DIGEST_BYTES] = { 1 };

	memcpy(bytes + 1, left.bytes, DIGEST_BYTES);
	memcpy(bytes + 1 + DIGEST_BYTES, right.bytes, DIGEST_BYTES);
	return digest_of(cursor_of(bytes, sizeof bytes));
}

void merkle_add(struct merkle *tree, const struct digest *leaf)
{
	struct digest carried = *leaf;
	unsigned level = 0;

	for (; tree->size >> level & 1; level++)
		carried = node(tree->subtrees[level], carried);
	tree->subtrees[level] = carried;
	tree->size++;
}

struct tree_head merkle_head(const struct merkle *tree)
{
	if (tree->size == 0)
		return (struct tree_head){ .root = digest_of(cursor_of("", 0)) };

	unsigned level = (unsigned)__builtin_ctzll(tree->size);
	struct digest root = tree->subtrees[level];

	while (++level < MERKLE_MAX_LEVELS)
		if (tree->size >> level & 1)
			root = node(tree->subtrees[level], root);
	return (struct tree_head){ .size = tree->size, .root = root };
}

struct digest merkle_root_of(const struct digest *leaves, uint64_t size)
{
	struct merkle tree = { 0 };

	for (uint64_t i = 0; i < size; i++)
		merkle_add(&tree, &leaves[i]);
	return merkle_head(&tree).root;
}

/* A proof is found from the root downward, and written from the leaf upward. */
static void put_first(struct proof *proof, struct digest hash)
{
	memmove(proof->items + 1, proof->items, proof->count++ * sizeof hash);
	proof->items[0] = hash;
}

struct subtree {
	uint64_t start, size;
};

/* Steps into the half that holds leaf `index`, and adds the other half's root to the proof. */
static void descend(const struct digest *leaves, uint64_t index, struct subtree *part,
		    struct proof *proof)
{
	const uint64_t half = UINT64_C(1) << (63 - __builtin_clzll(part->size - 1));
	const struct subtree left = { part->start, half };
	const struct subtree right = { part->start + half, part->size - half };
	const struct subtree other = index < right.start ? right : left;

	put_first(proof, merkle_root_of(leaves + other.start, other.size));
	*part = index < right.start ? left : right;
}

void merkle_prove_inclusion(const struct digest *leaves, uint64_t size, uint64_t index,
			    struct proof *out)
{
	struct subtree part = { 0, size };

	REQUIRE(index < size);
	out->count = 0;
	while (part.size > 1)
		descend(leaves, index, &part, out);
}

void merkle_prove_consistency(const struct digest *leaves, uint64_t size, uint64_t old_size,
			      struct proof *out)
{
	struct subtree part = { 0, size };

	REQUIRE(old_size <= size);
	out->count = 0;
	if (old_size == 0)
		return;
	while (part.start + part.size != old_size)
		descend(leaves, old_size - 1, &part, out);
	/* A part that starts the tree is the old root, which the checker already has. */
	if (part.start > 0)
		put_first(out, merkle_root_of(leaves + part.start, part.size));
}

/* RFC 9162, sections 2.1.3.2 and 2.1.4.2: a node on its way up to the root. */
struct climb {
	uint64_t index, last;
	struct digest root, old_root; /* the old tree takes only the hashes on the left */
};

static bool climb_to_root(struct climb *c, const struct digest *hashes, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		if (c->last == 0)
			return false;
		if (c->index & 1 || c->index == c->last) {
			c->root = node(hashes[i], c->root);
			c->old_root = node(hashes[i], c->old_root);
			for (; !(c->index & 1); c->index /= 2)
				c->last /= 2;
		} else {
			c->root = node(c->root, hashes[i]);
		}
		c->index /= 2;
		c->last /= 2;
	}
	return c->last == 0;
}

bool merkle_includes(const struct tree_head *head, uint64_t index, const struct digest *leaf,
		     const struct proof *proof)
{
	struct climb c = { .index = index, .last = head->size - 1, .root = *leaf };

	return index < head->size && climb_to_root(&c, proof->items, proof->count) &&
	       digest_equal(&c.root, &head->root);
}

bool merkle_extends(const struct tree_head *head, const struct tree_head *old,
		    const struct proof *proof)
{
	if (old->size > head->size)
		return false;
	if (old->size == head->size)
		return proof->count == 0 && digest_equal(&old->root, &head->root);
	if (old->size == 0 || proof->count == 0)
		return old->size == 0 && proof->count == 0;

	const bool old_is_subtree = (old->size & (old->size - 1)) == 0;
	const size_t used = old_is_subtree ? 0 : 1;
	const struct digest start = old_is_subtree ? old->root : proof->items[0];
	struct climb c = { old->size - 1, head->size - 1, start, start };

	for (; c.index & 1; c.index /= 2)
		c.last /= 2;
	return climb_to_root(&c, proof->items + used, proof->count - used) &&
	       digest_equal(&c.old_root, &old->root) && digest_equal(&c.root, &head->root);
}
