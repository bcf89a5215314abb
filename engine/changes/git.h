/*
 * Runs the host's git, with nothing switched on that could start another program. It is
 * confined to its folder and its repository, unless all that it reads is the user's own.
 */
#pragma once

#include "base/buf.h"
#include "confine/confine.h"

#include <limits.h>

enum { GIT_MAX_SECONDS = 600, GIT_MAX_OUTPUT_BYTES = 512 << 20 };

struct git_call {
	int folder_fd; /* where it runs */
	const char *git_folder;
	bool has_work_tree; /* which is `folder_fd` */
	bool as_user;       /* reads the user's and the system's configuration */
	bool trusted;       /* it reads nothing of the job's; `as_user` implies this */
	bool sets_modes; /* as it must to write a reftable; it is then confined as the collector is
			  */
	const char *const *reads; /* NULL, or more folders to read, ending in NULL */
	const char *objects;      /* NULL, or another repository's, to use and to add packs to */
	bool may_say_no;          /* exit 1 is an answer */
	struct cursor input;      /* unless there is an `input_fd` */
	int input_fd;             /* read from its start; 0 for none */
	int output_fd;            /* 0 for none */
	struct buf *output;
};

/* ERR_REFUSED if git ran and failed; `why` then quotes it. */
MUST_USE err_t git_run(const struct git_call *call, const char *const *words, struct why *why);
#define GIT(call, why, ...) git_run((call), (const char *const[]){ __VA_ARGS__, NULL }, (why))

enum { GIT_GRANT_COUNT = 15 };

struct git_program {
	char path[PATH_MAX], libraries[PATH_MAX];
};

MUST_USE err_t git_find(struct why *why, struct git_program *out);
/* What git needs in order to run at all. The grants borrow from `git`. */
void git_grant(const struct git_program *git, struct grant out[GIT_GRANT_COUNT]);
