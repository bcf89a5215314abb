/* The supervisor's side of the VM wall, which vm/protocol.h outlines. Calls are in order. */
#pragma once

#include "box/root/root.h"
#include "job/supervisor.h"
#include "vm/protocol.h"

struct vm {
	struct bridge_plan plan;
	struct box_root monitor_root;
	struct wall monitor;
	struct channel box_init; /* idle, once the bridge stands in for it */
	char stage[PATH_MAX];
	char kernel[PATH_MAX]; /* its version, or the path that the user gave */
	bool ready, over;      /* the guest has booted; the bridge has said its last */
	bool warned;
	uint64_t udp_refused;
	struct strings notes; /* for the user, not for the record */
};

/* vm_plan.c. Once the box is prepared. ERR_LIMIT is the user's to mend. */
MUST_USE err_t vm_prepare(struct job *job, struct why *why);
/* vm_boot.c. What the guest is told: its mounts before the wall is built, the rest after. */
MUST_USE err_t vm_plan_mounts(struct job *job);
MUST_USE err_t vm_plan_surroundings(struct job *job);

/* vm.c */
/* Beside wall_start() and wall_await() of the box. */
MUST_USE err_t vm_start_wall(struct vm *vm, struct why *why);
MUST_USE err_t vm_await_wall(struct job *job, struct why *why);
void vm_describe(const struct vm *vm, struct buf *start_fields);
/* Returns once commands can run. On failure the job has been stopped. */
MUST_USE err_t vm_boot(struct job *job, struct why *why);
/* A message of the bridge's that init would not send. */
MUST_USE err_t vm_receive(struct job *job, struct message message);
void vm_signal_monitor(struct job *job, int number);
/* Brings the guest's changes into the box if it can, and ends the VM. */
void vm_finish(struct job *job);
/* Takes a job with no VM. */
void vm_free(struct job *job);
