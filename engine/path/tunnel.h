/* The talk with a SOCKS5 or HTTP proxy that opens a tunnel through it. No I/O. */
#pragma once

#include "policy/policy.h"

struct tunnel {
	const struct path *path;
	struct destination target;
	bool only_check; /* log in, and ask for no destination */
	enum { TUNNEL_METHOD, TUNNEL_LOGIN, TUNNEL_REPLY } awaited;
	struct http_reader *replies;
	size_t reply_bytes;
	struct buf in, out; /* once it is open, `in` holds the server's first bytes */
};

/* A NULL target only checks that the proxy speaks its protocol and takes the password. */
void tunnel_init(struct tunnel *tunnel, const struct path *path, const struct destination *target);
/* ERR_SHORT: send `out` and read more. ERR_REFUSED: the proxy works, but not for this target. */
MUST_USE err_t tunnel_step(struct tunnel *tunnel, struct why *why);
void tunnel_fini(struct tunnel *tunnel);
