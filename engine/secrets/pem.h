/* The certificates of a PEM file (RFC 7468), without a TLS library. */
#pragma once

#include "base/buf.h"

/* Adds each certificate as a 32-bit length and its DER. Other blocks, such as keys, are left out.
 */
MUST_USE err_t pem_read_certificates(struct cursor text, struct buf *list);
/* Takes the next certificate off such a list. False at its end. */
bool pem_next_certificate(struct cursor *list, struct cursor *der);
void pem_write_certificates(struct cursor list, struct buf *out);
