/* The SRV, TXT and MX records of a server's reply, written out again for the stub's own. */
#pragma once

#include "wire/dns.h"

/* NULL unless it is one of those three. */
const char *dns_record_type_name(uint16_t type);

/*
 * Adds the answers of that type, each as a record of the question's name and with no other
 * compression. All else is dropped: aliases, and the addresses that a server adds for the targets.
 * ERR_LIMIT if they take over DNS_MAX_RECORD_BYTES.
 */
MUST_USE err_t dns_read_records(struct cursor reply, uint16_t type, struct buf *out,
				uint16_t *count);
