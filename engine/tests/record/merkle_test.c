#include "tests/support/record.h"

enum { MOST_LEAVES = 33 };

/* The published vectors of RFC 6962's reference implementations. */
static void vector_leaves(struct digest out[8])
{
	static const struct cursor data[] = {
		{ (const uint8_t *)"", 0 },         { (const uint8_t *)"\0", 1 },
		{ (const uint8_t *)"\x10", 1 },     { (const uint8_t *)" !", 2 },
		{ (const uint8_t *)"01", 2 },       { (const uint8_t *)"@ABC", 4 },
		{ (const uint8_t *)"PQRSTUVW", 8 }, { (const uint8_t *)"`abcdefghijklmno", 16 },
	};

	for (size_t i = 0; i < COUNT_OF(data); i++)
		out[i] = merkle_leaf(data[i]);
}

Test(merkle, roots_match_the_published_vectors)
{
	static const char *const roots[] = {
		"e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855",
		"6e340b9cffb37a989ca544e6bb780a2c78901d3fb33738768511a30617afa01d",
		"fac54203e7cc696cf0dfcb42c92a1d9dbaf70ad9e621f4bd8d98662f00e3c125",
		"aeb6bcfe274b70a14fb067a5e5578264db0fa9b51af5e0ba159158f329e06e77",
		"d37ee418976dd95753c1c73862b9398fa2a2cf9b4ff0fdfe8b30cd95209614b7",
		"4e3bbb1f7b478dcfe71fb631631519a3bca12c9aefca1612bfce4c13a86264d4",
		"76e67dadbcdf1e10e1b74ddc608abd2f98dfb16fbce75277b5232a127f2087ef",
		"ddb89be403809e325750d3d263cd78929c2942b7942a34b77e122c9594a74c8c",
		"5dc9da79a70659a9ad559cb701ded9a2ab9d823aad2f4960cfe370eff4604328",
	};
	struct digest leaves[8];
	char hex[DIGEST_HEX_SIZE];

	vector_leaves(leaves);
	for (size_t size = 0; size < COUNT_OF(roots); size++) {
		const struct digest root = merkle_root_of(leaves, size);

		digest_format(&root, hex);
		cr_expect_str_eq(hex, roots[size]);
	}
}

#define LEAF_0 "bjQLnP+zepicpUTmu3gKLHiQHT+zNzh2hRGjBhevoB0=\n"
#define LEAF_1 "lqKW0iTyhcZ77pPDD4owkVfw2qNdxbh+QQt4YwoJz8c=\n"
#define LEAF_4 "vBoGQ7EuTS18d5GPROD095qDi2z57FtcKD4fTYhZnms=\n"
#define LEAF_6 "sIaT7C5yFZcTBkHoIR5+7cy0wmQTlj7ubB4u0W/7Gl8=\n"
#define NODE_0_1 "+sVCA+fMaWzw38tCySodnbr3CtnmIfS9jZhmLwDjwSU=\n"
#define NODE_2_3 "Xwg/ChozygdqlSeYMlgNs+DvRYS9/x9UyKNg9Q3jAx4=\n"
#define NODE_4_5 "DrxdNDf74tsVi58Sah0RjjCBgQMdCpSfje3t68VY72o=\n"
#define NODE_6_7 "yoVOoSjtBQtBs1/8G4e46yveRh6eO1WW7Oa51ZdaCuA=\n"
#define NODE_0_3 "037kGJdt2VdTwcc4Yrk5j6Kiz5tP8P3+izDNlSCWFLc=\n"
#define NODE_4_7 "a0eq8p7jwq+a+Im8H7klTavTEXfxYjLdaqsDXKOb9uQ=\n"

