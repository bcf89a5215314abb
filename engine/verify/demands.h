/* What the one who verifies requires of a run, beyond a whole record. */
#pragma once

#include "verify/verify.h"

enum demand {
	DEMAND_ASSURANCE,
	DEMAND_WALL,
	DEMAND_PROTECTIONS,
	DEMAND_POLICY,
	DEMAND_COMMIT,
	DEMAND_COUNT,
};

/* As they were typed; NULL for one that is not made. */
struct demands {
	const char *values[DEMAND_COUNT];
};

/* Without its dashes. */
const char *demand_flag(enum demand demand);
/* Refuses a value that no run could meet. */
MUST_USE err_t demands_check(const struct demands *demands, struct why *why);
/* Fails a verified run that falls short, and names each way. What is not recorded falls short. */
void demands_judge(const struct demands *demands, struct findings *findings);
