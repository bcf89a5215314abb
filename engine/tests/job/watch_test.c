/* The supervisor's loop: its helpers' words, its timers, holds and the job's end. */
#include "base/clock.h"
#include "doors/protocol.h"
#include "path/protocol.h"
#include "tests/job/rig.h"

#include <event2/event.h>
#include <sys/socket.h>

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

static int explain_stop(UNUSED void *self, bool alarm, struct why *why)
{
	why_format(why, "alarm %d", alarm);
	return 9;
}

static void explain_not_found(UNUSED void *self, const char *command, struct why *why)
{
	why_format(why, "no %s in the wall", command);
}

/* What the wall's own files do is tested with them. */
static err_t answers[3], frozen = ERR_SYS;
static size_t answer_count;

STAND_IN(err_t, filter_answer, UNUSED int fd, size_t *kind)
{
	*kind = 1;
	return answer_count < COUNT_OF(answers) ? answers[answer_count++] : ERR_LIMIT;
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

#define SAYS(helper, type, bytes) &(helper), type, bytes, sizeof(bytes) - 1
#define INIT_DIED "stop 124 init died, and the job with it"
#define NONSENSE \
	"stop 124 the signer sent a message that makes no sense, so the record cannot be kept"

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
		wall.tick = held ? NULL : part.tick;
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
