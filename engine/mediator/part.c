/* The supervisor's side: starts the mediator where the wall needs one, and counts its refusals. */
#include "base/child.h"
#include "base/fd.h"
#include "base/program.h"
#include "base/say.h"
#include "mediator/mediator.h"
#include "mediator/protocol.h"
#include "wall/refusals.h"

#include <event2/event.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { READY_MS = 30000 };

struct mediation {
	struct job_context *context;
	pid_t pid;
	struct channel channel;
	struct event *watch;
};

static err_t offer(struct job_context *context, struct why *why, void **self)
{
	const struct policy *policy = context->policy;
	struct landlock_support landlock;
	struct why lack;

	if ((policy->wall != WALL_NET && policy->wall != WALL_FILES) || policy->allow_unix_sockets)
		return ERR_NONE;
	/* A failure to ask is for the wall to report. */
	if (landlock_probe(&lack, &landlock) != ERR_NONE || landlock.own_unix_sockets ||
	    mediator_probe(&lack) != ERR_NONE)
		return ERR_NONE;

	struct mediation *mediation = *self = malloc(sizeof *mediation);

	if (!mediation)
		return FAIL_MEMORY(why);
	*mediation = (struct mediation){ .context = context, .channel.fd = -1 };
	context->can_mediate = true;
	return ERR_NONE;
}

static err_t start(struct mediation *mediation, struct why *why)
{
	int fd;

	if (mediation->pid > 0)
		return ERR_NONE;
	if (program_start("postern-mediator", why, &mediation->pid, &fd) != ERR_NONE) {
		mediation->context->exit_code = EXIT_BROKEN;
		return ERR_SYS;
	}
	channel_init(&mediation->channel, fd, sizeof(struct why));
	return ERR_NONE;
}

/* The net wall is sure to need it, so it loads while that is built. */
static err_t start_early(void *self, UNUSED struct cursor reply, struct why *why)
{
	struct mediation *mediation = self;

	return mediation->context->policy->wall == WALL_NET ? start(mediation, why) : ERR_NONE;
}

/* ERR_SHORT if nothing was there to read. */
static err_t count_refusals(struct mediation *mediation)
{
	const err_t filled = channel_fill(&mediation->channel);
	struct message message;
	uint8_t kind;
	err_t err;

	while ((err = channel_next(&mediation->channel, &message)) == ERR_NONE) {
		if (message.type != MEDIATOR_REFUSED || cursor_u8(&message.body, &kind) ||
		    kind >= refusal_count)
			return ERR_SYNTAX;
		job_count_refusal(mediation->context->job, kind);
	}
	return err == ERR_SHORT ? filled : err;
}

static void on_message(UNUSED evutil_socket_t fd, UNUSED short what, void *self)
{
	struct mediation *mediation = self;
	const err_t err = count_refusals(mediation);

	if (err == ERR_NONE || err == ERR_SHORT)
		return;
	(void)event_del(mediation->watch);
	job_stop(mediation->context->job, EXIT_BROKEN, "the mediator died");
}

/* The wall keeps its copy of the listener: were the last one closed, a job could add its own. */
static err_t hand_over(void *self, struct why *why)
{
	struct mediation *mediation = self;
	const struct wall *wall = mediation->context->wall;
	struct channel *channel = &mediation->channel;
	const uint64_t deadline_ms = clock_ms() + READY_MS;
	struct message message;

	if (wall->unix_sockets != UNIX_SOCKETS_MEDIATED)
		return ERR_NONE;
	TRY(start(mediation, why));

	AUTO_FD int init = (int)syscall(SYS_pidfd_open, wall->init_pid, 0);
	const int fds[] = { wall->notify_fd, init };

	channel_put(channel, MEDIATOR_SERVE, cursor_of("", 0));
	if (init < 0 || channel_drain(channel, fds, COUNT_OF(fds), deadline_ms) ||
	    channel_await(channel, deadline_ms, &message))
		return FAIL(why, ERR_CLOSED, "the mediator did not start");
	if (message.type != MEDIATOR_READY)
		return FAIL(why, ERR_REFUSED, "%.*s", CURSOR_ARGS(message.body));
	mediation->watch = event_new(mediation->context->loop, channel->fd, EV_READ | EV_PERSIST,
				     on_message, mediation);
	if (!mediation->watch || event_add(mediation->watch, NULL) < 0)
		return FAIL_SYS(why, "cannot watch the mediator");
	return ERR_NONE;
}

static void stop(void *self)
{
	struct mediation *mediation = self;

	(void)child_end(mediation->pid, SIGKILL);
	mediation->pid = 0;
	if (mediation->watch) {
		while (count_refusals(mediation) == ERR_NONE)
			continue;
		event_free(mediation->watch);
	}
	mediation->watch = NULL;
	channel_fini(&mediation->channel);
}

static void release(void *self, UNUSED int exit_code)
{
	free(self);
}

const struct job_part mediator_part = {
	.read = offer,
	.equip = start_early,
	.listen = hand_over,
	.close = stop,
	.free = release,
};
