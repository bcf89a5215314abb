#include "tests/ssh/rig.h"

#include "base/text.h"

#include <openssl/core_names.h>
#include <openssl/ec.h>
#include <openssl/evp.h>
#include <openssl/rsa.h>

const char *strings_of(const char *const *texts)
{
	AUTO_BUF struct buf out = { 0 };

	for (; *texts; texts++) {
		buf_add_u32(&out, (uint32_t)bytes_of(*texts).left);
		buf_add_cursor(&out, bytes_of(*texts));
	}
	return taken(&out);
}

const char *joined(const char *first, const char *second)
{
	return spelt("%s%s", first, second);
}

static const char *number_text(const BIGNUM *number)
{
	uint8_t bytes[256] = { 0 };

	return text_of(cursor_of(bytes, 1 + (size_t)BN_bn2bin(number, bytes + 1)));
}

static const char *number_of(EVP_PKEY *pair, const char *name)
{
	BIGNUM *number = NULL;

	REQUIRE(EVP_PKEY_get_bn_param(pair, name, &number));

	const char *text = number_text(number);

	BN_free(number);
	return text;
}

struct key key_new(const char *type)
{
	static void *volatile kept[16];
	static size_t count;
	const char *curve = strstr(type, "nistp");
	struct key key = { .type = type };
	uint8_t point[256];
	size_t len;

	if (!strcmp(type, "ssh-rsa")) {
		key.pair = EVP_RSA_gen(1024);
		key.parts = STRINGS(number_of(key.pair, OSSL_PKEY_PARAM_RSA_E),
				    number_of(key.pair, OSSL_PKEY_PARAM_RSA_N));
	} else {
		key.pair = curve ? EVP_EC_gen(spelt("P-%s", curve + 5))
				 : EVP_PKEY_Q_keygen(NULL, NULL, "ED25519");
		REQUIRE(EVP_PKEY_get_octet_string_param(key.pair, OSSL_PKEY_PARAM_PUB_KEY, point,
							sizeof point, &len));
		key.parts = joined(curve ? STRINGS(curve) : "",
				   STRINGS(text_of(cursor_of(point, len))));
	}
	REQUIRE(count < COUNT_OF(kept));
	kept[count++] = key.pair;
	key.blob = joined(STRINGS(type), key.parts);
	return key;
}

const char *key_signs(struct key key, const char *digest, const char *data)
{
	EVP_MD_CTX *context = EVP_MD_CTX_new();
	uint8_t bytes[256];
	const uint8_t *der = bytes;
	size_t len = sizeof bytes;

	REQUIRE(EVP_DigestSignInit_ex(context, NULL, digest, NULL, NULL, key.pair, NULL) == 1 &&
		EVP_DigestSign(context, bytes, &len, (const uint8_t *)data, strlen(data)) == 1);
	EVP_MD_CTX_free(context);
	if (!strstr(key.type, "nistp"))
		return text_of(cursor_of(bytes, len));

	ECDSA_SIG *pair = d2i_ECDSA_SIG(NULL, &der, (long)len);
	const char *text =
		STRINGS(number_text(ECDSA_SIG_get0_r(pair)), number_text(ECDSA_SIG_get0_s(pair)));

	ECDSA_SIG_free(pair);
	return text;
}

const char *key_line(struct key key)
{
	AUTO_BUF struct buf encoded = { 0 };

	text_add_base64(&encoded, bytes_of(key.blob));
	return spelt("%s %s", key.type, buf_text(&encoded));
}

void know(struct known_hosts *hosts, const char *target, const char *lines)
{
	struct known_host *host = &hosts->items[hosts->count++];
	struct why why;

	EXPECT(!ssh_target_parse(target, &why, &host->target));
	EXPECT(!known_host_find_keys(host, cursor_of_text(lines)));
}

const char *bind_request(struct key key, const char *session)
{
	return spelt("%%1b%s%%00", STRINGS("session-bind@openssh.com", key.blob, session,
					   STRINGS(key.type, key_signs(key, NULL, session))));
}

const char *sign_in(const char *user, const char *method)
{
	return spelt("%s2%s%%01%s", STRINGS(SESSION), STRINGS(user, "ssh-connection", method),
		     STRINGS("algorithm", "abc"));
}

const char *sign_request(const char *data)
{
	return spelt("\r%sflag", STRINGS("abc", data));
}
