/* The control socket and the commands' door, with the test as the caller, signer and doors. */
#include "base/fd.h"
#include "control/client.h"
#include "control/command_io.h"
#include "record/control.h"

/* The server has a struct call of its own. */
#define call system_call
#include "tests/support/trial/kit.h"
#undef call

#include <signal.h>
#include <sys/socket.h>
#include <sys/time.h>
#include <sys/un.h>

static struct policy policy = { .wall = WALL_FILES };
static struct run_folder run;
static struct channel doors, signer, far_doors, far_signer;
static struct strings closing_lines = { (char *[]){ "a", "b" }, 2, 2 };
static struct job_context context = { .policy = &policy,
				      .run = &run,
				      .doors = &doors,
				      .signer = &signer,
				      .folder = "/w",
				      .closing_lines = &closing_lines };
static struct control *control;
static uint64_t ticket;

#define NOTES(name)                                              \
	STAND_IN(void, command_##name, UNUSED struct call *call) \
	{                                                        \
		note(#name " ");                                 \
	}
NOTES(pump)
NOTES(abandon)
NOTES(time_out)
NOTES(caller_is_done)

STAND_IN(void, command_launch, struct call *call)
{
	const struct exec_request *request = &call->command->request;

	note("launch %s in %s with %s for %d ms%s%s%s; ",
	     request->argv.items[request->argv.count - 1], buf_text(&request->folder),
	     joined(&request->variables), (int)request->timeout_ms, request->has_input ? " <" : "",
	     buf_text(&request->input), call->upgraded ? " upgraded" : "");
	call->state = CALL_RUNNING;
	CHECK(!event_add(&call->readable, NULL) && call->body.len == 0);
}

STAND_IN(void, command_end, UNUSED struct call *call, int status, const char *error)
{
	note("end %d %s ", status, error);
}

STAND_IN(uint64_t, job_new_ticket, UNUSED struct job *job)
{
	return ++ticket;
}

STAND_IN(void, job_send, UNUSED struct job *job, struct channel *channel, UNUSED const int *fds,
	 UNUSED size_t count)
{
	struct message message;

	CHECK(!channel_flush(channel) && !channel_await(&far_doors, 0, &message));
	note("scan ");
	for (size_t i = 4; i < message.body.left; i++)
		note("%c", message.body.at[i] < ' ' ? '.' : message.body.at[i]);
	note("; ");
}

STAND_IN(void, journal_event, UNUSED struct job *job, const char *type, const struct buf *fields)
{
	note("%s ", type);
	note_fields(buf_view(fields));
}

STAND_IN(void, journal_send, UNUSED struct job *job)
{
	struct signer_control asked = { 0 };
	struct message message;

	CHECK(!channel_flush(&signer) && !channel_await(&far_signer, 0, &message));
	if (message.type == SIGNER_PING)
		return;
	CHECK(!signer_control_get(message.body, &asked) && asked.ticket == ticket);
	note("ask %d%s %s [%s] [%s]%s%.*s; ", (int)asked.command,
	     asked.holds_secret ? " secret" : "", asked.text, joined(&asked.argv),
	     joined(&asked.variable_names), asked.has_input ? " <" : "", CURSOR_ARGS(asked.input));
	strings_fini(&asked.argv);
	strings_fini(&asked.variable_names);
}

static void begin(void)
{
	(void)signal(SIGPIPE, SIG_IGN);
	run.fd = open("/", O_RDONLY | O_CLOEXEC);
	context.loop = event_base_new();
	channels_join(&doors, &far_doors);
	channels_join(&signer, &far_signer);
	CHECK(!WATCHED(control_part.read(&context, &cause, (void **)&control)));
	control_part.tick(control);
	control_part.close(control);
	CHECK(!WATCHED(control_part.listen(control, &cause)));
}

static void end(void)
{
	(void)WATCHED((control_part.close(control), control_part.free(control, 3), 0));
	CHECK(event_base_get_num_events(context.loop, EVENT_BASE_COUNT_ADDED) == 0);
	channel_fini(&doors);
	channel_fini(&signer);
	channel_fini(&far_doors);
	channel_fini(&far_signer);
}

static int turn(void)
{
	for (int i = 0; i < 3; i++)
		CHECK(event_base_loop(context.loop, EVLOOP_NONBLOCK | EVLOOP_ONCE) >= 0);
	return 0;
}

static int dial(void)
{
	const struct sockaddr_un address = { AF_UNIX, "/" CONTROL_SOCKET };
	const int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0);

	CHECK(!connect(fd, (const struct sockaddr *)&address, sizeof address));
	return fd;
}

static int tell(int fd, const char *text)
{
	CHECK(!fd_write_all(fd, cursor_of_text(text)));
	(void)WATCHED(turn());
	return fd;
}

static int request(const char *start, const char *body)
{
	return tell(
		dial(),
		text_for("%s HTTP/1.1\r\nHost: a\r\nUpgrade: %s\r\nContent-Length: %zu\r\n\r\n%s",
			 start, strchr(body, '^') ? "other" : CONTROL_UPGRADE, strlen(body), body));
}

/* Its status and body. The caller then hangs up. */
static const char *answer_to(int fd)
{
	const char *text = (WATCHED(turn()), text_from(fd)), *body = strstr(text, "\r\n\r\n");

	CHECK(read(fd, (char[1]){ 0 }, 1) == 0 && !close(fd));
	text = body ? text_for("%.6s %s", text + strlen("HTTP/1.1 "), body + 4) : "nothing";
	(void)WATCHED(turn());
	return text;
}

static void deliver(const char *bytes, size_t len)
{
	CHECK(!control_part.deliver(control, 0, cursor_of(bytes, len)));
	CHECK(WATCHED(control_part.deliver(control, ticket, cursor_of(bytes, len))));
}

static void decide(unsigned status)
{
	struct message message;

	signer_controlled_put(&far_signer, &(struct signer_controlled){ ticket, status, "no" });
	CHECK(!channel_flush(&far_signer) && !channel_await(&signer, 0, &message));
	deliver((const char *)message.body.at, message.body.left);
}

#define EXEC "POST /v1/exec"
#define PLAIN "{\"argv\":[\"a\"]}"
#define FULL "{\"argv\":[\"a\"],\"folder\":\"f\",\"env\":{\"N\":\"v\"},\"input\":\"^\"}"
#define FILE_VARIABLES "with PATH=/usr/bin:/bin LC_ALL=C for 30000 ms <"

TRIAL(server, nothing_runs_until_it_is_scanned_decided_and_recorded, .machine = true)
{
	begin();
	(void)request(EXEC, PLAIN);
	CHECK_NOTED("ask 1 /w [a] []; ");
	decide(200);
	CHECK_NOTED("launch a in /w with  for 0 ms upgraded; ");

	int fd = request(EXEC, "{\"argv\":[\"a\"],\"folder\":\"/f\"}");

	CHECK_NOTED("ask 2 /f [a] []; ");
	decide(403);
	CHECK_TEXT(answer_to(fd), "403 Re {\"error\":\"no\"}\n");
	context.inspector = "inspector";
	for (size_t len = 0; len < 4; len++) {
		fd = request(EXEC, FULL);
		CHECK_NOTED("scan ....a.....N=v./w/f.^; ");
		deliver(len == 3 ? "\1" : "\0\0", len == 3 ? 1 : len);
		CHECK_NOTED(len == 1 ? "ask 4 /w/f [a] [N] <^; "
				     : text_for("ask %zu secret  [] []; ", 3 + len));
		deliver("", 0);
		CHECK(!strncmp(answer_to(fd), "500", 3) &&
		      !control_part.deliver(control, ticket, cursor_of("", 0)));
	}
	(void)request("GET /v1/files?path=p", "");
	CHECK_NOTED("launch p in /w " FILE_VARIABLES "; ");
	for (int found = 0; found < 2; found++) {
		(void)request("PUT /v1/files?path=p", "text");
		CHECK_PART(noted(), "exec cat >\"$1\".postern.p.");
		deliver(found ? "\1" : "\0", 1);
		CHECK_NOTED(found ? "ask 7 secret  [] []; " : "file.write path=p bytes=4 ");
		if (!found)
			deliver("", 0);
		CHECK_NOTED(found ? "" : "launch p in /w " FILE_VARIABLES "text; ");
	}
	CHECK_PART(answer_to(request(EXEC, "{}")), "400 ");
	CHECK_PART(answer_to(request("GET /v1/files?x", "")), "400 ");
	CHECK_PART(answer_to(request("PUT /v1/files?x", "")), "400 ");
	control->running_commands = 127;
	(void)request(EXEC, PLAIN);
	CHECK(*noted() &&
	      strstr(answer_to(request(EXEC, PLAIN)), "503 Re {\"error\":\"128 commands"));
	context.hold = HOLD_CHANGING;
	CHECK_PART(answer_to(request("GET /v1/files?path=p", "")),
		   "409 Re {\"error\":\"the box is held");
	context.hold = HOLD_OFF;
	context.stopping = true;
	CHECK_PART(answer_to(request("PUT /v1/files?path=p", "")),
		   "409 Re {\"error\":\"the box is stopping");
	policy.wall = WALL_NET;
	CHECK_PART(answer_to(request(EXEC, PLAIN)), "409 Re {\"error\":\"this job is no box");
	end();
	CHECK_NOTED(run_of("end 9 the box stopped ", 3));
}

static struct call *last_call(void)
{
	struct call *last = NULL, *call;

	TAILQ_FOREACH(call, &control->calls, all)
		last = call;
	return last;
}

/* The timer must have had about that many seconds to run. */
static void expire(int seconds)
{
	struct timeval due, now;

	CHECK(evtimer_pending(&last_call()->timer, &due) && !gettimeofday(&now, NULL));
	CHECK(due.tv_sec - now.tv_sec <= seconds + 1 && due.tv_sec - now.tv_sec > seconds / 3);
	event_active(&last_call()->timer, EV_TIMEOUT, 0);
	(void)WATCHED(turn());
}

#define SIZED(bytes) \
	EXEC " HTTP/1.1\r\nHost: a\r\nExpect: 100-continue\r\nContent-Length: " #bytes "\r\n\r\n"

TRIAL(server, a_caller_that_is_slow_or_goes_is_let_go, .machine = true)
{
	static const char zeros[1 << 20];

	begin();

	int fd = tell(dial(), "GET");

	expire(30);
	CHECK(!strncmp(text_from(fd), "HTTP/1.1 408 Refused", 20) && control->call_count == 1);
	(void)tell(fd, "more");
	CHECK(last_call()->peer.in.len == 0);
	expire(30);
	CHECK(control->call_count == 0);
	CHECK_PART(answer_to(tell(dial(), "\1\r\n\r\n")), "400 ");
	CHECK_PART(answer_to(tell(dial(), SIZED(16777217))), "413 ");
	fd = tell(dial(), SIZED(16777216));
	CHECK(!strcmp(text_from(fd), "HTTP/1.1 100 Continue\r\n\r\n") && !shutdown(fd, SHUT_WR));
	CHECK_TEXT(answer_to(fd), "nothing");
	fd = request(EXEC, PLAIN);
	CHECK(!evtimer_pending(&last_call()->timer, NULL) && !close(fd) && !turn());
	CHECK(!last_call()->hung_up);
	call_flush(last_call());
	buf_add_u8(&last_call()->peer.out, 0);
	CHECK(!turn() && last_call()->hung_up && last_call()->peer.out.len == 0);
	decide(403);
	CHECK(!WATCHED(turn()) && control->call_count == 0 && *noted());
	for (int upgraded = 0; upgraded < 2; upgraded++) {
		fd = request(EXEC, upgraded ? PLAIN : FULL);
		decide(200);
		(void)noted();
		CHECK(tell(fd, "x") && last_call()->peer.in.len == (size_t)upgraded);
		call_flush(last_call());
		call_set_timer(last_call(), 90000);
		expire(90);
		CHECK_NOTED(upgraded ? "pump pump time_out " : "pump time_out ");
		CHECK(upgraded ? !shutdown(fd, SHUT_WR) : !close(fd));
		CHECK(!turn() && (control_part.tick(control), !turn()));
		CHECK_NOTED(upgraded ? "caller_is_done " : "abandon ");
	}
	CHECK(!close(fd) && (control_part.tick(control), !turn()) && !strcmp(noted(), "abandon "));

	/* It closes its sending side while most of the answer is still to come. */
	size_t total = 0;

	fd = tell(dial(), "GET");
	call_reply(last_call(), 200, "a/b", cursor_of(zeros, sizeof zeros));
	CHECK(!shutdown(fd, SHUT_WR) && !turn() && !strncmp(text_from(fd), "HTTP/1.1 200 OK", 15));
	for (int i = 0; i < 200 && !turn(); i++)
		for (ssize_t n; (n = read(fd, (char[1 << 16]){ 0 }, 1 << 16)) > 0;)
			total += (size_t)n;
	CHECK(total > sizeof zeros - 8192 && control->call_count == 2);
	fd = tell(dial(), "GET");
	last_call()->awaits_end = true;

	const int other = tell(dial(), "GET"), refused = tell(dial(), "\1");

	end();
	CHECK(access(CONTROL_SOCKET, F_OK) < 0 && !strstr(text_from(refused), "409"));
	CHECK_PART(text_from(fd), "\r\n{\"code\":3,\"lines\":[\"a\",\"b\"]}\n");
	CHECK_PART(text_from(other), "the job has ended");
}

static bool is_a_stranger(struct system_call *call)
{
	return call_is(call, "geteuid") && call_gives(call, 7);
}

#define HEAD "{\"v\":1,\"seq\":1,\"ts\":\"t\",\"run\":\"r\",\"type\":\""

TRIAL(server, only_so_many_callers_of_our_own_user_are_served, .machine = true, .keeps = true)
{
	static const char *const calls[] = { "socket", "bind", "listen", "event_add" };

	begin();
	for (size_t count = 255; count <= 512; count += count == 256 ? 255 : 1) {
		control->call_count = count;
		CHECK_PART(answer_to(count < 512 ? request("GET /v1/denials", "") : dial()),
			   count == 255  ? "200 OK {\"denials\":[]}"
			   : count < 512 ? "503 "
					 : "nothing");
		CHECK(control->call_count == count);
	}
	control->call_count = 0;
	trial_stand_in = is_a_stranger;
	CHECK_TEXT(answer_to(dial()), "nothing");
	trial_stand_in = NULL;
	for (int i = 0; i < 3; i++) {
		const int fd = dial();

		CHECK(!FAILING("accept4", ((int[]){ EAGAIN, ECONNABORTED, EMFILE }[i]), turn()));
		CHECK(control->call_count == (i < 2));
		control_part.tick(control);
		CHECK(!WATCHED(turn()) && control->call_count == 1 && !close(fd));
		CHECK(fcntl(last_call()->peer.fd, F_GETFL) & O_NONBLOCK && !turn());
	}
	for (int i = 0; i < 65; i++) {
		control_part.event(control,
				   cursor_of_text(text_for(HEAD "policy.deny\",\"n\":%d}", i)));
		control_part.event(control, cursor_of_text(HEAD "conn.open\"}"));
	}
	CHECK(control->denials.count == 64 && strstr(control->denials.items[0], ":1}"));
	CHECK(fcntl(control->fd, F_GETFL) & O_NONBLOCK);
	for (size_t i = 0; i < COUNT_OF(calls); i++) {
		control_part.close(control);
		CHECK(FAILING(calls[i], EIO, control_part.listen(control, &cause)) == ERR_SYS);
		CHECK_SAID("Input/output error");
	}
	CHECK(FAILING("malloc,calloc", ENOMEM,
		      control_part.read(&context, &cause, (void **)&control)) == ERR_MEMORY);
}
