/* The paths that the user named after "--". With none, it takes every path. */
#pragma once

#include "base/strings.h"

struct selection {
	struct strings paths; /* from the workspace, sorted; "" is all of it */
	bool *used;
};

void selection_fini(struct selection *selection);
#define AUTO_SELECTION __attribute__((cleanup(selection_fini)))

/* A word is taken from the current folder if that is in the workspace, or else from its top. */
MUST_USE err_t selection_read(char *const *words, size_t count, const char *workspace,
			      struct why *why, struct selection *out);
/* Whether `path` was named, or lies in a folder that was. */
bool selection_takes(struct selection *selection, const char *path);
/* The same, but it does not count as a use. */
bool selection_covers(const struct selection *selection, const char *path);
/* The first path that has taken nothing so far, or NULL. */
const char *selection_unused(const struct selection *selection);
