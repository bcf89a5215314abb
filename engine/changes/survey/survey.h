/*
 * What the files of a checkout can do, whatever their names: where its git and hooks folders are,
 * and what its settings would run or read. Paths are from the checkout, and match in any spelling.
 */
#pragma once

#include "base/arena.h"
#include "base/map.h"
#include "base/strings.h"

enum role {
	/* These pass to all that lies beneath. */
	ROLE_GIT = 1 << 0,
	ROLE_FIXTURE = 1 << 1, /* a git folder that the checkout tracks */
	ROLE_HOOKS = 1 << 2,
	ROLE_STATE = 1 << 3,
	ROLE_STEERS = 1 << 4,
	/* These do not. */
	ROLE_NAMED = 1 << 5,      /* a setting names it */
	ROLE_FOLDER_WAY = 1 << 6, /* looked up on the way to a git, hooks or state folder */
	ROLE_FILE_WAY = 1 << 7,   /* likewise, to what steers or is named */
	ROLE_WORK_TREE = 1 << 8,  /* no part of a git folder that it lies in */
	ROLE_TRACKED_HEAD = 1 << 9,
};

/* Set `workspace`, which is absolute and borrowed, and leave the rest zero. */
struct survey {
	const char *workspace;
	/*
	 * NULL, or a sorted list: `notable` of an earlier survey, and all that has changed since.
	 * The walk then goes only to these paths, and through those of them that are folders.
	 */
	const struct strings *guide;
	struct strings notable; /* the entries that a walk looks for */
	struct strings links;   /* all in the checkout */
	struct map roles;
	struct arena arena;
};

void survey_fini(struct survey *survey);

/* walk.c: looks at the whole checkout, which is open as `dir`. `outer_top` may be NULL. */
MUST_USE err_t survey_checkout(struct survey *survey, int dir, const char *outer_top,
			       struct why *why);
/* CLAUDE.md is often a link to another file, which then steers in its place. */
MUST_USE err_t survey_follow_links(struct survey *survey);

/* roles.c. A lack of memory gives every role. */
unsigned survey_roles(const struct survey *survey, const char *path);
/* For where a role would make the survey less strict. */
MUST_USE err_t survey_known_roles(const struct survey *survey, const char *path, unsigned *out);
MUST_USE err_t survey_mark(struct survey *survey, const char *path, unsigned roles);
/* Marks where `path`, taken from the absolute `base`, leads, and what is looked up on the way. */
MUST_USE err_t survey_trace(struct survey *survey, const char *base, const char *path,
			    enum role role);

/* What git looks for in a folder, as bits. */
enum { PART_HEAD = 1, PART_OBJECTS = 2, PART_REFS = 4, PART_COMMONDIR = 8 };

/* shape.c: marks the folders that git would take for repositories once `paths` are there. */
MUST_USE err_t survey_foresee(struct survey *survey, int dir, const struct strings *paths,
			      bool tracked);
/* The parts that the folder has now. */
unsigned survey_parts_in(int dir);
bool survey_parts_suffice(unsigned parts);
