/* What Postern reads in a login file and in a token. No I/O. */
#pragma once

#include "base/buf.h"

/* `field` is keys joined by dots, or a JSON Pointer (RFC 6901). `why` quotes none of `text`. */
MUST_USE err_t token_from_json(struct cursor text, const char *field, struct why *why,
			       struct buf *out);
/* The `exp` of a JSON Web Token (RFC 7519), in seconds since 1970. 0 for any other value. */
uint64_t token_expiry(struct cursor value);
