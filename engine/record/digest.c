#include "record/digest.h"

void digester_init(struct digester *digester)
{
	sha256_init(&digester->state);
}

void digester_add(struct digester *digester, struct cursor bytes)
{
	sha256_update(&digester->state, bytes.left, bytes.at);
}

err_t digester_add_piece(struct cursor piece, void *digester)
{
	digester_add(digester, piece);
	return ERR_NONE;
}

struct digest digester_finish(struct digester *digester)
{
	struct digest digest;

	sha256_digest(&digester->state, DIGEST_BYTES, digest.bytes);
	return digest;
}

struct digest digest_of(struct cursor bytes)
{
	struct digester digester;

	digester_init(&digester);
	digester_add(&digester, bytes);
	return digester_finish(&digester);
}

bool digest_equal(const struct digest *a, const struct digest *b)
{
	return memcmp(a->bytes, b->bytes, DIGEST_BYTES) == 0;
}

void digest_format(const struct digest *digest, char out[DIGEST_HEX_SIZE])
{
	static const char digits[] = "0123456789abcdef";

	for (size_t i = 0; i < DIGEST_BYTES; i++) {
		out[2 * i] = digits[digest->bytes[i] >> 4];
		out[2 * i + 1] = digits[digest->bytes[i] & 15];
	}
	out[DIGEST_HEX_SIZE - 1] = '\0';
}
