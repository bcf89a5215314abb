/* SHA-256, by Nettle: OpenSSL is slow to load, and libsodium has no code for hashing hardware. */
#pragma once

#include "base/cursor.h"

#include <nettle/sha2.h>

enum { DIGEST_BYTES = 32, DIGEST_HEX_SIZE = 2 * DIGEST_BYTES + 1 };

struct digest {
	uint8_t bytes[DIGEST_BYTES];
};

struct digester {
	struct sha256_ctx state;
};

void digester_init(struct digester *digester);
void digester_add(struct digester *digester, struct cursor bytes);
/* The same as a files_piece_fn. */
err_t digester_add_piece(struct cursor piece, void *digester);
struct digest digester_finish(struct digester *digester);

struct digest digest_of(struct cursor bytes);
bool digest_equal(const struct digest *a, const struct digest *b);
void digest_format(const struct digest *digest, char out[DIGEST_HEX_SIZE]);

static inline struct cursor digest_view(const struct digest *digest)
{
	return cursor_of(digest->bytes, DIGEST_BYTES);
}
