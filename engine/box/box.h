/*
 * The supervisor's side of the files wall: the workspace, the private home, caches and limits.
 * The calls come in the order in which they are made.
 */
#pragma once

#include "job/state.h"
#include "wall/wall.h"

/* A shown file (see view.h) may have a new path directly inside this folder. */
#define BOX_TRUST_FOLDER "/postern"

struct box;
struct image;
struct box_root;
struct secrets;

/* All of it is borrowed for as long as the box lives. */
struct box_plan {
	const struct policy *policy;
	const struct run_folder *run;
	const char *state_folder;
	const char *resume;  /* the name of an earlier box, or NULL */
	const char *command; /* argv[0], or NULL */
	struct secrets *secrets;
	const char *policy_file; /* the path given to --policy, or NULL */
	int *exit_code;          /* set if the pull of an image fails, which has codes of its own */
};

/*
 * Tells the user what was left out. ERR_REFUSED, ERR_SYNTAX and ERR_LIMIT are the user's to mend;
 * any other error means that the wall cannot be built. SIGCHLD must not be ignored.
 */
MUST_USE err_t box_prepare(const struct box_plan *plan, struct why *why, struct box **out);
/* Adds the job's variables, as NAME=VALUE. */
MUST_USE err_t box_variables(const struct box *box, struct strings *out);
/* That of --image, or NULL. */
const struct image *box_image(const struct box *box);
/* Where the job starts. */
const char *box_folder(const struct box *box);
const struct private_view *box_view(const struct box *box);
/* For a VM, which adds to these mounts and gives its guest a copy of some. */
struct box_root *box_mounts(struct box *box);
/* Sets limits from outside. Call it after wall_await(), and before any command runs. */
MUST_USE err_t box_started(struct box *box, pid_t init_pid, struct why *why);
/* After that: -1, or a descriptor that becomes readable when a limit must stop the job. */
int box_alarm_fd(const struct box *box);
void box_alarm_why(struct box *box, struct why *why);
/* Whether the limit on memory has killed a process, which may have been init. */
bool box_ran_out_of_memory(const struct box *box);
/* Adds to the fields of run.start, and to its list of protections that are off. */
MUST_USE err_t box_describe(const struct box *box, struct buf *start_fields, struct strings *off);
/* Names the --read that would show `command`, if one would. */
void box_explain_not_found(const struct box *box, const char *command, struct why *why);
/* Once the job has gone. The fields are those of a file.patch event, or stay empty. */
MUST_USE err_t box_collect(struct box *box, struct why *why, struct buf *patch_event_fields,
			   struct strings *closing_lines);
/* Takes NULL. */
void box_free(struct box *box);
