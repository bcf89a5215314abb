/* What stop, hold, resume and quarantine share. */
#pragma once

#include "cli/command.h"

/* Posts to the route of the command's own name, and says what came of it. Gives the exit code. */
int steer_job(const struct arguments *arguments);
