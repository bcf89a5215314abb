/* Checks a stopped box's patch, records each decision, and writes it to the user's checkout. */
#pragma once

#include "record/append.h"

enum sensitive_choice { SENSITIVE_STOP, SENSITIVE_ALLOW, SENSITIVE_SKIP };

/*
 * The caller holds the run's lock. What was decided is told to the user. ERR_REFUSED means "no",
 * with nothing written; after any other failure, a second call finishes the work.
 */
MUST_USE err_t apply_changes(const struct record_place *place, const char *usual_state_folder,
			     enum sensitive_choice choice, struct why *why);
