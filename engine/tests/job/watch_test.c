/* The supervisor's loop and journal, with the test in place of each helper, the wall and a part. */
#include "base/clock.h"
#include "base/program.h"
#include "base/say.h"
#include "doors/protocol.h"
#include "job/supervisor.h"
#include "path/protocol.h"
#include "record/control.h"
#include "record/fields.h"
#include "tests/support/trial/kit.h"

#include <event2/event.h>
#include <pty.h>
#include <sys/socket.h>

static struct policy policy;
static struct job_request request;
static struct job job;
static struct channel init, doors, path, signer;
static struct wall_ops wall;
static uint64_t udp;

static bool deliver(UNUSED void *self, uint64_t ticket, struct cursor answer)
{
	note("deliver %d+%zu ", (int)ticket, answer.left);
	return ticket == 7;
}

static void on_event(UNUSED void *self, struct cursor line)
{
	note("event %.*s ", CURSOR_ARGS(line));
}

static void on_tick(void *self)
{
	note("tick %s ", (char *)self);
	job.over = true;
}

static void on_close(UNUSED void *self)
{
	note("close ");
}

static void describe_part(UNUSED void *self, struct buf *fields)
{
	fields_flag(fields, "part", true);
}

static err_t describe_wall(UNUSED void *self, struct buf *fields)
{
	fields_flag(fields, "described", true);
	return ERR_NONE;
}

static err_t refuse(UNUSED void *self)
{
	return ERR_SYNTAX;
}

static err_t boot(UNUSED void *self, UNUSED struct why *why)
{
	return ERR_NONE;
}

static err_t receive(UNUSED void *self, struct message message)
{
	note("wall %d ", message.type);
	return ERR_NONE;
}

static void signal_wall(UNUSED void *self, int number)
{
	note("outside %d ", number);
}

static uint64_t count_udp(UNUSED void *self)
{
	return udp;
}

static int explain_stop(UNUSED void *self, bool alarm, struct why *why)
{
	why_format(why, "alarm %d", alarm);
	return 9;
}

static void explain_not_found(UNUSED void *self, const char *command, struct why *why)
{
	why_format(why, "no %s in the wall", command);
}

static const struct job_part no_hooks;
static const struct job_part part = { .tick = on_tick,
				      .event = on_event,
				      .deliver = deliver,
				      .close = on_close,
				      .describe = describe_part };

/* What the wall's own files do is tested with them. */
static err_t answers[3], frozen = ERR_SYS;
static size_t answer_count;

STAND_IN(err_t, filter_answer, UNUSED int fd, size_t *kind)
{
	*kind = 1;
	return answer_count < COUNT_OF(answers) ? answers[answer_count++] : ERR_LIMIT;
}

STAND_IN(err_t, capture_count_udp, UNUSED int fd, uint64_t *count)
{
	*count = udp;
	return udp == 99 ? ERR_SYS : ERR_NONE;
}

STAND_IN(err_t, freezer_freeze, struct freezer *freezer, UNUSED pid_t pid)
{
	freezer->on = frozen == ERR_NONE;
	return frozen;
}

STAND_IN(void, freezer_thaw, struct freezer *freezer)
{
	freezer->on = false;
}

STAND_IN(void, signals_follow_stop, UNUSED struct job *stopped)
{
	note("follow ");
}

static void begin(void)
{
	static char *words[] = { "echo", "word", NULL };

	(void)signal(SIGPIPE, SIG_IGN);
	policy = (struct policy){ .wall = WALL_NET };
	wall = (struct wall_ops){ .name = "net" };
	request = (struct job_request){ "guard", &policy, &wall, { &no_hooks, &part }, words };
	job = (struct job){ .request = &request,
			    .ops = &wall,
			    .policy = &policy,
			    .wall_self = "wall",
			    .part_selves = { "none", "part" },
			    .argv = { words, 2, 3 },
			    .terminal.master = -1,
			    .display = { true, &job.terminal },
			    .context = {
				    .loop = event_base_new(), .signal_fd = -1, .alarm_fd = -1 } };
	wall_init(&job.wall);
	streams_init(&job.streams);
	channels_join(&job.wall.init, &init);
	channels_join(&job.doors, &doors);
	channels_join(&job.path, &path);
	channels_join(&job.signer.channel, &signer);
	overhear();
}

