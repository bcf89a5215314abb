/* The roots that a real server's certificate must lead to. */
#pragma once

#include "base/buf.h"

#include <openssl/types.h>

/*
 * Makes `context` trust two lists from pem_read_certificates(). Decoding all of a system's roots
 * takes many times as long as starting a box, so each waits in `system` until a chain names it.
 * `system` must outlive the context.
 */
MUST_USE err_t roots_install(SSL_CTX *context, struct buf *system, struct cursor added,
			     struct why *why);
