/* The top of a run's page: how it ended, and its hosts, refusals, secrets and files. */
#pragma once

#include "verify/page/tally.h"

/* The destinations must be in the order in which they are to be named. */
void summary_add(const struct tally *tally, struct buf *out);
