#include "wall/filter.h"

#include "wall/filters.h"
#include "wall/refusals.h"

#include <errno.h>
#include <linux/seccomp.h>
#include <poll.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { X32_BIT = 0x40000000 };

err_t filter_install(bool refuse_unix_sockets, struct why *why, int *notify_fd)
{
	const long fd = syscall(
		SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_NEW_LISTENER,
		refuse_unix_sockets ? &filter_for_job_without_unix_sockets : &filter_for_job);

	if (fd < 0)
		return FAIL(why, ERR_SYS, "cannot install the system-call filter: %s. %s",
			    strerror(errno),
			    errno == EBUSY ? "An outer sandbox already listens for calls; run "
					     "Postern outside it"
					   : "This kernel or container refuses seccomp filters; "
					     "see `postern doctor`");
	*notify_fd = (int)fd;
	return ERR_NONE;
}

static bool holds(const struct condition *when, const struct seccomp_data *call)
{
	const uint64_t value = call->args[when->argument];

	if (when->compare == SCMP_CMP_MASKED_EQ)
		return (value & when->a) == when->b;
	if (when->compare == SCMP_CMP_NE)
		return value != when->a;
	return when->compare != SCMP_CMP_GT || value > when->a;
}

static size_t classify(const struct seccomp_data *call)
{
	if (call->arch != filter_architecture || call->nr & X32_BIT)
		return REFUSAL_FOREIGN;
	for (size_t i = REFUSAL_FIRST_UNIX; i < refusal_count; i++)
		if (refusals[i].call == call->nr && holds(&refusals[i].when[0], call) &&
		    holds(&refusals[i].when[1], call))
			return i;
	return REFUSAL_FOREIGN;
}

err_t filter_answer(int notify_fd, size_t *kind)
{
	struct pollfd watched = { .fd = notify_fd, .events = POLLIN };
	struct seccomp_notif waiting = { 0 };

	/* The ioctl would block if no call were waiting. */
	if (poll(&watched, 1, 0) < 0)
		return ERR_SYS;
	if (!(watched.revents & POLLIN))
		return watched.revents & POLLHUP ? ERR_CLOSED : ERR_SHORT;
	if (ioctl(notify_fd, SECCOMP_IOCTL_NOTIF_RECV, &waiting) < 0)
		return errno == ENOENT || errno == EINTR ? ERR_SHORT : ERR_SYS;
	*kind = classify(&waiting.data);

	struct seccomp_notif_resp answer = { .id = waiting.id, .error = -refusals[*kind].error };

	if (ioctl(notify_fd, SECCOMP_IOCTL_NOTIF_SEND, &answer) < 0 && errno != ENOENT)
		return ERR_SYS;
	return ERR_NONE;
}

const char *filter_kind_name(size_t kind)
{
	REQUIRE(kind < refusal_count);
	return refusals[kind].name;
}
