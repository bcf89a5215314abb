#include "doors/confine.h"

#include "wall/filters.h"
#include "wall/landlock.h"

#include <errno.h>
#include <linux/seccomp.h>
#include <string.h>
#include <sys/prctl.h>

err_t confine_doors(struct why *why)
{
	struct landlock_support support;
	struct landlock landlock;

	if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0)
		return FAIL_SYS(why, "cannot confine the doors");
	TRY(landlock_probe(why, &support));
	TRY(landlock_init(&support, support.file_rights, why, &landlock));
	TRY(landlock_enter(&landlock, why));
	if (prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter_for_doors, 0, 0) < 0)
		return FAIL(why, ERR_SYS,
			    "cannot give the doors their system-call filter: %s. This kernel or "
			    "container refuses seccomp filters; see `postern doctor`",
			    strerror(errno));
	return ERR_NONE;
}