/* Notes all that a helper has been sent. */
static void hear(struct channel *helper)
{
	struct signer_event event;
	struct init_note order;

	for (struct message m; channel_await(helper, 0, &m) == ERR_NONE;) {
		if (helper == &signer && m.type == SIGNER_EVENT &&
		    !signer_event_get(m.body, &event)) {
			note("%s ", event.type);
			note_fields(event.fields);
		} else if (helper == &signer && m.type == SIGNER_PING) {
			note("ping %d ", m.body.at[7]);
		} else if (helper == &init && m.type == INIT_SIGNAL &&
			   !init_note_get(m.body, &order)) {
			note("signal %d %u %u ", (int)order.id, order.value, order.error);
		} else {
			note("%s:", helper == &path ? "path" : helper == &doors ? "doors" : "sent");
			for (size_t i = 0; i < m.body.left; i++)
				note(m.body.at[i] < '\n' ? "%d" : "%c", m.body.at[i]);
			note(" ");
		}
	}
}

static const char *outcome(void)
{
	(void)!channel_flush(&job.signer.channel);
	hear(&init);
	hear(&path);
	hear(&doors);
	hear(&signer);
	if (job.stop_code)
		note("stop %d %s", job.stop_code, job.stop_why.text);
	return noted();
}

#define SAYS(helper, type, bytes) &(helper), type, bytes, sizeof(bytes) - 1
#define NUMBER(low) "\0\0\0" low
#define TICKET(low) NUMBER("\0") NUMBER(low)
#define INIT_DIED "stop 124 init died, and the job with it"
#define NONSENSE \
	"stop 124 the signer sent a message that makes no sense, so the record cannot be kept"
#define LOST(how) "stop 124 " how ", so the record cannot be kept"

static const struct {
	struct channel *from;
	uint8_t type;
	const char *bytes; /* NULL if it hangs up */
	size_t len;
	const char *outcome;
} words[] = {
	{ SAYS(init, INIT_FAILED, "no"), "stop 122 no" },
	{ SAYS(init, INIT_BUILT, ""), INIT_DIED },
	{ SAYS(init, INIT_STATUS, NUMBER("\0")), INIT_DIED },
	{ SAYS(init, INIT_STATUS, "\xff\xff\xff\xff" TICKET("\0")), "" },
	{ SAYS(init, INIT_STATUS, NUMBER("\7") TICKET("\0")), "deliver 7+12 goes on " },
	{ SAYS(init, INIT_MADE, NUMBER("\6") TICKET("\0")), "deliver 6+12 " INIT_DIED },
	{ SAYS(init, INIT_MADE, NUMBER("\0") TICKET("\0")), "goes on path:0 " },
	{ SAYS(init, INIT_MADE, TICKET("\1") NUMBER("\0")), "goes on path:1 " },
	{ SAYS(init, INIT_MADE, TICKET("\2") NUMBER("\0")), "goes on path:2 " },
	{ SAYS(init, INIT_STATUS, NUMBER("\0") "\0\0\x13\x7f" NUMBER("\0")), "follow goes on " },
	{ SAYS(init, INIT_STATUS, TICKET("\5") NUMBER("\2")), "ended 5 2" },
	{ &init, 0, NULL, 0, INIT_DIED },
	{ SAYS(doors, DOORS_ANSWER, NUMBER("\7") "x"), "deliver 7+1 goes on " },
	{ SAYS(doors, DOORS_ANSWER, NUMBER("\6")),
	  "deliver 6+0 deliver 1+0 ping 1 stop 124 the doors process died" },
	{ SAYS(doors, DOORS_READY, NUMBER("\7")),
	  "deliver 1+0 ping 1 stop 124 the doors process died" },
	{ SAYS(doors, DOORS_ANSWER, ""), "deliver 1+0 ping 1 stop 124 the doors process died" },
	{ SAYS(path, PATH_WANT_SOCKETS, "where"), "goes on sent:where " },
	{ SAYS(path, PATH_READY, ""), "stop 124 the path process died" },
	{ &path, 0, NULL, 0, "stop 124 the path process died" },
	{ SAYS(signer, SIGNER_SHOW, "line"), "event line goes on " },
	{ SAYS(signer, SIGNER_WRITTEN, TICKET("\7")), "deliver 7+0 goes on " },
	{ SAYS(signer, SIGNER_WRITTEN, "\7"), NONSENSE },
	{ SAYS(signer, SIGNER_CONTROLLED, "\7x\0"), NONSENSE },
	{ SAYS(signer, SIGNER_STOP, "\7full\0"), "stop 7 full" },
	{ SAYS(signer, SIGNER_STOP, "\7full"), NONSENSE },
	{ SAYS(signer, SIGNER_STOP, ""), NONSENSE },
	{ SAYS(signer, SIGNER_ENDED, TICKET("\7") "\0\310x\0"), NONSENSE },
	{ &signer, 0, NULL, 0, LOST("the signer died") },
};

