#include "wall/privileges.h"

#include <errno.h>
#include <linux/capability.h>
#include <linux/securebits.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

static const uint32_t over_files = 1 << CAP_DAC_OVERRIDE | 1 << CAP_FOWNER | 1 << CAP_FSETID |
				   1U << CAP_SETFCAP | 1 << CAP_NET_BIND_SERVICE;

static bool narrow_bounding_set(uint64_t kept)
{
	unsigned long capability = 0;

	while (kept >> capability & 1 || prctl(PR_CAPBSET_DROP, capability, 0, 0, 0) == 0)
		capability++;
	/* Only a number past the kernel's last one may end the loop. */
	return errno == EINVAL && capability > CAP_AUDIT_READ;
}

/* Without SECBIT_NOROOT, each program that uid 0 starts gets the bounding set. */
static err_t keep_only(uint32_t kept, struct why *why)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	const struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = { { kept, kept, 0 } };

	if (prctl(PR_SET_SECUREBITS, (kept ? 0 : SECBIT_NOROOT) | SECBIT_NOROOT_LOCKED, 0, 0, 0) <
		    0 ||
	    !narrow_bounding_set(kept) || syscall(SYS_capset, &header, sets) < 0 ||
	    prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0)
		return FAIL_SYS(why, "cannot drop the job's capabilities");
	return ERR_NONE;
}

err_t privileges_drop(struct why *why)
{
	return keep_only(0, why);
}

err_t privileges_keep_over_files(struct why *why)
{
	return keep_only(over_files, why);
}
