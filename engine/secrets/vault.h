/* A run's plan with its values and placeholders, and how it travels to the doors. */
#pragma once

#include "policy/secrets/plan.h"
#include "secrets/matcher.h"

enum { PLACEHOLDER_SIZE = 64 };

struct secret {
	struct buf value;
	char placeholder[PLACEHOLDER_SIZE];
};

/* `{ 0 }` is an empty one. `secrets` is in the order of `plan.secrets`. */
struct vault {
	struct secret_plan plan;
	struct secret secrets[PLAN_MAX_SECRETS];
	struct matcher *values;
	struct matcher *values_and_placeholders;
};

/* Finish `out` whether or not this succeeds. */
MUST_USE err_t vault_init(const struct secret_settings *settings, struct why *why,
			  struct vault *out);
/* Once for each of the plan's secrets. It fails as matcher_add() does. */
MUST_USE err_t vault_fill(struct vault *vault, size_t index, struct cursor value,
			  const char *placeholder);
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
