/* The user's own git repositories, read on the host. All paths are absolute. */
#pragma once

#include "base/strings.h"
#include "changes/git.h"
#include "changes/ignore.h"

struct repository {
	char *top;                  /* the folder that has ".git"; NULL if there is no repository */
	char *git_folder;           /* HEAD and the index */
	char *common_folder;        /* objects and config; it differs in a linked worktree */
	struct strings folder_ways; /* what is looked up on the way to those two */
	struct buf excludes;        /* the user's ignore rules for all repositories */
	char *excludes_path;        /* their file; NULL if there are none */
};

void repository_fini(struct repository *repository);
#define AUTO_REPOSITORY __attribute__((cleanup(repository_fini)))

/* Finds the folders of the repository whose top is `folder`, if it is one. Runs nothing. */
MUST_USE err_t repository_locate(const char *folder, struct repository *out);
/* The same for a `folder` that is itself a git folder, and so its own top. */
MUST_USE err_t repository_take_bare(const char *folder, struct repository *out);
/* Reads the settings of one that was located, and adds its rules less its .gitignore files. */
MUST_USE err_t repository_read(struct repository *repository, struct ignore_rules *rules,
			       struct why *why);
/*
 * Both steps for the repository that `workspace` is, or is part of, with the rules of the folders
 * between. One at or above the home folder, or one that ignores the workspace, does not count.
 */
MUST_USE err_t repository_around(const char *workspace, struct ignore_rules *rules, struct why *why,
				 struct repository *out);

/* Runs git in the user's repository; `call` gives only the streams and `may_say_no`. */
MUST_USE err_t user_git(const struct repository *user, struct git_call call, struct why *why,
			const char *const *words);
#define USER_GIT(user, call, why, ...) \
	user_git((user), (call), (why), (const char *const[]){ __VA_ARGS__, NULL })

/* Adds the paths in its index, and sorts the list. */
MUST_USE err_t repository_list_tracked(const struct repository *repository, struct why *why,
				       struct strings *out);
/* Adds the rules of the .gitignore in `dir`, whose path is `folder`, if it has one. */
MUST_USE err_t repository_read_ignore_file(int dir, const char *folder, struct ignore_rules *rules,
					   struct why *why);
/* `path`, taken from `base`, without links and dots as far as it exists. NULL without memory. */
char *repository_resolve(const char *base, const char *path);
/* The same, and adds to `ways` each path that it looks up: a link at any of them decides the end.
 */
char *repository_trace(const char *base, const char *path, struct strings *ways);