static int turns_left;

/* Each turn has something to do, or the next would be a tick. */
int __real_event_base_loop(struct event_base *loop, int flags);

STAND_IN(int, event_base_loop, struct event_base *loop, int flags)
{
	if (turns_left < 0)
		return -1;
	if (turns_left-- > 0)
		return __real_event_base_loop(loop, flags | EVLOOP_NONBLOCK);
	note("goes on ");
	job.over = true;
	return 0;
}

static void watch(int turns)
{
	turns_left = turns;
	job_watch(&job);
	for (size_t i = 0; i < WATCHES; i++)
		CHECK(!job.watches[i]);
}

/* A signer that confirms whatever it is asked to. */
static bool confirms(struct call *call)
{
	if (call_is(call, "sendmsg") && (int)call->arguments[0] == job.signer.channel.fd) {
		signer_ticket_put(&signer, SIGNER_WRITTEN, job.last_ticket);
		CHECK(!channel_flush(&signer));
	}
	return false;
}

TRIAL(watch, each_word_of_a_helper_has_its_effect, .keeps = true)
{
	trial_stand_in = confirms;
	for (trial_row = 0; trial_row < COUNT_OF(words); trial_row++) {
		struct channel *from = words[trial_row].from;

		begin();
		if (words[trial_row].bytes)
			channel_put(from, words[trial_row].type,
				    cursor_of(words[trial_row].bytes, words[trial_row].len));
		CHECK(!channel_drain(from, (int[]){ 0, 0 }, from->out.len && from == &init ? 2 : 0,
				     CLOCK_NEVER));
		CHECK(words[trial_row].bytes || !shutdown(from->fd, SHUT_WR));
		(void)WATCHED((watch(1), 0));
		if (job.ended)
			note("ended %d %d", job.wait_status, job.start_error);
		CHECK_TEXT(outcome(), words[trial_row].outcome);
		CHECK_TEXT(overheard(),
			   from == &signer && words[trial_row].len == 4 ? "line\n" : "");
		CHECK(path.fd_count == (size_t)(trial_row == 7) + 2 * (size_t)(trial_row == 8));
	}
}

static void fire(UNUSED evutil_socket_t fd, UNUSED short what, void *which)
{
	struct event *event = job.watches[*(int *)which];
	struct timeval due, now;

	CHECK(event_pending(event, EV_TIMEOUT, &due) && !gettimeofday(&now, NULL));
	CHECK(due.tv_sec <= now.tv_sec + (*(int *)which == WATCH_TICK ? 2 : 501));
	CHECK(*(int *)which == WATCH_TICK || due.tv_sec > now.tv_sec + 400);
	event_active(event, EV_TIMEOUT, 0);
}

static void watch_until(int which)
{
	CHECK(!event_base_once(job.context.loop, -1, EV_TIMEOUT, fire, &which, NULL));
	watch(1);
}

static bool doors_left;

/* As soon as their channel has been closed. */
static bool doors_leave(struct call *call)
{
	char byte;

	if (call_is(call, "poll") && recv(doors.fd, &byte, 1, MSG_DONTWAIT) == 0)
		doors_left = shutdown(doors.fd, SHUT_WR) == 0;
	return false;
}

