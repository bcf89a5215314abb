/* A root of mounts that holds a helper's grants, and nothing else. */
#pragma once

#include "confine/confine.h"

/* An O_PATH descriptor, or -1 with errno. */
int jail_open_grant(const struct grant *grant);
/* Whether that errno means that the user has no such file to grant. */
bool jail_grant_is_absent(int error);

/* Unless the caller `may_mount`, it enters a user namespace, and must drop what it gains there. */
MUST_USE err_t jail_enter(const struct confinement *confinement, bool may_mount, struct why *why);
/* The same with that open folder as the root. The caller must hold no other. */
MUST_USE err_t jail_enter_folder(int folder, struct why *why);
