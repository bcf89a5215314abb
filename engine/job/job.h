/* One run, from its first process to its summary. `run`, `trace`, `guard` and `box` all end here.
 */
#pragma once

#include "policy/policy.h"

struct wall_ops;
struct job_part;

enum { JOB_MAX_PARTS = 10 };

struct job_request {
	const char *command; /* Postern's own, such as "guard" */
	struct policy
		*policy; /* finished, with its wall stated; its password is wiped on the way */
	const struct wall_ops *wall;                 /* the one that the policy names */
	const struct job_part *parts[JOB_MAX_PARTS]; /* the rest are NULL */
	char **argv;                                 /* NULL for a box that waits for commands */
	int *ready_fd; /* for such a box: it gets the name, upon which we leave the caller */
	/* Each of these may be NULL. */
	const char *name, *out_file, *signer_socket, *resume;
	void *for_wall; /* what that wall's header says, or NULL */
	bool show_all, json, save, deny_exit;
};

/* Says what went wrong, and gives the exit code. */
int job_run(const struct job_request *request);
