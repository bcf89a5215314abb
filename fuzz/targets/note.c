/* Checkpoints, proof files, verifier keys and trust files. What is accepted has one spelling. */
#include "fuzz.h"
#include "verify/trust.h"

static void try_checkpoint(struct cursor input, const struct public_key *key)
{
	AUTO_BUF struct buf text = { 0 };
	struct checkpoint checkpoint;
	struct cursor in = input;

	if (checkpoint_read(&in, &checkpoint) != ERR_NONE) {
		REQUIRE(in.left == input.left);
		return;
	}
	REQUIRE(checkpoint.text.left + 1 + checkpoint.signatures.left + in.left == input.left);
	checkpoint_add_text(checkpoint.origin, &checkpoint.head, &text);
	REQUIRE(fuzz_same(buf_view(&text), fuzz_take(&input, text.len)));
	REQUIRE(checkpoint_first_signer(&checkpoint).left > 0);
	/* That key has signed one checkpoint only. */
	if (checkpoint_check(&checkpoint, key) == SIGNATURE_GOOD)
		REQUIRE(checkpoint.head.size == 13 && checkpoint.text.left == text.len);
}

static void try_proof(struct cursor input)
{
	AUTO_BUF struct buf text = { 0 };
	struct log_proof proof;

	if (log_proof_read(input, &proof) != ERR_NONE)
		return;
	buf_addf(&text, NOTE_PROOF_PREFIX "%llu\n", (unsigned long long)proof.index);
	proof_write(&proof.path, &text);
	buf_add_cursor(&text, proof.note);
	REQUIRE(fuzz_same(buf_view(&text), input));

	const struct tree_head *head = &proof.checkpoint.head;
	const struct digest stranger = merkle_leaf(input);

	REQUIRE(!merkle_includes(head, proof.index, &stranger, &proof.path));
	REQUIRE(proof.index == 0 ||
		!merkle_extends(head, &(struct tree_head){ proof.index, stranger }, &proof.path));
}

static void try_trust(struct cursor input)
{
	AUTO_BUF struct buf text = { 0 };
	struct trust trust, again;
	struct why why;

	if (trust_parse(input, &why, &trust) != ERR_NONE)
		return;
	REQUIRE(trust.signer_count > 0 && trust.quorum > 0);
	trust_write(&trust, &text);
	REQUIRE(trust_parse(buf_view(&text), &why, &again) == ERR_NONE);
	REQUIRE(again.signer_count == trust.signer_count &&
		again.witness_count == trust.witness_count);
}

void fuzz_one(struct cursor input)
{
	static const char *const keys[] = {
		"tracekit.example.org/log/0190f3a0-test+070965d6+AZsfhHkc/"
		"HZjBFhU04netcqVRJ2HXydqg4QLBgqznPxx",
		"witness.example.org/w1+257cc7f1+BGG3op9v3HIXXDPBmFc/0CioJHhGCXc+pyvvFPlBZdYO",
	};
	struct public_key key;

	for (size_t i = 0; i < COUNT_OF(keys); i++) {
		REQUIRE(public_key_parse(cursor_of_text(keys[i]), i ? KEY_WITNESS : KEY_SIGNER,
					 &key) == ERR_NONE);
		try_checkpoint(input, &key);
	}
	try_proof(input);
	try_trust(input);
}
