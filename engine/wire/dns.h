/* The queries that the DNS stub reads and the answers that it writes (RFC 1035). */
#pragma once

#include "base/buf.h"

enum { DNS_TYPE_A = 1, DNS_TYPE_MX = 15, DNS_TYPE_TXT = 16, DNS_TYPE_AAAA = 28, DNS_TYPE_SRV = 33 };
enum { DNS_CLASS_IN = 1, DNS_MAX_TTL_SECONDS = 60 };
enum { DNS_MAX_QUERY_BYTES = 4096, DNS_MAX_DATAGRAM_BYTES = 512, DNS_MAX_RECORD_BYTES = 8000 };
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
/* One record of the question's name. */
void dns_write_record(uint16_t type, uint32_t seconds, struct cursor data, struct buf *out);
/* An answer of such records; if it would be over `most_bytes`, one that says to ask over TCP. */
void dns_write_records(const struct dns_query *query, uint16_t count, struct cursor records,
		       size_t most_bytes, struct buf *out);
/* The reply to a message that was not read; nothing if it has no header or is itself a reply. */
void dns_write_format_error(struct cursor message, struct buf *out);