TRIAL(watch, ticks_alarms_refusals_and_the_time_limit, .machine = true, .keeps = true)
{
	int ready[2];

	CHECK(!pipe(ready) && write(ready[1], "x", 1) == 1);
	for (int held = 0; held < 3; held++) {
		begin();
		CHECK(!name_files_read(&job.name_files, &cause));
		wall.tick = held ? NULL : on_tick;
		job.context.hold = held ? HOLD_ON : HOLD_OFF;
		job.freezer.on = held == 2;
		job_count_refusal(&job, 0);
		watch_until(WATCH_TICK);
		CHECK(job.signer.channel.out.len == 0);
		CHECK_TEXT(outcome(),
			   text_for("%stick part %swall.blocked what=%s count=1 ping 1 ",
				    held ? "" : "tick wall ", held == 1 ? "signal -1 19 1 " : "",
				    filter_kind_name(0)));
	}
	begin();
	policy.limits.timeout_seconds = 500;
	trial_stand_in = doors_leave;
	(void)WATCHED((watch_until(WATCH_TIMEOUT), 0));
	CHECK_PART(outcome(),
		   "goes on signal -1 15 1 stop 125 the job reached its time limit of 500 s");
	for (int alarm = 0; alarm < 2; alarm++) {
		begin();
		wall.explain_stop = explain_stop;
		wall.receive = receive;
		job.context.alarm_fd = alarm ? ready[0] : -1;
		if (!alarm)
			CHANNEL_SAY(&init, 64, "");
		CHECK(alarm || !shutdown(init.fd, SHUT_WR));
		watch(2);
		CHECK_TEXT(outcome(), alarm ? "stop 9 alarm 1" : "wall 64 stop 9 alarm 0");
	}
	for (int row = 0; row < 3; row++) {
		begin();
		job.wall.notify_fd = ready[0];
		job.wall.unix_sockets = row == 2 ? UNIX_SOCKETS_MEDIATED : UNIX_SOCKETS_OWN;
		answer_count = 0;
		answers[1] = ERR_SHORT;
		answers[2] = row ? ERR_SYS : ERR_CLOSED;
		watch(row == 2 ? 1 : 4);
		CHECK_PART(outcome(),
			   row == 1 ? "stop 124 cannot answer a system call" : "goes on");
		CHECK(job.refused[1] == (row < 2) && job.refused_in_all[1] == (row < 2));
		CHECK(answer_count == (row < 2 ? 3 : 0));
	}
	for (int row = 0; row < 3; row++) {
		begin();
		(void)FAILING(((const char *[]){ NULL, "event_new", "event_add" }[row]), ENOMEM,
			      (watch(row ? 0 : -1), 0));
		CHECK_TEXT(outcome(), "stop 124 cannot watch the job");
	}
	/* These were read along with what the start waited for. */
	begin();
	wall.boot = boot;
	CHANNEL_SAY(&signer, SIGNER_SHOW, "line");
	CHANNEL_SAY(&init, INIT_FAILED, "no");
	watch(0);
	CHECK_TEXT(outcome(), "event line stop 122 no");
	begin();
	policy.wall = WALL_NONE;
	CHANNEL_SAY(&path, PATH_WANT_SOCKETS, "where");
	watch(1);
	CHECK_TEXT(outcome(), "stop 124 the path process died");
	begin();
	job.context.stopping = true;
	CHANNEL_SAY(&init, INIT_STATUS, TICKET("\5") NUMBER("\0"));
	watch(1);
	CHECK(job.ended && !strcmp(outcome(), "goes on "));
}

