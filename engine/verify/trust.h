/* The trust file: the keys that a verifier believes, which never come from a bundle. */
#pragma once

#include "record/note.h"

enum { TRUST_MAX_SIGNERS = 256, TRUST_MAX_WITNESSES = 32, TRUST_MAX_FILE_BYTES = 256 << 10 };

struct trusted_witness {
	struct public_key key;
	bool own; /* run by whoever runs the signer, so it does not count toward the quorum */
};

struct trust {
	size_t signer_count, witness_count;
	struct public_key signers[TRUST_MAX_SIGNERS];
	struct trusted_witness witnesses[TRUST_MAX_WITNESSES];
	size_t quorum; /* of outside witnesses; at least 1 */
};

MUST_USE err_t trust_parse(struct cursor text, struct why *why, struct trust *out);
MUST_USE err_t trust_load(const char *path, struct why *why, struct trust *out);
/* A trust in one signer, given as a verifier key. */
MUST_USE err_t trust_in(const char *key, struct why *why, struct trust *out);
/* ERR_REFUSED for a key that is there already, under any name. */
MUST_USE err_t trust_add_witness(struct trust *trust, struct cursor key, bool own, struct why *why);
/* The file for a trust whose witnesses are all its own. */
void trust_write(const struct trust *trust, struct buf *out);
