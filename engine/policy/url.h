/* URLs, as far as proxies and package mirrors need them. */
#pragma once

#include "policy/policy.h"

/* Views of the text. Any part may be empty. */
struct url {
	struct cursor scheme;
	bool has_credentials;
	struct cursor credentials; /* all before the last '@', so no password is ever left behind */
	struct cursor authority;   /* HOST[:PORT] */
	struct cursor rest;        /* from the first '/', '?' or '#' */
};

void url_split(struct cursor text, struct url *out);

/*
 * Sets a path's kind, proxy, user and password, and remote_dns as the scheme implies.
 * `why` quotes nothing.
 */
MUST_USE err_t url_read_proxy(struct cursor text, struct why *why, struct path *path);
