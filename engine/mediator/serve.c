#include "mediator/serve.h"

#include "base/clock.h"
#include "mediator/caller.h"
#include "mediator/calls.h"
#include "mediator/protocol.h"
#include "wall/filter.h"
#include "wall/refusals.h"

#include <errno.h>
#include <poll.h>

/* A call that has waited for long is tried less often. */
enum { PAUSE_SHARE = 4, MAX_PAUSE_MS = 100 };

/* Record first: the supervisor has a refusal before the job has its error. */
static err_t answer(struct mediator *mediator, uint64_t id, struct outcome outcome)
{
	const uint8_t kind = (uint8_t)outcome.kind;

	if (outcome.refused) {
		channel_put(&mediator->supervisor, MEDIATOR_REFUSED, cursor_of(&kind, 1));
		TRY(channel_drain(&mediator->supervisor, NULL, 0, CLOCK_NEVER));
	}
	return filter_reply(mediator->notify_fd, id, outcome.error);
}

static err_t take_call(struct mediator *mediator)
{
	struct seccomp_notif call;
	struct outcome outcome = { .refused = true };
	const err_t err = filter_receive(mediator->notify_fd, &call);

	if (err != ERR_NONE)
		return err == ERR_SHORT ? ERR_NONE : err;
	if (filter_is_mediated(&call.data)) {
		outcome = calls_make(&mediator->own, mediator->notify_fd, &call);
	} else {
		outcome.kind = filter_classify(&call.data);
		outcome.error = refusals[outcome.kind].error;
	}
	if (!outcome.would_block || mediator->waiting_count == MEDIATOR_MAX_WAITING)
		return answer(mediator, call.id, outcome);
	mediator->waiting[mediator->waiting_count++] = (struct waiting){ call, clock_ms(), 0 };
	return ERR_NONE;
}

/* ERR_SHORT if it must wait on. Only a fatal signal reaches the caller, so we look for the rest. */
static err_t try_again(struct mediator *mediator, struct waiting *waiting, uint64_t now_ms)
{
	struct outcome outcome = calls_make(&mediator->own, mediator->notify_fd, &waiting->call);
	const uint64_t waited_ms = now_ms - waiting->since_ms, pause_ms = waited_ms / PAUSE_SHARE;

	if (!outcome.would_block || (outcome.patience_ms > 0 && waited_ms >= outcome.patience_ms))
		return answer(mediator, waiting->call.id, outcome);
	outcome.error = caller_interruption((pid_t)waiting->call.pid);
	if (outcome.error)
		return answer(mediator, waiting->call.id, outcome);
	waiting->next_ms = now_ms + (pause_ms < MAX_PAUSE_MS ? pause_ms + 1 : MAX_PAUSE_MS);
	return ERR_SHORT;
}

/* Oldest first. *wait_ms is the time until the next is due, or -1. */
static err_t try_those_due(struct mediator *mediator, int *wait_ms)
{
	const uint64_t now_ms = clock_ms();
	size_t kept = 0;

	*wait_ms = -1;
	for (size_t i = 0; i < mediator->waiting_count; i++) {
		struct waiting *waiting = &mediator->waiting[i];
		const err_t err = waiting->next_ms > now_ms ? ERR_SHORT
							    : try_again(mediator, waiting, now_ms);

		if (err != ERR_SHORT) {
			TRY(err);
			continue;
		}
		if (*wait_ms < 0 || waiting->next_ms - now_ms < (uint64_t)*wait_ms)
			*wait_ms = (int)(waiting->next_ms - now_ms);
		mediator->waiting[kept++] = *waiting;
	}
	mediator->waiting_count = kept;
	return ERR_NONE;
}

err_t mediator_serve(struct mediator *mediator)
{
	struct pollfd watched[] = { { mediator->supervisor.fd, POLLIN, 0 },
				    { mediator->notify_fd, POLLIN, 0 } };

	for (;;) {
		int wait_ms;

		TRY(try_those_due(mediator, &wait_ms));
		if (poll(watched, COUNT_OF(watched), wait_ms) < 0)
			return ERR_SYS;
		if (watched[0].revents)
			return ERR_CLOSED;
		if (watched[1].revents & POLLIN)
			TRY(take_call(mediator));
		/* The job has gone, and the supervisor must not take our end for the cause. */
		else if (watched[1].revents & POLLHUP)
			watched[1].fd = -1;
	}
}
