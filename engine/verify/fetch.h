/* A saved run's record, fetched from its signer as the parts of a bundle. */
#pragma once

#include "record/append.h"
#include "verify/bundle.h"
#include "verify/trust.h"

struct fetched {
	struct signer_link link;
	struct bundle bundle;
	struct trust trust; /* in the signer's key */
	struct buf checkpoints, policy, proof;
	int events, patch;
};

#define FETCHED_NOTHING                                    \
	{                                                  \
		.link = NO_LINK, .events = -1, .patch = -1 \
	}
void fetched_fini(struct fetched *fetched);

/* To read, rehearse or seal. What `fetched` held before is dropped. */
MUST_USE err_t fetch_record(const struct record_place *place, enum purpose purpose, struct why *why,
			    struct fetched *fetched);
/* Adds the run's patch, if it has one and the record names it. */
MUST_USE err_t fetch_patch(const struct record_place *place, struct why *why,
			   struct fetched *fetched);
