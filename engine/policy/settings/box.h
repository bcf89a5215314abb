/* What the settings of a box need beyond the plain types. */
#pragma once

#include "policy/policy.h"

/* NAME or NAME=VALUE. The effective policy gets the names only, since it joins the record. */
extern const struct setting_type setting_variables;

MUST_USE err_t box_check_path(const char *path, struct why *why);
/* Behind a weaker wall than `needed`, refuses the settings whose rows need that one. */
MUST_USE err_t policy_refuse_inert(const struct policy *policy, enum wall_kind needed,
				   const char *complaint, struct why *why);
/* Refuses a box's settings behind any other wall. Call it once the wall is settled. */
MUST_USE err_t policy_check_box(const struct policy *policy, struct why *why);
/*
 * Before policy_finish(), so that one file serves every command: outside a box, forgets what
 * stood under [box]. `usual` is the command's wall.
 */
void policy_fit_wall(struct policy *policy, enum wall_kind usual);
