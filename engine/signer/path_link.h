/* The signer's channel to the path process, which acts on no other word. */
#pragma once

#include "record/orders.h"

/* How long the path may leave a cancellation unanswered. */
enum { PATH_STALL_MS = 10000 };

struct path_link {
	struct channel *channel;
	size_t mark; /* what was queued before it depends on no unwritten line */
	uint64_t lookups, dials, cancels; /* that have no report yet */
	uint64_t stalls_at_ms;
	bool held; /* orders wait until the job goes on */
};

void path_link_order(struct path_link *link, const struct order *order);
/* Counts the report on an order, which may have been cancelled. */
void path_link_reported(struct path_link *link, enum order_kind kind, bool cancelled);
/*
 * Whether a report should wake the signer. That of a dial need not: the doors hear from the path
 * themselves, and it is read before their next message.
 */
bool path_link_is_awaited(const struct path_link *link);
bool path_link_has_stalled(struct path_link *link, uint64_t now_ms);
