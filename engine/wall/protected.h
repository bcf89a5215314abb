/* Every way that a shared file system leads to a path which the job must not touch. */
#pragma once

#include "base/buf.h"
#include "base/strings.h"

/* Many paths share their folders, so each place is looked at once. Mount nothing meanwhile. */
struct protected_search {
	struct buf mountinfo; /* the text of /proc/self/mountinfo */
	struct strings pins;  /* each folder and link on the way that this user could rename */
	struct strings seen;
	struct buf places; /* what was found at each of those */
};

enum protected_wanted {
	PROTECTED_ALWAYS,
	PROTECTED_IF_CHANGEABLE, /* this user could change it, or something on the way to it */
};

/* `search` is `{ 0 }` before, and wants protected_search_fini() whatever comes of this. */
MUST_USE err_t protected_search_init(struct protected_search *search, struct why *why);
void protected_search_fini(struct protected_search *search);

/*
 * Adds to `names` the link-free form of `path`, and the same file through any other mount. An
 * absent path has no names.
 */
MUST_USE err_t protected_find(struct protected_search *search, const char *path,
			      enum protected_wanted wanted, struct why *why, struct strings *names);
