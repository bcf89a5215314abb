/* The hash tree of RFC 6962, section 2.1. */
#pragma once

#include "record/digest.h"

enum { MERKLE_MAX_LEVELS = 64 };

/* A tree that can only grow, in constant memory. `{ 0 }` is the empty one. */
struct merkle {
	uint64_t size;
	struct digest subtrees[MERKLE_MAX_LEVELS]; /* one for each set bit of the size */
};

/* What a checkpoint says of a tree. */
struct tree_head {
	uint64_t size;
	struct digest root;
};

struct proof {
	size_t count;
	struct digest items[MERKLE_MAX_LEVELS + 1];
};

struct digest merkle_leaf(struct cursor data);
void merkle_add(struct merkle *tree, const struct digest *leaf);
struct tree_head merkle_head(const struct merkle *tree);

/* These need every leaf hash. */
struct digest merkle_root_of(const struct digest *leaves, uint64_t size);
/* index < size. */
void merkle_prove_inclusion(const struct digest *leaves, uint64_t size, uint64_t index,
			    struct proof *out);
/* old_size <= size. */
void merkle_prove_consistency(const struct digest *leaves, uint64_t size, uint64_t old_size,
			      struct proof *out);

bool merkle_includes(const struct tree_head *head, uint64_t index, const struct digest *leaf,
		     const struct proof *proof);
bool merkle_extends(const struct tree_head *head, const struct tree_head *old,
		    const struct proof *proof);
