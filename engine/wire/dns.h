/* The queries that the DNS stub reads and the answers that it writes (RFC 1035). */
#pragma once

#include "base/buf.h"

enum { DNS_TYPE_A = 1, DNS_TYPE_AAAA = 28, DNS_MAX_QUERY_BYTES = 4096 };
enum dns_code { DNS_OK = 0, DNS_FORMAT_ERROR = 1, DNS_FAILURE = 2, DNS_NO_SUCH_NAME = 3 };

struct dns_query {
	uint16_t id, type;
	bool recursion_desired;
	struct cursor question; /* as it came, to be echoed */
	char name[254];         /* dotted, in the case it came in */
};

/*
 * One whole message with one question of class IN. ERR_SYNTAX otherwise, and for compression or
 * a label that holds a dot or NUL. Records after the question (EDNS) are ignored.
 */
MUST_USE err_t dns_read_query(struct cursor message, struct dns_query *out);
/* `address` has 4 or 16 bytes, or none for an answer without records. */
void dns_write_answer(const struct dns_query *query, enum dns_code code, struct cursor address,
		      struct buf *out);
/* The reply to a message that was not read; nothing if it has no header or is itself a reply. */
void dns_write_format_error(struct cursor message, struct buf *out);
