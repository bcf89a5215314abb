/* Postern's helper programs, which sit beside the running one. */
#pragma once

#include "base/err.h"

#include <limits.h>
#include <sys/types.h>

#define POSTERN_VERSION "0.2.0"

/* Where a helper finds its channel to the supervisor. */
enum { PROGRAM_CHANNEL_FD = 3 };

/* The file names of all of Postern's programs, then NULL. */
extern const char *const program_names[];

MUST_USE err_t program_path(const char *name, struct why *why, char out[PATH_MAX]);

/*
 * Starts a helper in a session of its own, with an empty environment, /dev/null for input and
 * output, and one end of a new socket at PROGRAM_CHANNEL_FD. The caller owns the other end.
 */
MUST_USE err_t program_start_here(const char *name, struct why *why, pid_t *pid, int *channel_fd);
/* Moves a new child to another processor and frees it again, so that it works while we go on. */
void program_move_aside(pid_t pid);
/* Both of those. */
MUST_USE err_t program_start(const char *name, struct why *why, pid_t *pid, int *channel_fd);

/* Helpers started from now on get /dev/null for standard error too. */
void program_silence_helpers(void);
