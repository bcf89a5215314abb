#include "wall/filter.h"

#include "wall/filters.h"
#include "wall/refusals.h"
#include "wall/strangers.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { X32_BIT = 0x40000000 };

err_t filter_install(unsigned options, struct why *why, int *notify_fd)
{
	/* Or a signal would have the job repeat a call that the mediator has made. */
	const unsigned long wait =
		options & FILTER_MEDIATED ? SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV : 0;
	const struct sock_fprog *compiled = filters_for_jobs[options];
	AUTO_BUF struct buf steps = { 0 };

	/* With either, the job can have other ids, or pretend to. */
	if (!(options & (FILTER_USER_NAMESPACES | FILTER_PRETENDS_ROOT)))
		strangers_refuse(&steps);
	buf_add(&steps, compiled->filter, compiled->len * sizeof *compiled->filter);
	if (buf_status(&steps) != ERR_NONE)
		return FAIL_MEMORY(why);

	const struct sock_fprog whole = { (unsigned short)(steps.len / sizeof *compiled->filter),
					  (void *)steps.store };
	const long fd = syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER,
				SECCOMP_FILTER_FLAG_NEW_LISTENER | wait, &whole);

	if (fd < 0)
		return FAIL_SYS(why, "cannot install the system-call filter");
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

bool filter_is_mediated(const struct seccomp_data *call)
{
	return call->arch == filter_architecture &&
	       (call->nr == SYS_connect || call->nr == SYS_listen);
}

size_t filter_classify(const struct seccomp_data *call)
{
	if (call->arch != filter_architecture || call->nr & X32_BIT)
		return REFUSAL_FOREIGN;
	for (size_t i = REFUSAL_FIRST_CALL; i < refusal_count; i++)
		if (refusals[i].call == call->nr && holds(&refusals[i].when[0], call) &&
		    holds(&refusals[i].when[1], call))
			return i;
	return REFUSAL_FOREIGN;
}

err_t filter_receive(int notify_fd, struct seccomp_notif *out)
{
	memset(out, 0, sizeof *out);
	if (ioctl(notify_fd, SECCOMP_IOCTL_NOTIF_RECV, out) < 0)
		return errno == ENOENT || errno == EINTR ? ERR_SHORT : ERR_SYS;
	return ERR_NONE;
}

err_t filter_reply(int notify_fd, uint64_t id, int error)
{
	struct seccomp_notif_resp answer = { .id = id, .error = -error };

	if (ioctl(notify_fd, SECCOMP_IOCTL_NOTIF_SEND, &answer) < 0 && errno != ENOENT)
		return ERR_SYS;
	return ERR_NONE;
}

err_t filter_answer(int notify_fd, size_t *kind)
{
	struct pollfd watched = { .fd = notify_fd, .events = POLLIN };
	struct seccomp_notif waiting;

	/* The ioctl would block if no call were waiting. */
	if (poll(&watched, 1, 0) < 0)
		return ERR_SYS;
	if (!(watched.revents & POLLIN))
		return watched.revents & POLLHUP ? ERR_CLOSED : ERR_SHORT;
	TRY(filter_receive(notify_fd, &waiting));
	*kind = filter_classify(&waiting.data);
	return filter_reply(notify_fd, waiting.id, refusals[*kind].error);
}

const char *filter_kind_name(size_t kind)
{
	REQUIRE(kind < refusal_count);
	return refusals[kind].name;
}
