/*
 * Where tools keep their programs, settings and downloads. A tool is supported by rows, not code.
 *
 * A *place* is paths with "|" between, each from "~" or from a variable, as in
 * "$CARGO_HOME/git|~/.cargo/git". The first whose variable is set is the host's, and the last is
 * the box's, which gets no such variable. A *list* has spaces between its words.
 */
#pragma once

#include "box/scrub/scrub.h"

#include <limits.h>

struct tool_settings {
	const char *place;
	struct scrub_rules rules;
	const char *preset;  /* which follows the mirrors in it, or NULL */
	const char *project; /* the workspace's file that is added to it, or NULL */
};

struct tool_variable {
	const char *names;  /* a list of patterns */
	const char *preset; /* which follows the mirrors in it, or NULL */
};

struct tool_cache {
	const char *presets; /* a list */
	const char *place;
	const char *without; /* a list of its parts that start empty */
	const char *sign;    /* a file of the workspace that calls for it with no preset, or NULL */
	const char *variable;   /* if set, it stays at the host's path, and this says where */
	const char *file, *key; /* as does this key, in a file of the home */
};

/* A folder of $PATH that is known by its path. */
struct tool_install {
	const char *base;    /* a place, any of whose paths will do */
	const char *pattern; /* for the folder, from there */
	const char *parts;   /* a list of what it needs: paths from the folder, or places */
};

/* One that is known by what lies beside it. */
struct tool_layout {
	const char *sign;  /* from the folder above */
	const char *parts; /* likewise */
};

/* Each ends with a row of zeros. */
extern const struct tool_settings tool_settings[];
extern const struct tool_settings tool_shown_settings[]; /* a place here is a shell pattern */
extern const struct tool_variable tool_variables[];
extern const struct tool_cache tool_caches[];
extern const struct tool_install tool_installs[];
extern const struct tool_layout tool_layouts[];

/* place.c */

/* The next word of a list. False at the end. */
bool tool_next_word(struct cursor *list, char out[PATH_MAX]);
/* The host's path. False if it has none. */
bool tool_place(const char *place, const char *home, char out[PATH_MAX]);
/* The box's path, from the home. */
const char *tool_place_in_home(const char *place);
/* The row of the variable in "NAME=VALUE", or NULL. */
const struct tool_variable *tool_variable_of(const char *assignment);
/* What is absent, closed or no regular file counts as empty. */
MUST_USE err_t tool_read(const char *path, struct why *why, struct buf *out);
