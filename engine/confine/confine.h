/*
 * Confines a helper for good: a list of system calls, and the files that it may reach. Landlock
 * guards the files or, where it cannot, a root of mounts that holds nothing else.
 */
#pragma once

#include "base/err.h"
#include "confine/helpers.h"

/*
 * Each includes reading. GRANT_LOAD is for libraries. GRANT_ROOT stands alone, and is for writing
 * in an open folder of another mount namespace, whose path would lead elsewhere here.
 */
enum grant_access { GRANT_READ, GRANT_LOAD, GRANT_RUN, GRANT_WRITE, GRANT_ROOT };

/* A file, or a folder and all below it. One that does not exist is passed over. */
struct grant {
	enum grant_access access;
	const char *path; /* NULL for `folder_fd` itself */
	int folder_fd;    /* where a relative path starts; 0 for the current folder */
};

struct confinement {
	enum helper helper;
	const struct grant *grants;
	size_t grant_count;
};

/*
 * After a failure the caller must exit. A helper that can open files must have one thread. Among
 * mounts, granted paths keep their names, and open folders their numbers; an open folder that lies
 * outside the grants becomes the root. A helper that is confined again keeps the mounts it has.
 */
MUST_USE err_t confine_enter(const struct confinement *confinement, struct why *why);

/* Exit handlers make calls that the filters refuse, and so does ASan's _exit(). */
_Noreturn void confine_exit(int code);
