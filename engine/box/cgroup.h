/* A control group (version 2) for one box, where the user may make one. `{ 0 }` is none. */
#pragma once

#include "base/cursor.h"

#include <limits.h>
#include <sys/types.h>

struct box_cgroup {
	char path[PATH_MAX];
};

/* 0: none. */
struct box_cgroup_limits {
	uint64_t memory_bytes, tasks;
};

MUST_USE err_t box_cgroup_make(struct box_cgroup *cgroup, struct box_cgroup_limits limits,
			       struct why *why);
MUST_USE err_t box_cgroup_join(const struct box_cgroup *cgroup, pid_t pid, struct why *why);
/* How many processes were killed for want of memory. */
uint64_t box_cgroup_kills(const struct box_cgroup *cgroup);
void box_cgroup_remove(struct box_cgroup *cgroup);

/* The two steps of making one. `own` is the text of /proc/self/cgroup. */
MUST_USE err_t box_cgroup_find_parent(const char *mount, struct cursor own,
				      struct box_cgroup_limits limits, struct why *why,
				      char out[PATH_MAX]);
MUST_USE err_t box_cgroup_limit(const struct box_cgroup *cgroup, struct box_cgroup_limits limits,
				struct why *why);
