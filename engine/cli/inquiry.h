/* A person's question about one destination, and the answer in words: `postern check`. */
#pragma once

#include "policy/policy.h"

struct inquiry {
	struct cursor destination; /* HOST:PORT, as typed */
	struct addresses given;    /* what the name is said to resolve to; may be none */
	const struct address *own; /* this machine's addresses */
	size_t own_count;
};

MUST_USE err_t inquiry_add_address(struct inquiry *inquiry, struct cursor text, struct why *why);
/* A denial is an answer. An error means that the question was badly put. */
MUST_USE err_t inquiry_answer(const struct policy *policy, const struct inquiry *inquiry,
			      struct why *why, struct buf *out, bool *allowed);
