/* The --state option of the commands that run as services. */
#pragma once

#include "cli/command.h"

#include <limits.h>

/* The absolute path of --state, made if it is missing, or else of the usual state folder. */
MUST_USE err_t service_folder(const struct arguments *arguments, struct why *why,
			      char out[PATH_MAX]);
