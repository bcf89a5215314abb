/* The synthetic addresses that the DNS stub hands out, one for each name and never reused. */
#pragma once

#include "base/map.h"
#include "base/strings.h"
#include "policy/host.h"

struct names {
	uint64_t limit;
	bool ipv6;
	struct strings by_number;
	struct map by_text;
};

/* `address_len` is 4 or 16. ERR_LIMIT for a new name once there are `limit` of them. */
MUST_USE err_t names_address_of(struct names *names, const struct host *host, uint8_t address_len,
				struct address *out);
/* Turns a synthetic address back into its name. ERR_REFUSED for one that was never handed out. */
MUST_USE err_t names_restore(const struct names *names, struct host *host);
