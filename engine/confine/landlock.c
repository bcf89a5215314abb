#include "confine/landlock.h"

#include "base/fd.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/landlock.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { ABI_REFER = 2, ABI_TRUNCATE = 3, ABI_SCOPES = 6, ABI_RESOLVE_UNIX = 9 };
enum { SCOPE_ABSTRACT_SOCKETS = 1, SCOPE_SIGNALS = 2 };

#define FIRST_ABI_RIGHTS (LANDLOCK_FS_REFER - 1)
#define PLAIN_FILE_RIGHTS                                             \
	(LANDLOCK_ACCESS_FS_EXECUTE | LANDLOCK_ACCESS_FS_WRITE_FILE | \
	 LANDLOCK_ACCESS_FS_READ_FILE | LANDLOCK_FS_TRUNCATE | LANDLOCK_FS_RESOLVE_UNIX)

/* The kernel takes a longer struct than it knows, as long as the rest is zero. */
struct ruleset {
	uint64_t files, network, scopes;
};

err_t landlock_probe(struct why *why, struct landlock_support *out)
{
	const long abi =
		syscall(SYS_landlock_create_ruleset, NULL, 0, LANDLOCK_CREATE_RULESET_VERSION);

	*out = (struct landlock_support){ .abi = 0 };
	if (abi < 0) {
		/* Not built, not switched on, or kept from us by a container's filter. */
		if (errno == ENOSYS || errno == EOPNOTSUPP || errno == EPERM)
			return ERR_NONE;
		return FAIL_SYS(why, "cannot ask the kernel about Landlock");
	}
	out->abi = (int)abi;
	/* The first ABI cannot grant a rename across folders, which too many tools need. */
	if (abi >= ABI_REFER)
		out->file_rights = FIRST_ABI_RIGHTS | LANDLOCK_FS_REFER |
				   (abi >= ABI_TRUNCATE ? LANDLOCK_FS_TRUNCATE : 0);
	if (abi >= ABI_RESOLVE_UNIX) {
		const struct ruleset wanted = { .files = LANDLOCK_FS_RESOLVE_UNIX };
		AUTO_FD int trial =
			(int)syscall(SYS_landlock_create_ruleset, &wanted, sizeof wanted, 0);

		if (trial < 0 && errno != EINVAL)
			return FAIL_SYS(why, "cannot make a Landlock ruleset");
		out->own_unix_sockets = trial >= 0;
	}
	return ERR_NONE;
}

err_t landlock_init(const struct landlock_support *support, uint64_t rights, struct why *why,
		    struct landlock *out)
{
	const struct ruleset wanted = {
		.files = rights,
		.scopes = support->abi >= ABI_SCOPES ? SCOPE_ABSTRACT_SOCKETS | SCOPE_SIGNALS : 0,
	};

	*out = (struct landlock){ .fd = -1, .handled = rights };
	if (!wanted.files && !wanted.scopes)
		return ERR_NONE;
	out->fd = (int)syscall(SYS_landlock_create_ruleset, &wanted, sizeof wanted, 0);
	return out->fd < 0 ? FAIL_SYS(why, "cannot make a Landlock ruleset") : ERR_NONE;
}

err_t landlock_grant(const struct landlock *landlock, const char *path, uint64_t rights,
		     struct why *why)
{
	AUTO_FD int fd = open(path, O_PATH | O_CLOEXEC);

	return landlock_grant_open(landlock, fd, path, rights, why);
}

err_t landlock_grant_open(const struct landlock *landlock, int fd, const char *path,
			  uint64_t rights, struct why *why)
{
	struct stat status;

	if (fd < 0 || fstat(fd, &status) < 0)
		return FAIL_SYS(why, "cannot open %s for Landlock", path);
	if (!S_ISDIR(status.st_mode))
		rights &= PLAIN_FILE_RIGHTS;

	const struct landlock_path_beneath_attr rule = { rights & landlock->handled, fd };

	if (rule.allowed_access &&
	    syscall(SYS_landlock_add_rule, landlock->fd, LANDLOCK_RULE_PATH_BENEATH, &rule, 0) < 0)
		return FAIL_SYS(why, "cannot grant %s in Landlock", path);
	return ERR_NONE;
}

err_t landlock_enter(struct landlock *landlock, struct why *why)
{
	AUTO_FD int fd = fd_move(&landlock->fd);

	if (fd >= 0 && syscall(SYS_landlock_restrict_self, fd, 0) < 0)
		return FAIL_SYS(why, "cannot enter the Landlock domain");
	return ERR_NONE;
}
