/* The child's half of wall_start(). */
#pragma once

#include "wall/wall.h"

#include <limits.h>

struct build {
	const struct wall_plan *plan;
	uid_t uid;
	gid_t gid;
	struct landlock_support landlock;
	char init_path[PATH_MAX];
};

/* Reports INIT_BUILT or INIT_FAILED on `channel_fd`. */
_Noreturn void build_and_become_init(const struct build *build, int channel_fd);
