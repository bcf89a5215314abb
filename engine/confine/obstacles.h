/* What keeps the wall from being built where Postern runs, and the least that removes it. */
#pragma once

#include "base/err.h"

/* "rootless podman", "rootful podman", "Docker", "a Kubernetes pod", or NULL. */
const char *obstacles_place(void);

/* The remedy for a step of making or using namespaces that failed with `error`. */
void obstacles_advise(int error, struct why *remedy);
/* Adds the remedy for errno to `why`, and gives ERR_SYS. */
err_t obstacles_explain(struct why *why);
/* The same for a step of init that can fail by itself: it adds nothing without an obstacle. */
err_t obstacles_explain_if_found(struct why *why);

/* Since Linux 5.12, root cannot be mapped into a user namespace without CAP_SETFCAP. */
bool obstacles_root_lacks_setfcap(void);
