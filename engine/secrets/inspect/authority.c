#include "secrets/inspect/authority.h"

#include "base/text.h"

#include <openssl/rand.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>

enum { KEPT_LEAVES = 64, DAY_SECONDS = 86400, VALID_DAYS = 390, SERIAL_BYTES = 16 };

struct leaf {
	struct host host;
	X509 *certificate;
};

struct authority {
	EVP_PKEY *key, *leaf_key;
	X509 *certificate;
	struct leaf leaves[KEPT_LEAVES];
	size_t leaves_made;
};

struct extension {
	int nid;
	const char *value; /* in the language of x509v3_config(5); NULL leaves it out */
};

/* The serial number is random, and part of the name, so that no two runs' authorities look alike.
 */
static bool set_identity(X509 *certificate, const char *role)
{
	AUTO_BUF struct buf name = { 0 };
	uint8_t serial[SERIAL_BYTES];

	if (RAND_bytes(serial, sizeof serial) != 1)
		return false;
	serial[0] = (serial[0] & 0x7f) | 0x40;
	buf_addf(&name, "Postern %s ", role);
	text_add_hex(&name, cursor_of(serial, sizeof serial / 2));
	return buf_status(&name) == ERR_NONE &&
	       ASN1_STRING_set(X509_get_serialNumber(certificate), serial, sizeof serial) &&
	       X509_NAME_add_entry_by_NID(X509_get_subject_name(certificate), NID_commonName,
					  MBSTRING_ASC, buf_view(&name).at, -1, -1, 0);
}

static bool add_extensions(X509 *certificate, X509 *issuer, const struct extension *extensions)
{
	X509V3_CTX context = { 0 };
	bool added = true;

	X509V3_set_ctx(&context, issuer, certificate, NULL, NULL, 0);
	for (; added && extensions->nid != NID_undef; extensions++) {
		if (!extensions->value)
			continue;

		X509_EXTENSION *made =
			X509V3_EXT_conf_nid(NULL, &context, extensions->nid, extensions->value);

		added = made && X509_add_ext(certificate, made, -1);
		X509_EXTENSION_free(made);
	}
	return added;
}

/* The first one that an authority issues is its own. */
static X509 *issue(const struct authority *a, const struct extension *extensions)
{
	X509 *made = X509_new();
	X509 *issuer = a->certificate ? a->certificate : made;

	if (made && X509_set_version(made, X509_VERSION_3) &&
	    set_identity(made, a->certificate ? "inspected host" : "run authority") &&
	    X509_set_issuer_name(made, X509_get_subject_name(issuer)) &&
	    X509_gmtime_adj(X509_getm_notBefore(made), -DAY_SECONDS) &&
	    X509_time_adj_ex(X509_getm_notAfter(made), VALID_DAYS, 0, NULL) &&
	    X509_set_pubkey(made, a->certificate ? a->leaf_key : a->key) &&
	    add_extensions(made, issuer, extensions) && X509_sign(made, a->key, EVP_sha256()))
		return made;
	X509_free(made);
	return NULL;
}

/* RFC 5280 section 4.2.1.10. A kind of name that is not mentioned would be left unrestricted. */
static void write_constraints(const struct secret_plan *plan, struct buf *out)
{
	bool has_name = false, has_address = false;

	buf_add_text(out, "critical");
	for (size_t i = 0; i < plan->host_count; i++) {
		const struct host *host = &plan->hosts[i].host;

		if (!host->is_address)
			buf_addf(out, ",permitted;DNS:%s", host->text);
		else
			buf_addf(out, ",permitted;IP:%s/%s", host->text,
				 host->address.len == 4
					 ? "255.255.255.255"
					 : "ffff:ffff:ffff:ffff:ffff:ffff:ffff:ffff");
		has_name |= !host->is_address;
		has_address |= host->is_address;
	}
	if (!has_name)
		buf_add_text(out, ",permitted;DNS:invalid");
	if (!has_address)
		buf_add_text(out, ",excluded;IP:0.0.0.0/0.0.0.0,excluded;IP:::/::");
}

struct authority *authority_new(const struct secret_plan *plan)
{
	AUTO_BUF struct buf constraints = { 0 };
	struct authority *a = calloc(1, sizeof *a);

	write_constraints(plan, &constraints);

	const struct extension extensions[] = {
		{ NID_basic_constraints, "critical,CA:TRUE,pathlen:0" },
		{ NID_key_usage, "critical,keyCertSign" },
		{ NID_subject_key_identifier, "hash" },
		{ NID_name_constraints, plan->inspect_all ? NULL : buf_text(&constraints) },
		{ NID_undef, NULL },
	};

	if (a && buf_status(&constraints) == ERR_NONE && (a->key = EVP_EC_gen("P-256")) &&
	    (a->leaf_key = EVP_EC_gen("P-256")) && (a->certificate = issue(a, extensions)))
		return a;
	authority_free(a);
	return NULL;
}

void authority_free(struct authority *a)
{
	if (!a)
		return;
	for (size_t i = 0; i < KEPT_LEAVES; i++)
		X509_free(a->leaves[i].certificate);
	X509_free(a->certificate);
	EVP_PKEY_free(a->leaf_key);
	EVP_PKEY_free(a->key);
	free(a);
}

err_t authority_put_certificate(const struct authority *a, struct buf *list)
{
	uint8_t *der = NULL;
	const int len = i2d_X509(a->certificate, &der);

	if (len <= 0)
		return ERR_MEMORY;
	buf_add_u32(list, (uint32_t)len);
	buf_add(list, der, (size_t)len);
	OPENSSL_free(der);
	return buf_status(list);
}

static X509 *leaf_for(struct authority *a, const struct host *host)
{
	char name[HOST_TEXT_SIZE + sizeof "DNS:"];
	const struct extension extensions[] = {
		{ NID_basic_constraints, "critical,CA:FALSE" },
		{ NID_key_usage, "critical,digitalSignature" },
		{ NID_ext_key_usage, "serverAuth" },
		{ NID_subject_key_identifier, "hash" },
		{ NID_authority_key_identifier, "keyid:always" },
		{ NID_subject_alt_name, name },
		{ NID_undef, NULL },
	};

	for (size_t i = 0; i < KEPT_LEAVES; i++)
		if (a->leaves[i].certificate && host_equal(&a->leaves[i].host, host))
			return a->leaves[i].certificate;

	struct leaf *oldest = &a->leaves[a->leaves_made++ % KEPT_LEAVES];

	(void)snprintf(name, sizeof name, "%s:%s", host->is_address ? "IP" : "DNS", host->text);
	X509_free(oldest->certificate);
	*oldest = (struct leaf){ *host, issue(a, extensions) };
	return oldest->certificate;
}

err_t authority_certify(struct authority *a, const struct host *host, SSL *ssl)
{
	X509 *leaf = leaf_for(a, host);

	return leaf && SSL_use_cert_and_key(ssl, leaf, a->leaf_key, NULL, 1) ? ERR_NONE
									     : ERR_MEMORY;
}
