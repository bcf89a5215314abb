/* The mediator's loop, on a stand-in for the listener and the clock. */
#include "base/clock.h"
#include "mediator/protocol.h"
#include "mediator/serve.h"
#include "tests/support/trial/machine.h"
#include "wall/filter.h"
#include "wall/filters.h"
#include "wall/refusals.h"

#include <poll.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

enum { LISTENER = 99, START_MS = 5000, SOCKETS_AT = 50 };

static struct mediator mediator;
static struct channel supervisor;
static const struct sockaddr_un abstract = { AF_UNIX, "\0name" };

/* Each call connects a socket of its own, which has room at one time and its patience another. */
static struct story {
	uint64_t comes_ms, room_ms, patience_ms, signal_ms;
	uint64_t answered_ms;
	int error, tries;
} stories[MEDIATOR_MAX_WAITING + 1];
static size_t story_count, received, answered;
static uint64_t now_ms, end_ms;
static struct story *current;
static int number = SYS_connect;
static bool job_has_gone;

static bool wait_for_next(struct call *call)
{
	struct pollfd *watched = call_pointer(call, 0);
	const int wait_ms = (int)call->arguments[2];
	const uint64_t next_ms = received < story_count ? stories[received].comes_ms : end_ms;

	watched[0].revents = watched[1].revents = 0;
	CHECK(wait_ms == -1 ? answered == received : wait_ms > 0 && wait_ms <= 100);
	if (wait_ms >= 0 && now_ms + (uint64_t)wait_ms < next_ms) {
		now_ms += (uint64_t)wait_ms;
		return call_gives(call, 0);
	}
	now_ms = next_ms;
	if (received < story_count)
		watched[1].revents = POLLIN;
	else if (!job_has_gone)
		watched[1].revents = POLLHUP;
	else
		watched[0].revents = POLLHUP;
	CHECK(job_has_gone ? watched[1].fd < 0 : watched[1].fd == LISTENER);
	job_has_gone |= watched[1].revents == POLLHUP;
	return call_gives(call, 1);
}

static bool listener(struct call *call)
{
	const unsigned request = (unsigned)call->arguments[1];

	if (request == SECCOMP_IOCTL_NOTIF_RECV) {
		*(struct seccomp_notif *)call_pointer(call, 2) = (struct seccomp_notif){
			received++,
			1,
			0,
			{ number, filter_architecture, 0, { SOCKETS_AT, (uintptr_t)&abstract, 9 } }
		};
	} else if (request == SECCOMP_IOCTL_NOTIF_SEND) {
		const struct seccomp_notif_resp *answer = call_pointer(call, 2);
		struct message told;

		stories[answer->id].error = -answer->error;
		stories[answer->id].answered_ms = now_ms;
		answered++;
		/* A refusal has been told by now, and nothing else. */
		CHECK((channel_await(&supervisor, 0, &told) == ERR_NONE) == (number == SYS_bpf));
		CHECK(number != SYS_bpf || (told.type == MEDIATOR_REFUSED &&
					    !strcmp(filter_kind_name(*told.body.at), "bpf")));
	} else {
		current = &stories[*(uint64_t *)call_pointer(call, 2)];
	}
	return call_gives(call, 0);
}

static bool kernel(struct call *call)
{
	if (call_is(call, "clock_gettime")) {
		const uint64_t ms = START_MS + now_ms;

		*(struct timespec *)call_pointer(call, 1) =
			(struct timespec){ (time_t)(ms / 1000), (long)(ms % 1000) * 1000000 };
		return call_gives(call, 0);
	}
	if (call_is(call, "poll"))
		return wait_for_next(call);
	if (call_is(call, "getsockopt")) {
		*(struct timeval *)call_pointer(call, 3) = clock_interval(current->patience_ms);
		return call_gives(call, 0);
	}
	if (call_is(call, "connect")) {
		current->tries++;
		if (current->signal_ms && now_ms >= current->signal_ms)
			lay_out("/1/status=\nSigPnd:\t2");
		return call_gives(call,
				  current->room_ms && now_ms >= current->room_ms ? 0 : -EAGAIN);
	}
	return call_is(call, "ioctl") && (int)call->arguments[0] == LISTENER && listener(call);
}

static err_t serve(size_t count, uint64_t until_ms, const char *failing, int error)
{
	int pair[2];

	CHECK(!socketpair(AF_UNIX, SOCK_STREAM, 0, pair) &&
	      dup2(pair[0], SOCKETS_AT) == SOCKETS_AT);
	channel_init(&mediator.supervisor, pair[0], 0);
	channel_init(&supervisor, pair[1], 1);
	mediator.notify_fd = LISTENER;
	story_count = count;
	end_ms = until_ms;
	trial_stand_in = kernel;

	const err_t err = (err_t)FAILING(failing, error, mediator_serve(&mediator));

	channel_fini(&mediator.supervisor);
	return err;
}

TRIAL(serve, a_call_that_waits_is_tried_ever_less_often_until_it_ends, .machine = true)
{
	stories[0] = (struct story){ .comes_ms = 0, .room_ms = 3000 };
	stories[1] = (struct story){ .comes_ms = 1000, .patience_ms = 1 };
	stories[2] = (struct story){ .comes_ms = 1000, .patience_ms = 40 };
	stories[3] = (struct story){ .comes_ms = 2000, .room_ms = 2002 };
	stories[4] = (struct story){ .comes_ms = 4000, .signal_ms = 4003 };
	CHECK(serve(5, 9000, NULL, 0) == ERR_CLOSED && answered == 5);
	CHECK(stories[0].error == 0 && stories[0].answered_ms - 3000 < 100);

	/* At once, and then after each quarter more of its wait, or each tenth of a second. */
	int tries = 2;

	for (uint64_t ms = 0; ms < 3000; tries++)
		ms += ms < 400 ? ms / 4 + 1 : 100;
	CHECK(stories[0].tries == tries);
	CHECK(stories[1].error == EAGAIN && stories[1].answered_ms == 1001);
	CHECK(stories[2].error == EAGAIN && stories[2].answered_ms - 1040 <= 10);
	CHECK(stories[3].error == 0 && stories[3].answered_ms == 2002);
	CHECK(stories[4].error == 512 && stories[4].answered_ms == 4003);
}

TRIAL(serve, at_most_1024_calls_wait, .machine = true)
{
	CHECK(serve(1025, 0, NULL, 0) == ERR_CLOSED && answered == 1 &&
	      stories[1024].error == EAGAIN);
}

TRIAL(serve, a_refusal_is_told_first_and_a_broken_listener_ends_it, .machine = true, .rows = 7)
{
	static const struct {
		int number;
		const char *failing;
		int error;
		err_t err;
		size_t answered;
	} rows[] = {
		{ SYS_bpf, NULL, 0, ERR_CLOSED, 1 },
		{ SYS_bpf, "ioctl", ENOENT, ERR_CLOSED, 1 },
		{ SYS_bpf, "ioctl", EIO, ERR_SYS, 0 },
		{ SYS_bpf, "ioctl#2", EIO, ERR_SYS, 0 },
		{ SYS_bpf, "sendmsg", EIO, ERR_SYS, 0 },
		{ SYS_bpf, "poll", EIO, ERR_SYS, 0 },
		{ SYS_connect, "ioctl#11", EIO, ERR_SYS, 0 },
	};

	number = rows[trial_row].number;
	stories[0].room_ms = 1;
	CHECK(serve(1, 9, rows[trial_row].failing, rows[trial_row].error) == rows[trial_row].err);
	CHECK(answered == rows[trial_row].answered && (!answered || stories[0].error == EPERM));
}
