/* TLS over one end's buffers: `wire` holds records, and `clear` what they carry. */
#pragma once

#include "doors/inspector.h"

#include <openssl/bio.h>

struct tls_end {
	SSL *ssl;
	struct inspect_end *wire, *clear;
	bool closed_well; /* the peer sent close_notify */
	bool failed;
};

/* What tls_end_init() needs; free it with BIO_meth_free(). NULL if memory ran out. */
BIO_METHOD *tls_end_method_new(void);

/* `end` has `wire` and `clear` set. Finish it whether or not this succeeds. */
MUST_USE err_t tls_end_init(struct tls_end *end, SSL_CTX *context, const BIO_METHOD *method);
void tls_end_fini(struct tls_end *end);

/* ERR_SHORT while it waits for the peer or a callback, ERR_CLOSED if the peer hung up. */
MUST_USE err_t tls_end_handshake(struct tls_end *end, struct why *why);
/* Each gives whether it got anywhere. With `cut`, a shut end closes without close_notify. */
bool tls_end_decrypt(struct tls_end *end);
bool tls_end_encrypt(struct tls_end *end, bool cut);