TRIAL(watch, a_job_is_frozen_thawed_and_wound_down, .keeps = true)
{
	struct why why;

	begin();
	frozen = ERR_NONE;
	CHECK(job_freeze(&job) == FREEZE_SIGNAL && !strcmp(outcome(), "signal -1 19 1 "));
	job.wall.enforced = true;
	job.context.hold = HOLD_ON;
	CHECK(job_freeze(&job) == FREEZE_CGROUP);
	job_leave_user(&job);
	job_thaw(&job);
	CHECK(!job.freezer.on && job.context.hold == HOLD_OFF && !strcmp(outcome(), "close "));
	frozen = ERR_SYS;
	CHECK(job_freeze(&job) == FREEZE_SIGNAL && !strcmp(outcome(), "signal -1 19 1 "));
	frozen = ERR_NONE;
	wall.signal = signal_wall;
	job_signal(&job, 3, SIGSTOP, false);
	CHECK(job_freeze(&job) == FREEZE_SIGNAL_OUTSIDE);
	CHECK_TEXT(outcome(), "outside 19 signal 3 19 0 signal -1 19 1 ");
	job.context.hold = HOLD_CHANGING;
	job.over = true;
	job_wind_down(&job);
	CHECK(!job.context.stopping);
	job.over = false;
	job.watches[WATCH_DOORS] = event_new(job.context.loop, job.doors.fd, EV_READ, fire, NULL);
	CHECK(!event_add(job.watches[WATCH_DOORS], NULL));
	CHANNEL_SAY(&doors, DOORS_READY, "");
	trial_stand_in = doors_leave;
	for (int again = 0; again < 2; again++)
		(void)WATCHED((job_wind_down(&job), 0));
	CHECK_TEXT(outcome(), "outside 18 signal -1 18 1 signal -1 15 1 job.stop ");
	CHECK(job.doors.fd == -1 && !job.over && doors_left);
	CHECK(!event_pending(job.watches[WATCH_DOORS], EV_READ, NULL));
	CHECK(event_base_get_num_events(job.context.loop, EVENT_BASE_COUNT_ADDED) == 1);
	CHECK(!strcmp(job_part(&job, &part), "part") && !job_part(&job, &(struct job_part){ 0 }));
	job_explain_start_error(&job, "a", "/f", INIT_BAD_FOLDER, &why);
	CHECK_TEXT(why.text, "cannot enter the folder /f");
	job_explain_start_error(&job, "a", "/f", ENOENT, &why);
	CHECK_TEXT(why.text, "a: command not found");
	job_explain_start_error(&job, "./a", "/f", ENOENT, &why);
	CHECK_TEXT(why.text, "./a: No such file or directory");
	wall.explain_not_found = explain_not_found;
	job_explain_start_error(&job, "a", "/f", EACCES, &why);
	CHECK_TEXT(why.text, "a: Permission denied");
	job_explain_start_error(&job, "a", "/f", ENOENT, &why);
	CHECK_TEXT(why.text, "no a in the wall");
}

TRIAL(watch, the_start_says_which_protections_are_off, .keeps = true)
{
	static const char *const wanted[] = {
		"enforced=0 capture=0 unix_sockets=own landlock_abi=0 part=1 off=wall, "
		"process.start argv=echo,word, ping 1 ",
		"enforced=1 capture=0 unix_sockets=all landlock_abi=0 part=1 "
		"off=capture,landlock,unix_sockets, ping 1 ",
		"enforced=1 capture=1 unix_sockets=mediated landlock_abi=4 described=1 tunnel=t "
		"part=1 off= process.start",
		"unix_sockets=refused landlock_abi=4 part=1 off= ping 1 ",
	};
	static const enum unix_sockets sockets[] = { UNIX_SOCKETS_OWN, UNIX_SOCKETS_ALL,
						     UNIX_SOCKETS_MEDIATED, UNIX_SOCKETS_REFUSED };

	trial_stand_in = confirms;
	for (size_t row = 0; row < COUNT_OF(wanted); row++) {
		begin();
		job.wall.enforced = row > 0;
		job.wall.unix_sockets = sockets[row];
		job.wall.landlock.abi = row == 1 ? 0 : 4;
		job.wall.network.capture_fd = row < 2 ? -1 : 0;
		wall.describe = row < 2 ? NULL : describe_wall;
		*job.path_means = row == 2 ? 't' : '\0';
		job.context.fetched_in_vain = row == 3;
		request.argv = row == 1 ? NULL : request.argv;
		CHECK(journal_settle(&job) == ERR_CLOSED);
		CHECK(!WATCHED(journal_start(&job, &cause)) && job.recorded);

		const char *all = outcome();

		CHECK_PART(all, "run.start command=guard version=" POSTERN_VERSION " build=");
		CHECK_PART(all, " wall=net enforced=");
		CHECK_PART(all, wanted[row]);
	}
	wall.recount = refuse;
	REFUSES(journal_start(&job, &cause), ERR_SYNTAX, "cannot record what was fetched");
	begin();
	CHECK(FAILING("malloc", ENOMEM, journal_start(&job, &cause)) == ERR_MEMORY);
	CHANNEL_SAY(&signer, SIGNER_STOP, "\7full\0");
	REFUSES(journal_start(&job, &cause), ERR_CLOSED, "full");
	CHECK(!job.recorded);
}

