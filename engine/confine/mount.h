/* Mount calls for a process that builds a root. Paths are absolute. */
#pragma once

#include "base/err.h"

#include <linux/mount.h>

/* A new file system, with MS_* flags on top of nosuid. */
MUST_USE err_t mount_new(const char *type, const char *target, unsigned long flags,
			 const char *options, struct why *why);
/*
 * Shows `source` and the mounts below it at `target`, with MOUNT_ATTR_* bits set on each. A link
 * at `target` is itself covered, not followed, so a dangling one does no harm.
 */
MUST_USE err_t mount_bind(const char *source, const char *target, uint64_t attributes,
			  struct why *why);
/* A descriptor of a mount of `source` that lies nowhere, with those bits; or -1. */
int mount_detached(const char *source, uint64_t attributes);
/* Sets MOUNT_ATTR_* bits on the mount at `path` and, if `below`, on those under it. */
MUST_USE err_t mount_restrict(const char *path, uint64_t attributes, bool below, struct why *why);
/* Covers a folder with an empty read-only one, or a file with /dev/null. Absent is fine. */
MUST_USE err_t mount_hide(const char *path, struct why *why);
