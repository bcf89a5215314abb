/* What `postern doctor` tries. Each trial uses the wall's own code, in a child of its own. */
#pragma once

#include "base/err.h"

struct trial {
	const char *name;
	bool required; /* without it the net wall cannot be built */
	/* RUNS_INSIDE: it is run in new ones, as the wall is built. */
	enum { NEEDS_NONE, RUNS_INSIDE, MAKES_ITS_OWN } namespaces;
	/* Sets `why` to what was found, on success too. */
	err_t (*run)(struct why *why);
	const char *remedy;
	/* NULL, or it may replace `remedy` for a failure with this errno. */
	void (*advise)(int error, struct why *remedy);
};

struct trial_outcome {
	bool ok;
	struct why detail, remedy;
};

/* One by one, then NULL. The first is that of the namespaces themselves. */
const struct trial *trial_at(size_t index);
/* Waits a bounded time for the child, and leaves nothing of it behind. */
void trial_run(const struct trial *trial, struct trial_outcome *out);
