/* What `postern doctor` tries. Each trial uses the wall's own code, in a child of its own. */
#pragma once

#include "base/err.h"

struct trial {
	const char *name;
	bool required;      /* without it the net wall cannot be built */
	bool in_namespaces; /* it is run in new ones, as the wall is built */
	/* Sets `why` to what was found, on success too. */
	err_t (*run)(struct why *why);
	const char *remedy; /* unless the failure's own text has a second sentence */
};

/* One by one, then NULL. The first is that of the namespaces themselves. */
const struct trial *trial_at(size_t index);
/* Waits a bounded time for the child, and leaves nothing of it behind. */
MUST_USE err_t trial_run(const struct trial *trial, struct why *why);
