/*
 * The repositories that a box was given, as they were at its start. The first is the one that the
 * workspace is or lies in, and is listed even if there was none. Parents come before submodules.
 */
#pragma once

#include "changes/commits/answers.h"
#include "changes/repository.h"
#include "changes/start.h"

#define SOURCES_FILE START_FOLDER "/repositories"
/* Present if the git folders may hold work that is older than that file, such as an earlier job's.
 */
#define SOURCES_TOUCHED START_FOLDER "/repositories-touched"

struct source {
	const char *top;      /* from the workspace; "" for the first */
	const char *prefix;   /* the workspace from the first one's top, ending in a slash, or "" */
	const char *copy;     /* the job's copy of its common folder, from the run's folder */
	const char *worktree; /* its name if the checkout is a linked worktree, or "" */
	struct id head;
};

struct sources {
	struct buf text;
	struct source *items;
	size_t count;
};

void sources_fini(struct sources *sources);
#define AUTO_SOURCES __attribute__((cleanup(sources_fini)))

/* Adds to `text`, for SOURCES_FILE, the user's repository, whose `top` is NULL if there is none. */
MUST_USE err_t sources_add(const char *workspace, const struct repository *repository,
			   const char *copy, struct why *why, struct buf *text);
void sources_put(const struct sources *sources, struct buf *text);
MUST_USE err_t sources_read(struct sources *sources);
/* A box of version 0.1.0 has no such file, and gets one from the workspace as it is now. */
MUST_USE err_t sources_load(int run_fd, struct why *why, struct sources *out);

/* The place of the innermost one before `end` that holds `path`, which is from the workspace. */
size_t sources_find(const struct sources *sources, size_t end, const char *path);
/* The user's repository as it is now; `top` stays NULL if there is none. */
MUST_USE err_t source_locate(const struct source *source, const char *workspace, struct why *why,
			     struct repository *out);
/* The job's copy, reached through no link, or -1. */
int source_open_copy(const struct source *source, int run_fd);
