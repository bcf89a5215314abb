/*
 * The synthetic addresses that the DNS stub hands out. Each name has a number that is never reused,
 * and so one address in each block: a public-looking one, and one for names that may be private.
 */
#pragma once

#include "base/buf.h"
#include "base/map.h"
#include "policy/policy.h"

struct name {
	uint16_t number;
	bool is_public;
	uint64_t known_until_ms; /* until then, the signer need not be asked which it is */
	char text[];
};

struct names {
	uint64_t limit;
	bool ipv6;
	struct synthetic_blocks public_blocks;
	struct map by_text; /* of struct name, and in the order of their numbers */
	struct buf hosts;   /* the lines of the machine's hosts file that DOORS_HOSTS brings */
};

/* ERR_LIMIT for a new name once there are `limit` of them. */
MUST_USE err_t names_enter(struct names *names, const struct host *host, struct name **out);
/* `address_len` is 4 or 16. */
struct address names_address_of(const struct names *names, const struct name *name,
				uint8_t address_len);
/*
 * Turns a synthetic address back into its name, and says whether it was the public-looking one.
 * ERR_REFUSED for one that was never handed out.
 */
MUST_USE err_t names_restore(const struct names *names, struct host *host, bool *was_public);
/* So that the signer is asked again. */
void names_doubt(struct names *names, const struct host *host);
void names_take_hosts(struct names *names, struct cursor lines);

/* The job's own addresses, if that is what the host means to it. */
void names_find_own(const struct names *names, const struct host *host, struct addresses *out);
/* RFC 6761 section 6.3. */
bool names_is_localhost(const struct host *host);
/* Whether the hosts file has it, so that no search domain applies. */
bool names_is_listed(const struct names *names, const struct host *host);
