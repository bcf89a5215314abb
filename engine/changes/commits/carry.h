/* Gives a resumed box the earlier job's commits, branches, stashes and worktrees. */
#pragma once

#include "base/err.h"

struct carry_request {
	const char *earlier_path; /* its run's folder */
	const char *workspace;
	int run_fd; /* the new box, which has its SOURCES_FILE */
};

/* Runs git in the new git folders, so they must hold nothing of the earlier job's yet. */
MUST_USE err_t carry_refs(const struct carry_request *request, struct why *why);
/* Copies the job's own files, so git must not be run in the new box afterwards. */
MUST_USE err_t carry_files(const struct carry_request *request, struct why *why);
