/* A private key, kept in the file `key` of its owner's folder, in the form that Go's notes use. */
#pragma once

#include "record/note.h"

struct key {
	struct public_key public;
	uint8_t seed[ED25519_KEY_BYTES];
};

/* Wipes it. */
void key_fini(struct key *key);

/*
 * Reads the key, or makes it on first use. A new one is called `name`, or after its fingerprint if
 * that is NULL.
 */
MUST_USE err_t key_load(int folder, enum key_type type, const char *name, struct why *why,
			struct key *out);
MUST_USE err_t key_from_seed(const char *name, enum key_type type,
			     const uint8_t seed[ED25519_KEY_BYTES], struct key *out);

/* Adds a whole signed note. */
MUST_USE err_t key_sign_checkpoint(const struct key *key, struct cursor origin,
				   const struct tree_head *head, struct buf *out);
/* Adds a witness's signature line for a checkpoint's text. */
MUST_USE err_t key_cosign(const struct key *key, struct cursor text, uint64_t seconds,
			  struct buf *out);
