/* Each call that can fail does so in turn, and what the doors take of the system is counted. */
#include "base/say.h"
#include "tests/doors/rig.h"

#include <dlfcn.h>
#include <errno.h>
#include <event2/event.h>
#include <fcntl.h>
#include <malloc.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#define OURS __attribute__((visibility("hidden")))
#define REAL(name)                     \
	static __typeof__(name) *real; \
	real = real ?: dlsym(RTLD_NEXT, #name)

enum kind { NO_CALL, WATCHING, ALLOCATING, PROTECTING, PIPING };

static struct {
	enum kind kind;
	size_t calls_left;
	bool makes_connection;
	size_t heap_bytes;
	int pipe_flags;
	const char *last_seen;
} plan;

static bool fails(enum kind kind)
{
	return is_in_doors() && plan.kind == kind && plan.calls_left > 0 && --plan.calls_left == 0;
}

static void *counted(void *block)
{
	plan.heap_bytes += is_in_doors() ? malloc_usable_size(block) : 0;
	return block;
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name) */
OURS void *malloc(size_t size)
{
	REAL(malloc);
	return fails(ALLOCATING) ? NULL : counted(real(size));
}

OURS void *calloc(size_t count, size_t size)
{
	REAL(calloc);
	return fails(ALLOCATING) ? NULL : counted(real(count, size));
}

OURS void free(void *block)
{
	REAL(free);
	if (is_in_doors())
		plan.heap_bytes -= malloc_usable_size(block);
	real(block);
}

/* These work and then say that they did not, so that only their own check can notice. */
OURS int event_add(struct event *event, const struct timeval *wait)
{
	REAL(event_add);
	return real(event, wait) < 0 || fails(WATCHING) ? -1 : 0;
}

/* Making a connection's timers takes nothing that could run out. */
OURS int event_assign(struct event *event, struct event_base *loop, evutil_socket_t fd, short what,
		      event_callback_fn callback, void *context)
{
	REAL(event_assign);
	return real(event, loop, fd, what, callback, context) < 0 ||
			       ((fd >= 0 || !plan.makes_connection) && fails(WATCHING))
		       ? -1
		       : 0;
}

OURS int event_base_loop(struct event_base *loop, int flags)
{
	REAL(event_base_loop);
	return fails(WATCHING) ? -1 : real(loop, flags);
}

OURS struct event_base *event_base_new(void)
{
	REAL(event_base_new);
	return fails(WATCHING) ? NULL : real();
}

int failing_prctl(int option, long value) __asm__("prctl");
OURS int failing_prctl(int option, long value)
{
	return fails(PROTECTING) ? -1 : (int)syscall(SYS_prctl, option, value, 0, 0, 0);
}

OURS int pipe2(int fds[2], int flags)
{
	plan.pipe_flags = flags;
	return fails(PIPING) ? -1 : (int)syscall(SYS_pipe2, fds, flags);
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */

enum result { SERVED, TOLD, SILENT };

/* An end that gets anything else must be able to tell that it failed. */
#define STEP(fd, wanted)                                                                    \
	do {                                                                                \
		const char *text = got(fd);                                                 \
		plan.last_seen = spelt("line %d: %s", __LINE__, text);                      \
		if (exit_code() != RUNNING || strcmp(text, wanted) != 0)                    \
			return exit_code() != RUNNING || strstr(text, "<") ? TOLD : SILENT; \
	} while (0)
#define GOES_ON()                           \
	do {                                \
		if (exit_code() != RUNNING) \
			return TOLD;        \
	} while (0)

#define GET(target) "GET " target " HTTP/1.1\r\nHost: a.test\r\n\r\n"
#define OK "HTTP/1.1 204 None\r\n\r\n"
#define QUESTION "%01a%04test%00%00%01%00%01"

static enum result serve_requests(void)
{
	const int job = job_at(LISTENER_HTTP);

	STEP(job, "");
	sends(job, GET("http://a.test/"));
	STEP(job, "");
	if (!*signer_heard_at_once())
		return exit_code() == RUNNING ? SILENT : TOLD;
	GOES_ON();
	ANSWER(.answer = ANSWER_ALLOW);
	STEP(job, "");

	const int server = path_connects(1, "");

	STEP(job, "");
	STEP(server, GET("/"));
	sends(server, OK);
	STEP(job, OK);
	leaves(server);
	STEP(job, "");
	sends(job, "!");

	const char *recorded = signer_heard_later();

	if (!strstr(recorded, "open 1\nclose 1 up=32 down=21\n") ||
	    !strstr(recorded, "wall.blocked what=malformed_request count=1\n"))
		return exit_code() == RUNNING && !strstr(got(job), "<reset>") ? SILENT : TOLD;
	return sockets_held() == 1 && *got(job) == 'H' ? SERVED : TOLD;
}

static enum result serve_a_run(void)
{
	launch(DOORS_SETUP, 2, sizeof rig.setup);
	GOES_ON();
	count_from_now();
	listen_at(LISTENER_HTTP, 1);
	GOES_ON();
	listen_at(LISTENER_DNS_UDP, 1);
	GOES_ON();
	order(DOORS_HOSTS, "127.0.0.9 b.test\n");
	GOES_ON();

	const int udp = job_at(LISTENER_DNS_UDP);

	/* A datagram may be lost, but what comes is whole and true. */
	sends(udp, "id%01%00%00%01%00%00%00%00%00%00" QUESTION);

	const char *answer = got(udp);

	EXPECT_TEXT(answer, "%s",
		    !*answer                     ? ""
		    : strstr(answer, "id%81%82") ? "*" QUESTION
						 : "*%1d%13%00%01");
	GOES_ON();
	plan.makes_connection = true;

	const enum result result = serve_requests();

	plan.makes_connection = false;
	if (result != SERVED)
		return result;
	GOES_ON();
	order(DOORS_FINISH, "");
	return exit_code() == RUNNING ? SERVED : TOLD;
}

Test(failing_calls, none_goes_unnoticed_or_leaves_the_job_waiting)
{
	for (enum kind kind = WATCHING; kind <= ALLOCATING; kind++) {
		for (size_t turn = 1;; turn++) {
			plan.kind = kind;
			plan.calls_left = turn;

			const enum result result = serve_a_run();
			const bool failed = plan.calls_left == 0;

			plan.kind = NO_CALL;
			in_row(spelt("kind %d, call %zu, after %s", kind, turn,
				     plan.last_seen ?: "the start"));
			stop();
			EXPECT(exit_code() == 0 || exit_code() == EXIT_BROKEN);
			if (!failed) {
				EXPECT(result == SERVED && turn > 10);
				break;
			}
			EXPECT(result == TOLD || (result == SERVED && kind == ALLOCATING));
		}
	}
}

Test(failing_calls, doors_that_cannot_protect_themselves_read_no_set_up)
{
	for (size_t turn = 1; turn <= 2; turn++) {
		plan.kind = PROTECTING;
		plan.calls_left = turn;
		launch(DOORS_SETUP, 2, sizeof rig.setup);
		EXPECT_NUMBER(exit_code(), EXIT_BROKEN);
		EXPECT_NOTHING(supervisor_heard());
		stop();
	}
}

Test(resources, only_a_fast_stream_takes_a_pipe_and_it_can_do_without, .init = start)
{
	const struct pair pair = TUNNEL("a.test:22");
	struct flow flow = { .from = pair.job, .to = pair.server };

	pour(&flow, 16383);
	pour(&flow, flow.sent + 16383);
	EXPECT_NUMBER(pipes_held(), 0);
	plan.kind = PIPING;
	plan.calls_left = 1;
	pour(&flow, flow.sent + 16384);
	EXPECT(plan.calls_left == 0 && pipes_held() == 0);
	pour(&flow, flow.sent + 2048);
	EXPECT(pipes_held() == 1 && plan.pipe_flags == (O_NONBLOCK | O_CLOEXEC));

	/* One that has slowed is copied again, and so needs no second pipe. */
	struct flow stalled = { .from = pair.server, .to = pair.job };

	pour(&flow, flow.sent + 2047);
	fill(&stalled, 32 << 20);
	pour(&flow, flow.sent + 2048);
	EXPECT_NUMBER(pipes_held(), 1);
}

Test(resources, an_idle_connection_keeps_no_large_buffer_and_a_closed_one_nothing)
{
	rig.setup.upload_limits[0] = (struct upload_limit){ "rule", 1 << 30 };
	start();

	size_t at_rest = 0;

	for (int turn = 0; turn < 2; turn++) {
		const int job = asks_for("a.test:22");

		sends(job, repeated("early", 10000));
		EXPECT_TEXT(signer_heard(), "ask *");

		struct flow flow = { .from = job, .to = ALLOW(.upload_limits = 1) };

		EXPECT_TEXT(got(flow.to), "early*");
		pour(&flow, 1 << 20);
		EXPECT(turn == 0 || plan.heap_bytes - at_rest < 8192);
		leaves(job);
		leaves(flow.to);
		EXPECT_TEXT(signer_heard(), "*close *");
		EXPECT(turn == 0 || plan.heap_bytes == at_rest);
		at_rest = plan.heap_bytes;
	}
}