static bool stalls(struct call *call)
{
	static time_t seconds;

	if (call_is(call, "clock_gettime"))
		*(struct timespec *)call_pointer(call, 1) = (struct timespec){ seconds, 0 };
	if (call_is(call, "poll") && (int)call->arguments[2] > 0) {
		note("waits %d ", (int)call->arguments[2]);
		seconds += (int)call->arguments[2] / 1000;
	}
	return call_is(call, "sendmsg,write")
		       ? call_gives(call, -EAGAIN)
		       : call_is(call, "clock_gettime,poll") && call_gives(call, 0);
}

TRIAL(watch, a_signer_is_waited_for_so_long_and_counts_add_up, .keeps = true)
{
	struct cursor body;

	begin();
	job.recorded = true;
	job.last_ticket = 1;
	signer_ticket_put(&signer, SIGNER_WRITTEN, 1);
	signer_controlled_put(&signer, &(struct signer_controlled){ 7, 200, "" });
	signer_ticket_put(&signer, SIGNER_WRITTEN, 2);
	CHANNEL_SAY(&signer, SIGNER_SHOW, "late");
	CHECK(!journal_settle(&job) && !strcmp(overheard(), "late\n"));
	CHECK_TEXT(outcome(), "deliver 1+0 deliver 7+11 deliver 2+0 event late ping 2 ");
	for (int tick = 0; tick < 20; tick++) {
		journal_ping(&job);
		if (tick == 9)
			journal_receive(&job, (struct message){ SIGNER_WRITTEN,
								cursor_of(TICKET("\3"), 8) });
	}
	journal_receive(&job, (struct message){ SIGNER_WRITTEN, cursor_of(TICKET("\3"), 8) });
	CHECK_TEXT(outcome(), "deliver 3+0 deliver 3+0 ping 3 ping 4 ");
	journal_ping(&job);
	journal_lose_signer(&job, "another reason");
	CHECK(!strcmp(job.signer_lost, "the signer stalled") && journal_settle(&job) == ERR_CLOSED);
	CHECK(job.signer.channel.out.len > 0);
	begin();
	CHANNEL_SAY(&signer, SIGNER_STOP, "\7full\0");
	CHANNEL_SAY(&signer, SIGNER_ENDED, "sum");
	CHECK(!journal_await(&job, SIGNER_ENDED, 0, &body) && cursor_is(body, "sum"));
	begin();
	CHANNEL_SAY(&signer, SIGNER_STOP, "\7full\0");
	channel_fini(&signer);
	CHECK(journal_confirm(&job) == ERR_REFUSED && job.stop_code == 7);
	begin();
	journal_event(&job, "x", &(struct buf){ .failed = true });
	journal_send(&job);
	CHECK_TEXT(outcome(), LOST("memory ran out"));
	begin();
	trial_stand_in = stalls;
	CHECK(WATCHED(journal_await(&job, SIGNER_ENDED, 3000, &body)) == ERR_CLOSED);
	CHECK_TEXT(outcome(), "waits 3000 " LOST("the signer stalled"));
	begin();
	CHECK(WATCHED(journal_confirm(&job)) == ERR_CLOSED);
	CHECK_TEXT(outcome(), "waits 10000 ping 1 " LOST("the signer stalled"));
	for (int row = 0; row < 3; row++) {
		static const uint64_t counts[] = { 0, 2, 2, 1, 5, 99 };

		begin();
		wall.count_udp = row == 0 ? count_udp : NULL;
		job.wall.network.capture_fd = row == 1 ? 0 : -1;
		for (size_t i = 0; i < COUNT_OF(counts) - (row == 0); i++) {
			udp = counts[i];
			journal_blocked(&job);
		}
		CHECK_TEXT(outcome(), row == 2 ? ""
					       : "wall.blocked what=udp count=2 "
						 "wall.blocked what=udp count=3 ");
	}
	job_count_refusal(&job, 0);
	journal_blocked(&job);
	CHECK(job.refused[0] == 0 && job.refused_in_all[0] == 1);
}

