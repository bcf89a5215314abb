/* A run's plan with its values and placeholders, and how it travels to the doors. */
#pragma once

#include "policy/secrets/plan.h"
#include "secrets/matcher.h"

enum { PLACEHOLDER_SIZE = 64, VAULT_MAX_RENEWALS = 256 };

enum renewed { RENEWED_SAME, RENEWED_CHANGED, RENEWED_UNFIT, RENEWED_TOO_OFTEN };

struct secret {
	struct buf value;
	struct buf known; /* each value so far, with its NUL */
	char placeholder[PLACEHOLDER_SIZE];
};

/* `{ 0 }` is an empty one. `secrets` is in the order of `plan.secrets`. */
struct vault {
	struct secret_plan plan;
	struct secret secrets[PLAN_MAX_SECRETS];
	struct matcher *values;
	struct matcher *values_and_placeholders;
	size_t renewals, longest_bytes; /* of all values so far */
};

/* Finish `out` whether or not this succeeds. */
MUST_USE err_t vault_init(const struct secret_settings *settings, struct why *why,
			  struct vault *out);
/* Once for each of the plan's secrets. It fails as matcher_add() does. */
MUST_USE err_t vault_fill(struct vault *vault, size_t index, struct cursor value,
			  const char *placeholder);
/* Swaps `value` in from now on. Earlier ones are still found. It fails only for lack of memory. */
MUST_USE err_t vault_renew(struct vault *vault, size_t index, struct cursor value,
			   enum renewed *out);
/* Forgets the values, and keeps the plan and the placeholders. */
void vault_wipe(struct vault *vault);
void vault_fini(struct vault *vault);

/* `settings` is what the vault was made from. */
void vault_put(const struct vault *vault, const struct secret_settings *settings, struct buf *out);
/* Finish `out` whether or not this succeeds. */
MUST_USE err_t vault_get(struct cursor *in, struct why *why, struct vault *out);

/* What one of its matchers found. */
const char *vault_name_of(const struct vault *vault, const struct match *match);
bool vault_is_placeholder(const struct match *match);
