/* These calls draw no random bytes and choose no code by processor, so sodium_init() is not due. */
#include "record/ed25519.h"

#include <sodium/crypto_sign_ed25519.h>

void ed25519_public_key(const uint8_t seed[ED25519_KEY_BYTES], uint8_t out[ED25519_KEY_BYTES])
{
	uint8_t pair[crypto_sign_ed25519_SECRETKEYBYTES];

	REQUIRE(crypto_sign_ed25519_seed_keypair(out, pair, seed) == 0);
	explicit_bzero(pair, sizeof pair);
}

/* The public half is derived again: two signatures made with different ones give the key away. */
void ed25519_sign(const uint8_t seed[ED25519_KEY_BYTES], struct cursor message,
		  uint8_t out[ED25519_SIGNATURE_BYTES])
{
	uint8_t public_key[ED25519_KEY_BYTES], pair[crypto_sign_ed25519_SECRETKEYBYTES];

	REQUIRE(crypto_sign_ed25519_seed_keypair(public_key, pair, seed) == 0);
	REQUIRE(crypto_sign_ed25519_detached(out, NULL, message.at, message.left, pair) == 0);
	explicit_bzero(pair, sizeof pair);
}

bool ed25519_verify(const uint8_t public_key[ED25519_KEY_BYTES], struct cursor message,
		    struct cursor signature)
{
	return signature.left == ED25519_SIGNATURE_BYTES &&
	       crypto_sign_ed25519_verify_detached(signature.at, message.at, message.left,
						   public_key) == 0;
}
