/* What git's configuration, and other tools' settings, would run or read. Paths are absolute. */
#pragma once

#include "base/buf.h"
#include "changes/survey/survey.h"

/* Where a repository's commands run, and where it keeps its files. */
struct site {
	const char *top; /* the git folder, if it is bare */
	const char *git_folder, *common_folder;
	bool is_outer;
};

/* Reads the system's and the user's configuration, for settings_mark(). */
MUST_USE err_t settings_read_users(struct survey *survey, struct why *why, struct buf *listing);
/* With no `git_folder`, the site has the user's settings alone. */
MUST_USE err_t settings_mark(struct survey *survey, const struct site *site, struct cursor users,
			     struct why *why);
/* Marks the scripts that `file` mentions, if it is there. Relative ones are taken from `base`. */
MUST_USE err_t settings_mark_scripts(struct survey *survey, const char *base, const char *file);
