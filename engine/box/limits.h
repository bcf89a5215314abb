/* Limits on a box's processes, memory and disk, as far as this user can set them. */
#pragma once

#include "box/cgroup.h"
#include "policy/policy.h"

struct box_limits {
	struct limits wanted;
	bool has_mediator;
	bool counts_by_cgroup; /* RLIMIT_NPROC does not bind this user */
	struct box_cgroup cgroup;
	uint64_t kills;          /* for memory, as far as they have been taken */
	struct strings measured; /* the folders whose growth counts as disk */
	pid_t meter_pid;
	int alarm_fd;
};

#define BOX_LIMITS_EMPTY       \
	{                      \
		.alarm_fd = -1 \
	}

/* ERR_REFUSED for a limit that cannot be enforced here. */
MUST_USE err_t box_limits_prepare(struct box_limits *limits, const struct limits *wanted,
				  struct why *why);
/* Init hands them down to every command. */
MUST_USE err_t box_limits_apply(struct box_limits *limits, pid_t init_pid, struct why *why);
/* Whether the limit on memory has killed since the last call; if so, the fields of memory.kill. */
bool box_limits_take_kills(struct box_limits *limits, struct buf *fields);
/* Once the job has gone: adds a line for the kills that were taken. */
MUST_USE err_t box_limits_end(struct box_limits *limits, struct strings *lines);
void box_limits_fini(struct box_limits *limits);

/*
 * box_meter.c: an ordinary user can set no quota, so a process measures `folders` again and again.
 * It returns once their present size is known. When they have grown by more than `bytes`, or can no
 * longer be measured, the process ends and *alarm_fd, which the caller owns, becomes readable.
 */
MUST_USE err_t box_meter_start(const struct strings *folders, uint64_t bytes, struct why *why,
			       pid_t *pid, int *alarm_fd);
void box_meter_why(int alarm_fd, uint64_t bytes, struct why *why);
