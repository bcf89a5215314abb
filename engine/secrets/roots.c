#include "secrets/roots.h"

#include "secrets/pem.h"

#include <openssl/ssl.h>

static bool trust(X509_STORE *store, struct cursor der)
{
	X509 *root = d2i_X509(NULL, &der.at, (long)der.left);
	const bool added = root && X509_STORE_add_cert(store, root);

	X509_free(root);
	return added;
}

static void load_issuer(X509_STORE_CTX *verification, const X509 *certificate, struct cursor system)
{
	const X509_NAME *issuer = X509_get_issuer_name(certificate);
	X509_OBJECT *known = X509_STORE_CTX_get_obj_by_subject(verification, X509_LU_X509, issuer);
	struct cursor name, der;

	if (!known && X509_NAME_get0_der(issuer, &name.at, &name.left))
		while (pem_next_certificate(&system, &der))
			if (memmem(der.at, der.left, name.at, name.left))
				(void)trust(X509_STORE_CTX_get0_store(verification), der);
	X509_OBJECT_free(known);
}

static int verify_chain(X509_STORE_CTX *verification, void *system)
{
	const STACK_OF(X509) *presented = X509_STORE_CTX_get0_untrusted(verification);

	for (int i = 0; i < sk_X509_num(presented); i++)
		load_issuer(verification, sk_X509_value(presented, i), buf_view(system));
	return X509_verify_cert(verification) > 0;
}

err_t roots_install(SSL_CTX *context, struct buf *system, struct cursor added, struct why *why)
{
	X509_STORE *store = SSL_CTX_get_cert_store(context);
	struct cursor der;

	while (pem_next_certificate(&added, &der))
		if (!trust(store, der))
			return FAIL(why, ERR_SYNTAX, "a certificate given with --ca is not X.509");
	/* A company's issuing authority is often all that its staff are handed. */
	if (!X509_STORE_set_flags(store, X509_V_FLAG_PARTIAL_CHAIN))
		return FAIL_MEMORY(why);
	SSL_CTX_set_verify(context, SSL_VERIFY_PEER, NULL);
	SSL_CTX_set_cert_verify_callback(context, verify_chain, system);
	return ERR_NONE;
}
