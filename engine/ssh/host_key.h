/* A server's public key, in ssh's encoding: Ed25519, ECDSA or RSA. OpenSSL does the mathematics. */
#pragma once

#include "ssh/protocol.h"

/* Borrowed from the encoding. A certificate counts as the key that it certifies. */
struct host_key {
	const struct key_kind *kind;
	struct cursor parts[2];
};

MUST_USE err_t host_key_read(struct cursor blob, struct host_key *out);
bool host_key_equal(const struct host_key *a, const struct host_key *b);
const char *host_key_type(const struct host_key *key);
/* Whether `signature` is this key's, over `data`. RSA with SHA-1 never is. */
bool host_key_signed(const struct host_key *key, struct cursor data, struct cursor signature);

/* Of any key, as `ssh-keygen -l` prints it. Empty if memory ran out. */
void key_fingerprint(struct cursor blob, char out[SSH_FINGERPRINT_SIZE]);
