/*
 * The supervisor's part in the secrets door, in the order of the calls below. Every error is the
 * user's to mend (exit 121), and no `why` holds any part of a value.
 */
#pragma once

#include "policy/policy.h"

struct job;
struct secrets;
struct source;

extern const struct job_part secrets_part;
/* Those of a job that has that part. */
struct secrets *secrets_of(const struct job *job);

/* A file for the job to see, read-only. */
struct trust_file {
	char path[4096];
	struct buf content;
};

/*
 * Call it for every run, before any other process starts; with nothing to do it reads no file.
 * Checks the settings, reads each value, refuses one that is on the command line, and
 * overwrites it in the process's original environment. `hides_files` is true behind the files wall.
 */
MUST_USE err_t secrets_read(const struct policy *policy, bool hides_files, struct why *why,
			    struct secrets **out);
/* The same for values from commands, once the real paths are known that they must keep clear of. */
MUST_USE err_t secrets_settle(struct secrets *secrets, const char *workspace,
			      const char *state_folder, struct why *why);
/* One for each secret, then NULL. */
struct source *secrets_source_at(struct secrets *secrets, size_t index);
/* Takes NULL. */
void secrets_free(struct secrets *secrets);

/* Whether the doors must be postern-inspect. */
bool secrets_need_inspector(const struct secrets *secrets);
/* What the job gets for the secret of that name, or NULL. */
const char *secrets_placeholder(const struct secrets *secrets, const char *name);
/* Absolute paths of the files that values came from, which the wall must hide. */
const struct strings *secrets_source_files(const struct secrets *secrets);

/* Refuses a value in the job's variables ("NAME=VALUE"), before secrets_equip() adds to them. */
MUST_USE err_t secrets_check_variables(const struct secrets *secrets,
				       const struct strings *variables, struct why *why);
/*
 * Refuses a value in a file, a name or a link at or below `path`. `left_out` (may be NULL) lists
 * paths, relative to it, that the job will not see. Messages call that folder `shown_as`.
 */
MUST_USE err_t secrets_check_tree(const struct secrets *secrets, const char *path,
				  const char *shown_as, const struct strings *left_out,
				  struct why *why);
/* The same for a file that exists only as `content`. */
MUST_USE err_t secrets_check_file(const struct secrets *secrets, const char *shown_as,
				  struct cursor content, struct why *why);

/* Adds the bytes for the inspector's start() to `setup`, which must have `secret` set. */
void secrets_put_setup(const struct secrets *secrets, struct buf *setup);
/* Forgets the values. Call it before any fork that is not followed at once by exec. */
void secrets_wipe(struct secrets *secrets);

/*
 * Sets the placeholders, the trust settings and the agents' settings in `variables`, and makes the
 * files that they name, in `folder` as the job sees it. `reply` is the inspector's, or empty.
 */
MUST_USE err_t secrets_equip(struct secrets *secrets, struct cursor reply, const char *folder,
			     struct why *why, struct strings *variables);
/* Those files one by one, then NULL. There are none unless something is inspected or --ca given. */
const struct trust_file *secrets_file_at(const struct secrets *secrets, size_t index);