Test(merkle, proofs_match_the_published_vectors)
{
	static const struct {
		void (*prove)(const struct digest *, uint64_t, uint64_t, struct proof *);
		uint64_t from, size;
		const char *lines;
	} rows[] = {
		{ merkle_prove_inclusion, 0, 8, LEAF_1 NODE_2_3 NODE_4_7 "\n" },
		{ merkle_prove_inclusion, 5, 8, LEAF_4 NODE_6_7 NODE_0_3 "\n" },
		{ merkle_prove_inclusion, 2, 3, NODE_0_1 "\n" },
		{ merkle_prove_inclusion, 1, 5, LEAF_0 NODE_2_3 LEAF_4 "\n" },
		{ merkle_prove_consistency, 1, 8, LEAF_1 NODE_2_3 NODE_4_7 "\n" },
		{ merkle_prove_consistency, 6, 8, NODE_4_5 NODE_6_7 NODE_0_3 "\n" },
		{ merkle_prove_consistency, 0, 5, "\n" },
		{ merkle_prove_consistency, 2, 5, NODE_2_3 LEAF_4 "\n" },
		{ merkle_prove_consistency, 6, 7, NODE_4_5 LEAF_6 NODE_0_3 "\n" },
	};
	struct digest leaves[8];
	struct proof proof;

	vector_leaves(leaves);
	for (size_t i = 0; i < COUNT_OF(rows); i++) {
		AUTO_BUF struct buf text = { 0 };

		rows[i].prove(leaves, rows[i].size, rows[i].from, &proof);
		proof_write(&proof, &text);
		cr_expect_str_eq(buf_text(&text), rows[i].lines, "row %zu", i);
	}
}

static void numbered_leaves(struct digest out[MOST_LEAVES])
{
	for (size_t i = 0; i < MOST_LEAVES; i++)
		out[i] = merkle_leaf(cursor_of(&i, sizeof i));
}

static struct tree_head head_of(const struct digest *leaves, uint64_t size)
{
	return (struct tree_head){ size, merkle_root_of(leaves, size) };
}

/* Way 0 adds a hash, way 1 drops the last, and each further way changes one. */
static struct proof spoilt(struct proof proof, size_t way)
{
	if (way == 0)
		proof.items[proof.count++] = (struct digest){ 0 };
	else if (way == 1)
		proof.count = proof.count > 0 ? proof.count - 1 : 2;
	else
		proof.items[way - 2].bytes[DIGEST_BYTES - 1] ^= 1;
	return proof;
}

static bool inclusion_is_exact(const struct digest *leaves, uint64_t size, uint64_t index)
{
	const struct tree_head head = head_of(leaves, size);
	struct proof proof;

	merkle_prove_inclusion(leaves, size, index, &proof);
	for (size_t way = 0; way < proof.count + 2; way++) {
		const struct proof bad = spoilt(proof, way);

		if (merkle_includes(&head, index, &leaves[index], &bad))
			return false;
	}
	for (uint64_t claimed = 0; claimed <= size + 1; claimed++)
		if (merkle_includes(&head, claimed, &leaves[index], &proof) != (claimed == index))
			return false;
	return !merkle_includes(&(struct tree_head){ 2 * size + 1, head.root }, index,
				&leaves[index], &proof);
}

static bool consistency_is_exact(const struct digest *leaves, uint64_t size, uint64_t old_size)
{
	const struct tree_head head = head_of(leaves, size), old = head_of(leaves, old_size);
	const struct tree_head other_old = { old_size, merkle_leaf(cursor_of_text("other")) };
	const struct tree_head other = { size, other_old.root };
	const struct proof none = { 0 };
	struct proof proof;

	merkle_prove_consistency(leaves, size, old_size, &proof);
	for (size_t way = 0; way < proof.count + 2; way++) {
		const struct proof bad = spoilt(proof, way);

		if (merkle_extends(&head, &old, &bad))
			return false;
	}
	if (old_size > 0 &&
	    (merkle_extends(&head, &other_old, &proof) || merkle_extends(&other, &old, &proof)))
		return false;
	if (old_size < size &&
	    (merkle_extends(&old, &head, &proof) || merkle_extends(&old, &head, &none)))
		return false;
	return merkle_extends(&head, &old, &proof) &&
	       merkle_extends(&head, &old, &none) == (proof.count == 0);
}

Test(merkle, only_the_exact_proof_is_accepted)
{
	struct digest leaves[MOST_LEAVES];

	numbered_leaves(leaves);
	for (unsigned size = 0; size <= MOST_LEAVES; size++) {
		for (unsigned at = 0; at <= size; at++) {
			if (at < size && !inclusion_is_exact(leaves, size, at))
				cr_assert_fail("inclusion of %u in %u", at, size);
			if (!consistency_is_exact(leaves, size, at))
				cr_assert_fail("consistency of %u with %u", at, size);
		}
	}
}

Test(merkle, a_path_longer_than_the_tree_is_high_is_refused)
{
	struct digest leaves[MOST_LEAVES];
	struct proof proof;

	numbered_leaves(leaves);
	merkle_prove_inclusion(leaves, 4, 3, &proof);
	cr_expect_not(merkle_includes(&(struct tree_head){ 2, merkle_root_of(leaves, 4) }, 1,
				      &leaves[3], &proof));
}
