/* When the supervisor starts a mediator and what it makes of one, with the test in its place. */
#include "base/child.h"
#include "base/loop.h"
#include "base/say.h"
#include "job/supervisor.h"
#include "mediator/mediator.h"
#include "mediator/protocol.h"
#include "tests/support/trial/landlock.h"
#include "wall/refusals.h"

#include <sys/socket.h>

#define PROBES "seccomp,pidfd_getfd"

static struct policy policy;
static struct job job;
static struct channel theirs;
static unsigned starts;
static enum mediator_message first_word = MEDIATOR_READY;
static void *self;

static bool kernel(struct call *call)
{
	if (call_is(call, "readlink"))
		return call_gives(call, snprintf(call_pointer(call, 1), 64, "/postern"));
	if (!call_is(call, "clone"))
		return landlock_stand_in(call) ||
		       (!trial_row && call_waits_for(call, 30000, 60000));

	/* What a child starts from begins with its plan. */
	const struct child_plan *plan = *(const struct child_plan **)call_pointer(call, 3);
	const pid_t child = fork();

	trial_idle_if(child == 0);
	starts++;
	channel_init(&theirs, dup(plan->channel_fd), 0);
	channel_put(&theirs, first_word, cursor_of_text("its own words"));
	CHECK(channel_flush(&theirs) == ERR_NONE);
	return call_gives(call, child);
}

static void prepare(enum wall_kind wall)
{
	if (mediator_probe(&cause) != ERR_NONE)
		trial_skip(cause.text);
	policy.wall = wall;
	job.context = (struct job_context){
		.job = &job, .policy = &policy, .wall = &job.wall, .loop = loop_new()
	};
	job.wall = (struct wall){ .unix_sockets = UNIX_SOCKETS_MEDIATED,
				  .init_pid = 1,
				  .notify_fd = 2 };
	trial_stand_in = kernel;
}

/* Its number may be another process's by now. */
static bool has_ended(struct call *call)
{
	CHECK(!call_is(call, "kill") && !call_is(call, "waitpid"));
	return call_is(call, "kill") && call_gives(call, 0);
}

static void finish(void)
{
	for (unsigned twice = 0; self && twice < 2; twice++) {
		(void)WATCHED((mediator_part.close(self), 0));
		trial_stand_in = has_ended;
	}
	trial_stand_in = kernel;
	mediator_part.free(self, 0);
	self = NULL;
	CHECK(wait(NULL) < 0 && fcntl(STDIN_FILENO, F_GETFD) >= 0);
}

TRIAL(part, one_is_offered_only_where_it_is_needed_and_can_work, .probes = PROBES, .machine = true)
{
	const struct {
		enum wall_kind wall;
		int abi;
		bool allow_sockets, offered;
		const char *failing;
	} rows[] = {
		{ WALL_NET, 8, false, true, NULL },
		{ WALL_FILES, 0, false, true, NULL },
		{ WALL_NET, 9, false, false, NULL },
		{ WALL_NET, 8, true, false, NULL },
		{ WALL_NONE, 8, false, false, NULL },
		{ WALL_VM, 8, false, false, NULL },
		{ WALL_NET, 8, false, false, "landlock_create_ruleset" },
		{ WALL_NET, 8, false, false, "seccomp" },
		{ WALL_NET, 8, false, false, "pidfd_getfd" },
		{ WALL_NET, 8, false, false, "process_vm_readv" },
	};

	for (trial_row = 0; trial_row < COUNT_OF(rows); trial_row++) {
		prepare(rows[trial_row].wall);
		policy.allow_unix_sockets = rows[trial_row].allow_sockets;
		domain.abi = rows[trial_row].abi;
		CHECK(!FAILING(rows[trial_row].failing, EIO,
			       mediator_part.read(&job.context, &cause, &self)));
		CHECK(job.context.can_mediate == rows[trial_row].offered &&
		      !self == !rows[trial_row].offered);
		finish();
	}
	mount_memory("/proc");
	CHECK(FAILING("malloc,calloc", ENOMEM, mediator_part.read(&job.context, &cause, &self)) ==
	      ERR_MEMORY);
	lay_out("/proc/sys/kernel/yama/ptrace_scope=2\n");
	CHECK(WATCHED(mediator_probe(&cause)) == ERR_NONE);
	lay_out("/proc/sys/kernel/yama/ptrace_scope=3\n");
	CHECK(WATCHED(mediator_probe(&cause)) == ERR_SYS);
	CHECK_SAID("ptrace_scope below 3");
}

static bool started(void)
{
	CHECK(!WATCHED(mediator_part.read(&job.context, &cause, &self)));
	if (!SUCCEEDS(mediator_part.equip(self, cursor_of("", 0), &cause))) {
		CHECK(job.context.exit_code == EXIT_BROKEN);
		return false;
	}
	CHECK(starts == (policy.wall == WALL_NET));
	return SUCCEEDS(mediator_part.listen(self, &cause));
}

static void refuse(enum mediator_message type, size_t kind, size_t len)
{
	channel_put(&theirs, type, cursor_of(&(uint8_t){ (uint8_t)kind }, len));
	CHECK(channel_flush(&theirs) == ERR_NONE);
}

static void turn(void)
{
	CHECK(WATCHED(event_base_loop(job.context.loop, EVLOOP_NONBLOCK | EVLOOP_ONCE)) == 0);
}

TRIAL(part, it_gets_the_listener_and_its_refusals_are_counted_to_the_last, .probes = PROBES,
      .machine = true, .rows = 2, .sweeps = true,
      .unexplained = "pidfd_open,malloc,sendmsg,poll,recvmsg", .needs_stdin = true)
{
	struct message order;

	prepare(trial_row ? WALL_FILES : WALL_NET);
	if (started()) {
		CHECK(starts == 1 && !channel_await(&theirs, 0, &order));
		CHECK(order.type == MEDIATOR_SERVE && theirs.fd_count == 2);
		for (unsigned i = 0; i < 2; i++) {
			refuse(MEDIATOR_REFUSED, refusal_count - 1, 1);
			turn();
		}
		CHECK(job.refused[refusal_count - 1] == 2 && !job.stop_code);
		refuse(MEDIATOR_REFUSED, 1, 1);
		finish();
		CHECK(job.refused[1] == 1 && !job.stop_code);
	}
	finish();
}

TRIAL(part, one_that_fails_or_talks_nonsense_stops_the_job, .probes = PROBES, .machine = true,
      .rows = 6)
{
	prepare(WALL_FILES);
	if (trial_row == 5)
		job.wall.unix_sockets = UNIX_SOCKETS_OWN;
	if (trial_row == 4) {
		first_word = MEDIATOR_FAILED;
		CHECK(!WATCHED(mediator_part.read(&job.context, &cause, &self)));
		CHECK(WATCHED(mediator_part.listen(self, &cause)) == ERR_REFUSED);
		CHECK_TEXT(cause.text, "its own words");
	} else {
		CHECK(started() && starts == (trial_row != 5));
	}
	if (trial_row < 3)
		refuse(trial_row == 0 ? MEDIATOR_READY : MEDIATOR_REFUSED,
		       trial_row == 1 ? refusal_count : 0, trial_row != 2);
	if (trial_row == 3)
		CHECK(shutdown(theirs.fd, SHUT_RDWR) == 0);
	if (trial_row < 4) {
		turn();
		CHECK(job.stop_code == EXIT_BROKEN);
		CHECK(event_base_get_num_events(job.context.loop, EVENT_BASE_COUNT_ADDED) == 0);
	}
	finish();
}
