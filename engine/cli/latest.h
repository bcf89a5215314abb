/* The run that a command means when it names none. */
#pragma once

#include "cli/command.h"
#include "job/state.h"

/* The newest such box whose workspace holds the current folder. It says which that is. */
MUST_USE err_t latest_run(enum default_run kind, struct why *why, char out[RUN_NAME_SIZE]);
