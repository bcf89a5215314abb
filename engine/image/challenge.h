/* The places that a registry sends us to: its token server, and redirects. No I/O. */
#pragma once

#include "base/buf.h"
#include "policy/host.h"

enum { LOCATION_MAX_BYTES = 8192 };

/* An HTTPS URL. The destination that is judged is the one written back into the URL. */
struct location {
	struct destination destination;
	char target[LOCATION_MAX_BYTES]; /* the path and query, as they came */
};

/* `why` quotes no path or query, which may hold a signature. */
MUST_USE err_t location_parse(struct cursor url, struct why *why, struct location *out);
void location_format(const struct location *location, struct buf *out);
void location_add_escaped(struct buf *out, struct cursor text);

/*
 * From the value of WWW-Authenticate to the URL of a token that can pull `repository`.
 * ERR_SHORT if it offers no Bearer scheme.
 */
MUST_USE err_t challenge_read(struct cursor header, const char *repository, struct why *why,
			      struct location *out);