TRIAL(watch, a_stream_gets_a_way_unless_it_is_the_jobs_terminal, .keeps = true)
{
	static const enum wall_kind walls[] = { WALL_NONE, WALL_VM, WALL_FILES, WALL_NET,
						WALL_NET };
	int master, terminal;

	if (openpty(&master, &terminal, NULL, NULL, NULL) < 0)
		trial_skip("no terminal can be made here");
	for (size_t row = 0; row < COUNT_OF(walls); row++) {
		begin();
		policy.wall = walls[row];
		request.argv = row == 4 ? NULL : request.argv;
		CHECK(dup2(init.fd, STDOUT_FILENO) == STDOUT_FILENO);
		CHECK(dup2(terminal, STDERR_FILENO) == STDERR_FILENO);

		const bool chooses = row == 2 || row == 3;
		const enum stream_way way =
			row == 2 ? stream_choose_way(terminal, NULL) : STREAM_AS_IT_IS;

		CHECK(job_choose_streams(&job) >> 1 == (way == STREAM_REOPENED ? 2 : 0));
		CHECK(job.streams.ways[STDOUT_FILENO] ==
		      (chooses ? STREAM_RELAYED : STREAM_AS_IT_IS));
		CHECK(job.streams.ways[STDERR_FILENO] == way);
	}
}

TRIAL(watch, output_that_is_not_read_is_waited_for_as_the_job_would_be, .keeps = true, .rows = 5)
{
	static const char *const wanted[] = {
		"waits 1000 waits 1000 waits 1000 stop 125 the job's last output was not read",
		"waits 1000 stop 125",
		"waits 1000 stop 143",
		"waits 1000 stop 7",
		"stop 124 cannot write the job's standard output: No space",
	};
	int theirs[STREAM_COUNT] = { -1, -1, -1 }, ends[2];

	begin();
	CHECK(!pipe(ends) && dup2(ends[1], STDOUT_FILENO) == STDOUT_FILENO);
	job.streams.ways[STDOUT_FILENO] = STREAM_RELAYED;
	CHECK(!streams_start(&job.streams, job.context.loop, theirs));
	job.context.signal_fd = open("/dev/null", O_RDONLY);
	policy.limits.timeout_seconds = trial_row == 0 ? 2 : 0;
	job.started_ms = 1000;
	job.context.stopping = trial_row == 1;
	job.ending_signal = trial_row == 2 ? SIGTERM : 0;
	job.stop_code = trial_row == 3 ? 7 : 0;
	if (trial_row == 4)
		job.streams.outlets[0].error = ENOSPC;
	else
		CHECK(write(theirs[STDOUT_FILENO], "x", 1) == 1);
	trial_stand_in = stalls;
	(void)WATCHED((job_finish_streams(&job), 0));
	CHECK(!strncmp(outcome(), wanted[trial_row], strlen(wanted[trial_row])));
	CHECK(job.streams.outlets[0].pipe == -1);
}

static const char *machine_name = "box";
static uid_t user;
static const char *writable;

static bool is_the_machine(struct call *call)
{
	if (call_is(call, "gethostname"))
		return snprintf(call_pointer(call, 0), 64, "%s", machine_name) &&
		       call_gives(call, 0);
	if (call_is(call, "access"))
		return call_gives(call, writable && !strcmp(call->path, writable) ? 0 : -EACCES);
	return call_is(call, "geteuid") && call_gives(call, user);
}

#define LOCALHOST "127.0.0.1 localhost\n::1 localhost ip6-localhost ip6-loopback\n"

static const char *sifted(const char *hosts)
{
	CHECK(put_text("/etc/hosts", hosts) && !WATCHED(name_files_read(&job.name_files, &cause)));
	return text_for("%s|%s", buf_text(&job.name_files.job_hosts) + strlen(LOCALHOST),
			buf_text(&job.name_files.own_hosts) + job.name_files.job_hosts.len);
}

TRIAL(watch, only_the_machines_own_names_are_passed_on, .machine = true)
{
	lay_out("/etc/resolv.conf/");
	trial_stand_in = is_the_machine;
	CHECK_TEXT(sifted("10.0.0.1 box a.test\n127.0.0.2 box\n10.0.0.2 nas\n10.0.0.3 b.test\n"
			  "::1 c.test\n"),
		   "127.0.1.1 box a.test\n127.0.0.2 box\n|10.0.0.2 nas\n::1 c.test\n");
	CHECK_TEXT(sifted(""), "127.0.1.1 box\n|");
	CHECK(strlen(sifted(text_for("::1 %s\n", run_of("a", 16380)))) > 16380);
	CHECK(strlen(sifted(text_for("::1 %s\n", run_of("a", 16381)))) < 100);
	CHECK(strlen(sifted(text_for("::1 box %s\n", run_of("a", 16379)))) > 16380);
	CHECK(strlen(sifted(text_for("::1 box %s\n", run_of("a", 16380)))) < 100);
	machine_name = "localhost";
	CHECK_TEXT(sifted("::1 localhost\n"), "|::1 localhost\n");
	CHECK(!FAILING("read#2", EIO, name_files_read(&job.name_files, &cause)));
	CHECK_TEXT(buf_text(&job.name_files.own_hosts), LOCALHOST);
	name_files_fini(&job.name_files);
}

