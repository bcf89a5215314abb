#include "confine/confine.h"

#include "base/fd.h"
#include "confine/jail.h"
#include "confine/landlock.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/capability.h>
#include <linux/landlock.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#define READING (LANDLOCK_ACCESS_FS_READ_FILE | LANDLOCK_ACCESS_FS_READ_DIR)
#define WRITING                                                                                    \
	(LANDLOCK_ACCESS_FS_WRITE_FILE | LANDLOCK_FS_TRUNCATE | LANDLOCK_FS_REFER |                \
	 LANDLOCK_ACCESS_FS_MAKE_REG | LANDLOCK_ACCESS_FS_MAKE_SYM | LANDLOCK_ACCESS_FS_MAKE_DIR | \
	 LANDLOCK_ACCESS_FS_REMOVE_FILE | LANDLOCK_ACCESS_FS_REMOVE_DIR)

static const uint64_t rights_of[] = {
	[GRANT_READ] = READING,
	[GRANT_LOAD] = READING,
	[GRANT_RUN] = READING | LANDLOCK_ACCESS_FS_EXECUTE,
	[GRANT_WRITE] = READING | WRITING,
	[GRANT_ROOT] = READING | WRITING,
};

/* Root's helpers go on reading other users' files, within their grants. */
enum { KEPT_CAPABILITIES = 1 << CAP_DAC_OVERRIDE | 1 << CAP_DAC_READ_SEARCH };
/* The mediator is in the job's user namespace and mounts, which bound these and its files. */
enum { OVER_THE_JOB = 1 << CAP_SYS_PTRACE | 1 << CAP_NET_ADMIN };

static uint32_t capabilities_of(enum helper helper)
{
	if (helper == HELPER_MEDIATOR)
		return OVER_THE_JOB;
	/* Over a network that has nothing but the tunnel's link, which it makes itself. */
	return helper == HELPER_TUNNEL ? 1 << CAP_NET_ADMIN : KEPT_CAPABILITIES;
}

/* No filter lets a helper mount again, or ask the kernel this. */
static bool is_among_mounts;

static err_t enter_landlock(const struct confinement *confinement,
			    const struct landlock_support *support, struct why *why)
{
	struct landlock landlock;

	TRY(landlock_init(support, support->file_rights, why, &landlock));
	for (size_t i = 0; i < confinement->grant_count && support->file_rights; i++) {
		const struct grant *grant = &confinement->grants[i];
		AUTO_FD int fd = jail_open_grant(grant);

		if (fd < 0 && jail_grant_is_absent(errno))
			continue;
		TRY(landlock_grant_open(&landlock, fd, grant->path ?: ".", rights_of[grant->access],
					why));
	}
	return landlock_enter(&landlock, why);
}

static err_t enter(const struct confinement *confinement, const struct helper_filter *filter,
		   struct why *why)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct had[_LINUX_CAPABILITY_U32S_3] = { { 0 } };
	struct __user_cap_data_struct kept[_LINUX_CAPABILITY_U32S_3] = { { 0 } };
	const bool serves_job = confinement->helper == HELPER_MEDIATOR;
	struct landlock_support support;

	if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0 || syscall(SYS_capget, &header, had) < 0)
		return FAIL_SYS(why, "cannot give up privileges");
	TRY(landlock_probe(why, &support));
	if (confinement->grant_count == 1 && confinement->grants->access == GRANT_ROOT) {
		TRY(jail_enter_folder(confinement->grants->folder_fd, why));
	} else if (support.abi < filter->landlock_abi && !is_among_mounts) {
		TRY(jail_enter(confinement, had[0].effective & 1 << CAP_SYS_ADMIN, why));
		is_among_mounts = true;
	}
	/* A process in one Landlock domain cannot read a process in another. */
	if (!serves_job)
		TRY(enter_landlock(confinement, &support, why));
	kept[0].effective = kept[0].permitted =
		had[0].effective & capabilities_of(confinement->helper);
	if (syscall(SYS_capset, &header, kept) < 0)
		return FAIL_SYS(why, "cannot give up capabilities");
	if (syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_TSYNC,
		    filter->program) != 0)
		return FAIL(why, ERR_SYS,
			    "cannot install its system-call filter: %s. This kernel or container "
			    "refuses seccomp filters; see `postern doctor`",
			    strerror(errno));
	return ERR_NONE;
}

err_t confine_enter(const struct confinement *confinement, struct why *why)
{
	const struct helper_filter *filter = &helper_filters[confinement->helper];
	const err_t err = enter(confinement, filter, why);

	if (err != ERR_NONE)
		why_format(why, "cannot confine the %.*s: %s", (int)strcspn(filter->name, "_"),
			   filter->name, why->text);
	return err;
}

void confine_exit(int code)
{
	for (;;)
		(void)syscall(SYS_exit_group, code);
}
