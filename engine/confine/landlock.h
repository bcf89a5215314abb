/* Landlock, at whatever level this kernel has. */
#pragma once

#include "base/err.h"

/* Newer than some distributions' headers. */
#define LANDLOCK_FS_REFER (1ULL << 13)
#define LANDLOCK_FS_TRUNCATE (1ULL << 14)
#define LANDLOCK_FS_RESOLVE_UNIX (1ULL << 16)

struct landlock {
	int fd; /* -1 where there is nothing to enforce */
	uint64_t handled;
};

struct landlock_support {
	int abi;               /* 0: this kernel has no Landlock */
	uint64_t file_rights;  /* all that it knows of reading, writing, running and renaming */
	bool own_unix_sockets; /* it can tell a domain's own sockets from those outside */
};

MUST_USE err_t landlock_probe(struct why *why, struct landlock_support *out);

/* A domain that refuses `rights` unless granted, and signals and abstract sockets outside itself.
 */
MUST_USE err_t landlock_init(const struct landlock_support *support, uint64_t rights,
			     struct why *why, struct landlock *out);
/* Grants those of `rights` that are handled, and that suit a file or folder, at and below `path`.
 */
MUST_USE err_t landlock_grant(const struct landlock *landlock, const char *path, uint64_t rights,
			      struct why *why);
/* The same, where `fd` is the result of opening `path`. */
MUST_USE err_t landlock_grant_open(const struct landlock *landlock, int fd, const char *path,
				   uint64_t rights, struct why *why);
/* Needs no_new_privs. Closes the ruleset. */
MUST_USE err_t landlock_enter(struct landlock *landlock, struct why *why);
