/* What run, trace, guard and box share. */
#pragma once

#include "cli/command.h"

#define JOB_USAGE "[options] -- COMMAND..."
#define JOB_POLICY_GROUPS \
	(FLAGS_POLICY | FLAGS_PATH | FLAGS_WALL | FLAGS_BOX | FLAGS_SECRETS | FLAGS_LIMITS)

/* clang-format off */
#define JOB_FLAGS \
	{ "name", "NAME", "Name the run; by default it gets a generated name", 0 }, \
	{ "out", "FILE", "Also write the events to FILE, as JSON Lines", 0 }, \
	{ "json", NULL, "Show every event on standard error, as JSON Lines", 0 }, \
	{ "no-save", NULL, "Keep only a temporary record", 0 }, \
	{ "no-deny-exit", NULL, "Exit 0, not 120, when the job succeeds despite a denial", 0 }, \
	{ "signer", "SOCKET", "Record through the signer service there (or POSTERN_SIGNER)", 0 }
/* clang-format on */

/* Those, and --resume. */
extern const struct flag job_flags[];

struct job_defaults {
	enum policy_mode mode;
	enum wall_kind wall;
	bool show_all;
	int *ready_fd; /* for start; see job/job.h */
};

/* Gives the exit code. */
int job_command_run(const struct arguments *arguments, struct job_defaults defaults);
