/* Which rule each place gets in a draft. */
#pragma once

#include "learn/learner.h"
#include "policy/rule_set.h"

enum { DRAFT_FOLD_AT = 3 };

/* Places that share a rule are neighbours. Those that get none come last. */
struct draft_plan {
	struct place **places;
	size_t count, allowed_count;
	struct rule_set allowed;
};

MUST_USE err_t draft_plan_init(struct draft_plan *plan, struct learner *learner,
			       const struct learn_options *options);
void draft_plan_fini(struct draft_plan *plan);

/* Reached, but link-local or cloud metadata: allowing that is left to the reader. */
bool place_is_held_back(const struct place *place);
bool place_same_rule(const struct place *a, const struct place *b);
/* The rule for an allowed place, or HOST:PORT for any other. */
void place_format_rule(const struct place *place, char out[RULE_TEXT_SIZE]);
/* Whether a rule of the plan would allow this place, which has none of its own. */
bool draft_plan_covers(const struct draft_plan *plan, const struct place *place);
