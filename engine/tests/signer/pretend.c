/* The signer runs within the test here, so it is not confined, and its callers are not forked. */
#include "confine/confine.h"
#include "tests/signer/served.h"
#include "tests/support/pretend_calls.h"

#include <signal.h>
#include <sys/prctl.h>

err_t confine_enter(const struct confinement *confinement, struct why *why)
{
	bool fails =
		confinement->helper == HELPER_SIGNER && pretend_fails("confine", -1, "for good");
	int death_signal;

	REQUIRE(!served.listener ||
		(fcntl(served.listener, F_GETFD) < 0 &&
		 prctl(PR_GET_PDEATHSIG, &death_signal) == 0 && death_signal == SIGKILL));
	for (size_t i = 0; i < confinement->grant_count && !fails; i++)
		fails = pretend_fails("confine", confinement->grants[i].folder_fd, NULL);
	return fails ? FAIL_SYS(why, "it cannot be confined") : ERR_NONE;
}

void confine_exit(int code)
{
	_exit(code);
}

STAND_IN(int, getsockopt, int fd, int level, int option, void *value, socklen_t *len)
{
	const int result = ON_FD(getsockopt, level, option, value, len);

	if (pretend.is_on && option == SO_PEERCRED)
		((struct ucred *)value)->uid = served.caller_uid;
	return result;
}

STAND_IN(uid_t, geteuid, void)
{
	return pretend.is_on ? SERVED_UID : REAL(geteuid)();
}

STAND_IN(pid_t, fork, void)
{
	if (!served.counts_children)
		return REAL(fork)();
	return pretend_fails("fork", -1, NULL) ? -1 : ++served.children;
}

STAND_IN(pid_t, waitpid, pid_t pid, int *status, int options)
{
	const pid_t ended = served.ended_child;

	served.ended_child = 0;
	return served.counts_children ? ended : REAL(waitpid)(pid, status, options);
}
