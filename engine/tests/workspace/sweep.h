/*
 * Plays a scenario, and then again with one call failing, or one descriptor being 0, until each
 * place in the code has had its turn. git runs only the first time; its answers are then replayed.
 */
#pragma once

#include "tests/apply/rig.h"

/* Lists have "|" between their items. */
struct sweep {
	const char *wanted;     /* from the scenario, unless it fails and says why */
	const char *lesser;     /* or else it has one of these parts, which own up to a failure */
	const char *complaints; /* each must be part of some failure's */
	const char *spared; /* calls that are not made to fail; "descriptor" if none is to be 0 */
	bool quiet;         /* a failure need not say why */
};

#define SWEEP(scenario, ...) \
	for (sweep_open((struct sweep){ __VA_ARGS__ }); sweep_goes_on(__LINE__, (scenario));)
/* The part of a scenario whose calls may fail. False if it failed, which failure() then spells. */
#define SWEPT(work) sweep_end((sweep_begin(), (work)))

/* For the next such part, outside a sweep. */
#define NEXT_MISHAP(...) sweep_plan((struct mishap){ __VA_ARGS__ })

void sweep_forget_settings(void);
void sweep_plan(struct mishap mishap);
void sweep_open(struct sweep sweep);
bool sweep_goes_on(int line, const char *outcome);
void sweep_begin(void);
bool sweep_end(err_t err);
const char *failure(void);
bool sweep_replays(void);
/* How many of the first play's git commands this one has not run. */
size_t sweep_gits_left(void);
