/* The job's own lookups, where the DNS stub cannot answer alone. Bytes point into the message. */
#pragma once

#include "record/protocol.h"

/* Under way at once. */
enum { LOOKUPS_MAX = 1024 };

/* Set in a lookup's id, which stands for `conn` in its order. */
#define LOOKUP_ID_BIT ((uint64_t)1 << 63)

/* Each gets exactly one finding. */
struct signer_lookup {
	uint64_t id;
	uint16_t type; /* DNS_TYPE_A asks only what kind of address the name should get */
	struct host name;
	struct addresses own; /* where the name means the job's own machine */
};

enum finding_kind {
	FOUND_PUBLIC, /* it has no private address that the job could reach */
	FOUND_PRIVATE,
	FOUND_OWN,     /* the bytes are the job's own addresses, as signer_addresses_put() writes */
	FOUND_RECORDS, /* they are `count` records, as dns_read_records() writes; perhaps none */
	FOUND_NO_NAME,
	FOUND_FAILURE, /* they are the reason */
};

struct finding {
	uint64_t id;
	enum finding_kind kind;
	uint16_t count;
	struct cursor bytes;
};

void signer_lookup_put(struct channel *ch, const struct signer_lookup *lookup);
void finding_put(struct channel *ch, const struct finding *finding);
MUST_USE err_t signer_lookup_get(struct cursor body, struct signer_lookup *out);
MUST_USE err_t finding_get(struct cursor body, struct finding *out);