TRIAL(watch, memory_may_run_out_for_the_name_files, .machine = true, .sweeps = true,
      .only = "malloc,reallocarray")
{
	lay_out("/etc/hosts=::1\tnas /etc/resolv.conf=search\ta.test");
	trial_stand_in = is_the_machine;
	(void)SUCCEEDS(name_files_read(&job.name_files, &cause));
	name_files_fini(&job.name_files);
}

static const char *followed(void)
{
	(void)WATCHED((name_files_follow(&job), 0));
	return outcome();
}

static void replace(const char *file, const char *text)
{
	CHECK(put_text("/etc/new", text) && rename("/etc/new", file) == 0);
}

#define TOLD "doors:" LOCALHOST "127.0.1.1 box\n sent:"

TRIAL(watch, a_change_of_names_is_followed_unless_the_job_could_have_made_it, .machine = true,
      .keeps = true)
{
	static const struct {
		enum wall_kind wall;
		uid_t user;
		const char *writable;
		bool follows;
	} rows[] = {
		{ WALL_NET, 7, NULL, true },           { WALL_NET, TRIAL_USER, NULL, false },
		{ WALL_NET, 7, "/etc", false },        { WALL_NET, 7, "/etc/hosts", false },
		{ WALL_NONE, TRIAL_USER, NULL, true }, { WALL_FILES, TRIAL_USER, NULL, true },
	};

	lay_out("/etc/hosts /etc/resolv.conf");
	trial_stand_in = is_the_machine;
	for (trial_row = 0; trial_row < COUNT_OF(rows); trial_row++) {
		begin();
		policy.wall = rows[trial_row].wall;
		user = rows[trial_row].user;
		writable = rows[trial_row].writable;
		request.json = trial_row == 2;
		CHECK(put_text("/etc/hosts", "") && !name_files_read(&job.name_files, &cause));
		CHECK_TEXT(followed(), "");
		CHECK(put_text("/etc/hosts", "#"));
		CHECK_TEXT(followed(), "path:# " TOLD "10000 dns.reload ");
		replace("/etc/hosts", "#");
		CHECK_PART(followed(), "path:#");
		for (int again = 0; again < 2; again++) {
			replace("/etc/hosts", "#");
			CHECK(!*followed() == !rows[trial_row].follows);
			CHECK(!*overheard() == (again || request.json || rows[trial_row].follows));
		}
	}
	replace("/etc/resolv.conf", "nameserver 10.0.0.1\nsearch a.test\noptions ndots:2\n");
	CHECK_TEXT(followed(), "path:000110.0.0.10 " TOLD "20001a.test0 dns.reload ");
	replace("/etc/resolv.conf", "search b.test\n");
	CHECK_PART(followed(), "sent:10001b.test0 ");
	job.context.search = &(struct search_list){ .ndots = 3 };
	name_files_tell_signer(&job);
	policy.path.remote_dns = true;
	name_files_tell_signer(&job);
	CHECK_TEXT(outcome(), "sent:30000 sent:10000 ");
	replace("/etc/hosts", "#");
	(void)FAILING("malloc", ENOMEM, (name_files_follow(&job), 0));
	CHECK_TEXT(outcome(), "stop 124 out of memory");
	job.context.stopping = true;
	replace("/etc/hosts", "#");
	CHECK_TEXT(followed(), "stop 124 out of memory");
	begin();
	CHECK(!unlink("/etc/hosts") && !symlink("/hosts", "/etc/hosts"));
	CHECK(put_text("/hosts", "") && !name_files_read(&job.name_files, &cause));
	CHECK(put_text("/hosts", "#") && !*followed());
}
