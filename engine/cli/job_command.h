/* What run, trace, guard and box share. */
#pragma once

#include "cli/command.h"

#define JOB_USAGE "[options] -- COMMAND..."
#define JOB_POLICY_GROUPS \
	(FLAGS_POLICY | FLAGS_PATH | FLAGS_WALL | FLAGS_BOX | FLAGS_SECRETS | FLAGS_LIMITS)

extern const struct flag job_flags[];

struct job_defaults {
	enum policy_mode mode;
	enum wall_kind wall;
	bool show_all;
	int *ready_fd; /* for start; see job/job.h */
};

/* Gives the exit code. */
int job_command_run(const struct arguments *arguments, struct job_defaults defaults);
