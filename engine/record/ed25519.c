#include "record/ed25519.h"

#include <openssl/evp.h>

err_t ed25519_start_alone(void)
{
	const uint64_t skipped = OPENSSL_INIT_NO_LOAD_CONFIG | OPENSSL_INIT_NO_ADD_ALL_CIPHERS |
				 OPENSSL_INIT_NO_ADD_ALL_DIGESTS |
				 OPENSSL_INIT_NO_LOAD_CRYPTO_STRINGS | OPENSSL_INIT_NO_ATEXIT;

	/* OpenSSL crashes later if its default context could not be made. */
	return OPENSSL_init_crypto(skipped, NULL) == 1 && OSSL_LIB_CTX_get0_global_default()
		       ? ERR_NONE
		       : ERR_MEMORY;
}

static EVP_PKEY *private_key(const uint8_t seed[ED25519_KEY_BYTES])
{
	return EVP_PKEY_new_raw_private_key_ex(NULL, "ED25519", NULL, seed, ED25519_KEY_BYTES);
}

err_t ed25519_public_key(const uint8_t seed[ED25519_KEY_BYTES], uint8_t out[ED25519_KEY_BYTES])
{
	EVP_PKEY *key = private_key(seed);
	size_t len = ED25519_KEY_BYTES;
	const bool done = key && EVP_PKEY_get_raw_public_key(key, out, &len) == 1;

	EVP_PKEY_free(key);
	return done ? ERR_NONE : ERR_MEMORY;
}

err_t ed25519_sign(const uint8_t seed[ED25519_KEY_BYTES], struct cursor message,
		   uint8_t out[ED25519_SIGNATURE_BYTES])
{
	EVP_PKEY *key = private_key(seed);
	EVP_MD_CTX *context = EVP_MD_CTX_new();
	size_t len = ED25519_SIGNATURE_BYTES;
	const bool done = key && context &&
			  EVP_DigestSignInit(context, NULL, NULL, NULL, key) == 1 &&
			  EVP_DigestSign(context, out, &len, message.at, message.left) == 1;

	EVP_MD_CTX_free(context);
	EVP_PKEY_free(key);
	return done ? ERR_NONE : ERR_MEMORY;
}

bool ed25519_verify(const uint8_t public_key[ED25519_KEY_BYTES], struct cursor message,
		    struct cursor signature)
{
	EVP_PKEY *key = EVP_PKEY_new_raw_public_key_ex(NULL, "ED25519", NULL, public_key,
						       ED25519_KEY_BYTES);
	EVP_MD_CTX *context = EVP_MD_CTX_new();
	const bool good =
		key && context && EVP_DigestVerifyInit(context, NULL, NULL, NULL, key) == 1 &&
		EVP_DigestVerify(context, signature.at, signature.left, message.at, message.left) ==
			1;

	EVP_MD_CTX_free(context);
	EVP_PKEY_free(key);
	return good;
}
