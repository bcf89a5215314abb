/* Every way that a shared file system leads to a path which the job must not touch. */
#pragma once

#include "base/strings.h"

struct protected_path {
	struct strings names; /* its link-free path, and the same file through any other mount */
	bool changeable;      /* this user could change it, or something on the way to it */
};

/*
 * `mountinfo` is the text of /proc/self/mountinfo. Adds to `pins` each folder and link on the way
 * that this user could rename. An absent path gives no names.
 */
MUST_USE err_t protected_find(const char *path, struct cursor mountinfo, struct why *why,
			      struct strings *pins, struct protected_path *out);
