/* The supervisor's side of the VM wall, which vm/protocol.h outlines. */
#pragma once

#include "box/parts.h"
#include "vm/protocol.h"

/* It wraps the files wall, whose box holds the guest's files and takes its changes. */
extern const struct wall_ops vm_wall;

struct vm {
	struct job_context *context;
	struct box *box;
	struct bridge_plan plan;
	struct box_root monitor_root;
	struct wall monitor;
	struct channel box_init; /* idle, once the bridge stands in for it */
	char stage[PATH_MAX];
	char kernel[PATH_MAX]; /* its version, or the path that the user gave */
	bool ready, over;      /* the guest has booted; the bridge has said its last */
	bool warned;
	uint64_t udp_refused;
};

/* plan.c. Once the box is prepared. ERR_LIMIT is the user's to mend. */
MUST_USE err_t vm_plan(struct vm *vm, struct why *why);
/* boot.c. What the guest is told: its mounts before the wall is built, the rest after. */
MUST_USE err_t vm_plan_mounts(struct vm *vm);
MUST_USE err_t vm_plan_surroundings(struct vm *vm);
