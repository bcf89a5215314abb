#include "ssh/host_key.h"

#include "base/text.h"

#include <openssl/core_names.h>
#include <openssl/ec.h>
#include <openssl/err.h>
#include <openssl/evp.h>
#include <openssl/param_build.h>
#include <stdio.h>

#define CERTIFICATE "-cert-v01@openssh.com"

enum family { ED25519, ECDSA, RSA_KEY };

/* RFC 8709, RFC 5656 and RFC 8332. */
struct key_kind {
	const char *type;
	enum family family;
	const char *curve, *digest;
};

static const struct key_kind kinds[] = {
	{ "ssh-ed25519", ED25519, NULL, NULL },
	{ "ecdsa-sha2-nistp256", ECDSA, "P-256", "SHA256" },
	{ "ecdsa-sha2-nistp384", ECDSA, "P-384", "SHA384" },
	{ "ecdsa-sha2-nistp521", ECDSA, "P-521", "SHA512" },
	{ "ssh-rsa", RSA_KEY, NULL, NULL },
};

err_t host_key_read(struct cursor blob, struct host_key *out)
{
	struct host_key key = { 0 };
	struct cursor type, nonce;

	TRY(ssh_string(&blob, &type));
	for (size_t i = 0; !key.kind && i < COUNT_OF(kinds); i++)
		key.kind = cursor_eat(&type, kinds[i].type) ? &kinds[i] : NULL;

	const bool is_certificate = cursor_is(type, CERTIFICATE);

	if (!key.kind || (type.left > 0 && !is_certificate))
		return ERR_REFUSED;
	if (is_certificate)
		TRY(ssh_string(&blob, &nonce));
	TRY(ssh_string(&blob, &key.parts[0]));
	if (key.kind->family != ED25519)
		TRY(ssh_string(&blob, &key.parts[1]));
	if (blob.left > 0 && !is_certificate)
		return ERR_SYNTAX;
	*out = key;
	return ERR_NONE;
}

bool host_key_equal(const struct host_key *a, const struct host_key *b)
{
	return a->kind == b->kind && cursor_equal(a->parts[0], b->parts[0]) &&
	       cursor_equal(a->parts[1], b->parts[1]);
}

const char *host_key_type(const struct host_key *key)
{
	return key->kind->type;
}

static BIGNUM *number_of(struct cursor bytes)
{
	return BN_bin2bn(bytes.at, (int)bytes.left, NULL);
}

static EVP_PKEY *import(const char *algorithm, OSSL_PARAM_BLD *builder)
{
	OSSL_PARAM *parameters = OSSL_PARAM_BLD_to_param(builder);
	EVP_PKEY_CTX *context = EVP_PKEY_CTX_new_from_name(NULL, algorithm, NULL);
	EVP_PKEY *key = NULL;

	if (parameters && context && EVP_PKEY_fromdata_init(context) == 1)
		(void)EVP_PKEY_fromdata(context, &key, EVP_PKEY_PUBLIC_KEY, parameters);
	EVP_PKEY_CTX_free(context);
	OSSL_PARAM_free(parameters);
	return key;
}

static EVP_PKEY *load(const struct host_key *key)
{
	const struct cursor *parts = key->parts;

	if (key->kind->family == ED25519)
		return EVP_PKEY_new_raw_public_key(EVP_PKEY_ED25519, NULL, parts[0].at,
						   parts[0].left);

	OSSL_PARAM_BLD *builder = OSSL_PARAM_BLD_new();
	BIGNUM *exponent = number_of(parts[0]), *modulus = number_of(parts[1]);
	EVP_PKEY *loaded = NULL;

	if (builder && key->kind->family == ECDSA &&
	    OSSL_PARAM_BLD_push_utf8_string(builder, OSSL_PKEY_PARAM_GROUP_NAME, key->kind->curve,
					    0) &&
	    OSSL_PARAM_BLD_push_octet_string(builder, OSSL_PKEY_PARAM_PUB_KEY, parts[1].at,
					     parts[1].left))
		loaded = import("EC", builder);
	if (builder && key->kind->family == RSA_KEY && exponent && modulus &&
	    OSSL_PARAM_BLD_push_BN(builder, OSSL_PKEY_PARAM_RSA_E, exponent) &&
	    OSSL_PARAM_BLD_push_BN(builder, OSSL_PKEY_PARAM_RSA_N, modulus))
		loaded = import("RSA", builder);
	BN_free(exponent);
	BN_free(modulus);
	OSSL_PARAM_BLD_free(builder);
	return loaded;
}

/* ssh sends two numbers, and OpenSSL takes them in DER. */
static bool add_der(struct cursor pair, struct buf *out)
{
	struct cursor first, second;

	if (ssh_string(&pair, &first) || ssh_string(&pair, &second) || pair.left > 0)
		return false;

	ECDSA_SIG *signature = ECDSA_SIG_new();
	BIGNUM *r = number_of(first), *s = number_of(second);
	uint8_t *der = NULL;
	int length = 0;

	if (signature && ECDSA_SIG_set0(signature, r, s)) {
		r = s = NULL;
		length = i2d_ECDSA_SIG(signature, &der);
	}
	if (length > 0)
		buf_add(out, der, (size_t)length);
	OPENSSL_free(der);
	BN_free(r);
	BN_free(s);
	ECDSA_SIG_free(signature);
	return out->len > 0;
}

static bool verify(const struct host_key *key, const char *digest, struct cursor data,
		   struct cursor signature)
{
	EVP_PKEY *loaded = load(key);
	EVP_MD_CTX *context = EVP_MD_CTX_new();
	const bool is_good =
		loaded && context &&
		EVP_DigestVerifyInit_ex(context, NULL, digest, NULL, NULL, loaded, NULL) == 1 &&
		EVP_DigestVerify(context, signature.at, signature.left, data.at, data.left) == 1;

	EVP_MD_CTX_free(context);
	EVP_PKEY_free(loaded);
	ERR_clear_error();
	return is_good;
}

bool host_key_signed(const struct host_key *key, struct cursor data, struct cursor signature)
{
	AUTO_BUF struct buf der = { 0 };
	struct cursor algorithm, bytes;

	if (ssh_string(&signature, &algorithm) || ssh_string(&signature, &bytes) ||
	    signature.left > 0)
		return false;
	if (key->kind->family == RSA_KEY)
		return (cursor_is(algorithm, "rsa-sha2-256") &&
			verify(key, "SHA256", data, bytes)) ||
		       (cursor_is(algorithm, "rsa-sha2-512") && verify(key, "SHA512", data, bytes));
	if (!cursor_is(algorithm, key->kind->type))
		return false;
	if (key->kind->family == ED25519)
		return verify(key, NULL, data, bytes);
	return add_der(bytes, &der) && verify(key, key->kind->digest, data, buf_view(&der));
}

void key_fingerprint(struct cursor blob, char out[SSH_FINGERPRINT_SIZE])
{
	AUTO_BUF struct buf text = { 0 };
	uint8_t digest[32];

	*out = '\0';
	if (EVP_Digest(blob.at, blob.left, digest, NULL, EVP_sha256(), NULL) != 1)
		return;
	text_add_base64(&text, cursor_of(digest, sizeof digest));
	if (!text.failed)
		(void)snprintf(out, SSH_FINGERPRINT_SIZE, "SHA256:%.43s", buf_text(&text));
}
