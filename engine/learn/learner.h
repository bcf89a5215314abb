/* What learn.c gathers and draft.c writes. */
#pragma once

#include "base/map.h"
#include "learn/learn.h"
#include "policy/floor.h"
#include "policy/quote.h"
#include "policy/rule.h"

enum { LEARN_BUCKETS = 4096 };

struct seen_host {
	const char *text; /* its one spelling, or if it has none, quoted */
	bool valid, is_address, is_ipv6, reached;
	bool usual_port_unreached; /* 80 or 443 was tried in vain */
	bool exempted;             /* allow_private has it */
	struct floor floor;        /* the gravest among its addresses */
	char floor_address[ADDRESS_TEXT_SIZE];
};

/* One host and port. */
struct place {
	struct seen_host *host;
	uint16_t port;
	uint64_t opened, denied, failed, bytes_up, bytes_down;
	bool mismatch, ech;
	struct quoted detail; /* of the first denial or failure */

	/* Set while the draft is written. */
	uint16_t rule_port; /* 0: its rule names none */
	const char *parent; /* the domain it is folded into, or NULL */
};

struct pending {
	struct pending *next;
	uint64_t conn;
	uint16_t port;
	bool valid;
	struct place *place; /* once it is open */
	char host[];
};

struct learner {
	struct arena arena;
	struct map hosts;  /* by validity and text */
	struct map places; /* by host and port */
	struct pending *buckets[LEARN_BUCKETS];
	size_t pending_count, unreached_count, draft_bytes;
	uint64_t left_out_reached, left_out_unreached, untracked;
	struct quoted path; /* the first that was not direct */
	const struct address *own;
	size_t own_count;
};

/* Counts every attempt that has not ended as never reached. */
MUST_USE err_t learner_settle(struct learner *learner);
