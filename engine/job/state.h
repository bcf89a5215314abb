/*
 * The state folder, $XDG_STATE_HOME/postern. Each run has a folder runs/NAME, which holds
 * events.jsonl and policy.toml. Its supervisor keeps that folder locked (flock) while it lives.
 */
#pragma once

#include "base/strings.h"

#include <limits.h>

enum { RUN_NAME_SIZE = 65 };

struct run_folder {
	int fd;
	char name[RUN_NAME_SIZE];
	char path[PATH_MAX];
};

#define STATE_BELOW_HOME ".local/state/postern"

/* The user's home folder, or NULL. */
const char *state_home(void);
/* The state folder's absolute path. It is made, private, if it is missing. */
MUST_USE err_t state_folder(struct why *why, char out[PATH_MAX]);
/* Names of the saved runs, oldest first. */
MUST_USE err_t state_list_runs(struct why *why, struct strings *out);
/* Removes what killed removals have left, and gives its size. */
MUST_USE err_t state_clear_remains(bool only_measure, struct why *why, uint64_t *bytes);

/* Makes and locks a run's folder. NULL generates a name; one in use is ERR_REFUSED. */
MUST_USE err_t run_folder_create(const char *name, struct why *why, struct run_folder *out);
/* ERR_REFUSED if there is no such run. */
MUST_USE err_t run_folder_open(const char *name, struct why *why, struct run_folder *out);
/* Takes the lock until the folder is closed. ERR_REFUSED while the run lives or another has it. */
MUST_USE err_t run_folder_lock(const struct run_folder *run, struct why *why);
bool run_folder_is_live(const struct run_folder *run);
/* Removes a locked one with all that it holds. The name goes first, so a kill leaves no half. */
MUST_USE err_t run_folder_remove(const struct run_folder *run, struct why *why);
/* The same for a supervisor, which leaves what a job wrote to a confined child. */
MUST_USE err_t run_folder_remove_confined(const struct run_folder *run, struct why *why);
void run_folder_close(struct run_folder *run);
#define AUTO_RUN_FOLDER __attribute__((cleanup(run_folder_close)))
