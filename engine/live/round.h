/* One round of a live box: the job's changes go out through the door, then the user's go in. */
#pragma once

#include "live/watch.h"

struct live {
	struct pair pair;
	struct watch watch;
	struct offering offering;
	struct strings held;     /* sorted; each has been reported */
	struct strings withheld; /* sorted */
	struct strings behind;   /* sorted: held, with a change of the user's that the box lacks */
};

/* The last round comes after the job, and only brings its files out. The caller has the lock. */
MUST_USE err_t round_make(struct live *live, bool is_last, bool with_open);
