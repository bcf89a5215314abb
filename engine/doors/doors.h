/* The doors process: it accepts the job's connections, asks the signer, dials and relays. */
#pragma once

#include "doors/inspector.h"

/* Serves one run on the channel at PROGRAM_CHANNEL_FD. `inspector` may be NULL. */
int doors_main(const struct inspector *inspector);
