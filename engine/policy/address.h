/* IP addresses, each with one form. */
#pragma once

#include "base/cursor.h"

enum { ADDRESS_TEXT_SIZE = 46, ADDRESSES_MAX = 32 };

/* An IPv4-mapped IPv6 address is always held as IPv4. Unused bytes are zero. */
struct address {
	uint8_t len; /* 4 or 16 */
	uint8_t bytes[16];
};

struct addresses {
	size_t count;
	struct address items[ADDRESSES_MAX];
};

/* From 4 or 16 bytes in network order; any other length is ERR_SYNTAX. */
MUST_USE err_t address_from_bytes(struct cursor bytes, struct address *out);
/* Dotted decimal without leading zeros, or IPv6 without brackets or zone. */
MUST_USE err_t address_parse(struct cursor text, struct address *out);
/* RFC 5952. */
void address_format(const struct address *address, char out[ADDRESS_TEXT_SIZE]);
bool address_equal(const struct address *a, const struct address *b);
