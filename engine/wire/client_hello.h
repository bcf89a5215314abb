/* What a ClientHello says about where it is going (RFC 8446 section 4.1.2, RFC 6066 section 3). */
#pragma once

#include "base/cursor.h"

struct client_hello {
	bool has_name, has_ech;
	char name[256]; /* as it came; never holds a NUL */
};

/*
 * `body` is the whole message without its four-byte header. ERR_SYNTAX for all that two servers
 * could read differently: an extension that comes twice, several names, bytes left over.
 */
MUST_USE err_t client_hello_parse(struct cursor body, struct client_hello *out);
