/* An empty git repository in the run's folder, with no hooks, filters or configuration. */
#pragma once

#include "changes/git.h"
#include "changes/start.h"

/* Holds these repositories, and the collector's results until they are taken over. */
#define SCRATCH_FOLDER START_FOLDER "/scratch"

struct scratch {
	int run_fd, fd, stream_fd;
	char name[64];
	uint64_t bytes; /* of all files added */
};

#define SCRATCH_NONE ((struct scratch){ .fd = -1, .stream_fd = -1 })
/* Removes it. */
void scratch_close(struct scratch *scratch);
#define AUTO_SCRATCH __attribute__((cleanup(scratch_close)))

/* With the run's lock, it takes the place of one that a killed process left. */
MUST_USE err_t scratch_open(int run_fd, bool locked, struct why *why, struct scratch *scratch);
struct git_call scratch_call(const struct scratch *scratch);

/* ERR_LIMIT if it could not take files of this size in all. */
MUST_USE err_t scratch_check_size(uint64_t bytes, struct why *why);
/* Begin a branch, add its files, and after the last branch, import. */
MUST_USE err_t scratch_begin(struct scratch *scratch, const char *branch, struct why *why);
/* The same, as a child of the branch `parent`, though with none of its files. */
MUST_USE err_t scratch_begin_after(struct scratch *scratch, const char *branch, const char *parent,
				   struct why *why);
MUST_USE err_t scratch_add(struct scratch *scratch, const char *path, uint32_t mode,
			   struct cursor contents, struct why *why);
/* Adds `path` as it was at the start, if it was there. */
MUST_USE err_t scratch_add_old(struct scratch *scratch, const struct start *start, const char *path,
			       struct why *why);
MUST_USE err_t scratch_import(struct scratch *scratch, struct why *why);

/* Maps the objects of `ids`, one id a line, for scratch_next_object(). Once for each repository. */
MUST_USE err_t scratch_read_objects(const struct scratch *scratch, struct cursor ids,
				    struct why *why, struct mapping *out);
/* False at the end, or at an object that is too large for a patch. */
bool scratch_next_object(struct cursor *objects, struct cursor *out);
