/* Ed25519 (RFC 8032). */
#pragma once

#include "base/cursor.h"

enum { ED25519_KEY_BYTES = 32, ED25519_SIGNATURE_BYTES = 64 };

void ed25519_public_key(const uint8_t seed[ED25519_KEY_BYTES], uint8_t out[ED25519_KEY_BYTES]);
void ed25519_sign(const uint8_t seed[ED25519_KEY_BYTES], struct cursor message,
		  uint8_t out[ED25519_SIGNATURE_BYTES]);
bool ed25519_verify(const uint8_t public_key[ED25519_KEY_BYTES], struct cursor message,
		    struct cursor signature);
