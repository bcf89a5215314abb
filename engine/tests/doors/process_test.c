/* The doors' start, their orders, their limits and their end. */
#include "base/say.h"
#include "confine/helpers.h"
#include "tests/doors/rig.h"

#include <errno.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>

#define HOLD "%01tick"
#define GO_ON "%00tock"

Test(process, it_is_confined_before_it_is_ready)
{
	start();
	EXPECT_TEXT(confinement(),
		    "helper %d, 0 grants, not dumpable, dies with its parent, ignores SIGPIPE",
		    HELPER_DOORS);
	stop();
	rig.confinement_fails = ERR_SYS;
	launch(DOORS_SETUP, 2, sizeof rig.setup);
	EXPECT_TEXT(supervisor_heard(), "failed %cno confinement%%00\n", EXIT_NO_WALL);
	EXPECT_NUMBER(exit_code(), EXIT_BROKEN);
}

Test(process, a_set_up_of_another_version_is_refused)
{
	static const struct {
		const char *name, *extra;
		uint8_t type;
		size_t fd_count, missing;
	} rows[] = {
		{ "another type", "", DOORS_HOSTS, 2, 0 },
		{ "one descriptor", "", DOORS_SETUP, 1, 0 },
		{ "three descriptors", "", DOORS_SETUP, 3, 0 },
		{ "short", "", DOORS_SETUP, 2, 1 },
		{ "empty", "", DOORS_SETUP, 2, sizeof rig.setup },
		{ "secrets for doors that inspect nothing", "x", DOORS_SETUP, 2, 0 },
	};

	for (size_t i = 0; i < COUNT_OF(rows); i++) {
		in_row(rows[i].name);
		rig.inspector_setup = rows[i].extra;
		launch(rows[i].type, rows[i].fd_count, sizeof rig.setup - rows[i].missing);
		EXPECT_TEXT(supervisor_heard(), "failed %c*all of one version?%%00\n", EXIT_BROKEN);
		EXPECT_NUMBER(exit_code(), EXIT_BROKEN);
		stop();
	}
}

Test(process, a_message_that_makes_no_sense_cuts_every_connection)
{
	enum peer { SUPERVISOR, SIGNER, PATH };
	static const struct {
		enum peer from;
		uint8_t type;
		const char *body;
	} rows[] = {
		{ SUPERVISOR, DOORS_SETUP, HOLD },
		{ SUPERVISOR, DOORS_SCAN, "tickets" },
		{ SUPERVISOR, DOORS_RENEW, "tickets" },
		{ SUPERVISOR, DOORS_HOLD, "" },
		{ SUPERVISOR, DOORS_HOLD, "%01tic" },
		{ SUPERVISOR, DOORS_LISTEN, "%01%01%00%00%50" },
		{ SIGNER, SIGNER_SHOW, "attempts%00%00%00uploaded%00" },
		{ SIGNER, SIGNER_ANSWER, "short" },
		{ SIGNER, SIGNER_FINDING, "short" },
		{ SIGNER, SIGNER_WRITTEN, "short" },
		{ SIGNER, SIGNER_WRITTEN, "noticket" },
		{ PATH, 0, "short" },
	};

	for (size_t i = 0; i < COUNT_OF(rows); i++) {
		in_row(spelt("%zu", i));
		start();

		const struct pair open = TUNNEL("a.test:22");

		(void)asks_for("b.test:22");
		EXPECT_TEXT(signer_heard(), "open 1\nask 2 *");
		if (rows[i].from == SUPERVISOR) {
			order(rows[i].type, rows[i].body);
		} else if (rows[i].from == SIGNER) {
			channel_put(&rig.signer, rows[i].type, bytes_of(rows[i].body));
			signer_flush();
		} else {
			sends(rig.path_fd, rows[i].body);
		}
		EXPECT_NUMBER(exit_code(), 0);
		EXPECT_TEXT(got(open.job), "<reset>");
		EXPECT_TEXT(got(open.server), "<reset>");
		EXPECT_TEXT(signer_heard(), "close 1 up=0 down=0\nerror 2 the run ended first\n");
		stop();
	}
}

Test(process, nothing_crosses_once_the_signer_has_gone, .init = start)
{
	const struct pair open = TUNNEL("a.test:22");

	EXPECT_TEXT(signer_heard(), "open 1\n");
	channel_fini(&rig.signer);
	sends(open.job, "unrecorded");
	EXPECT_TEXT(got(open.server), "<reset>");
	EXPECT_NUMBER(exit_code(), EXIT_BROKEN);
}

Test(process, open_connections_outlast_the_path, .init = start)
{
	const struct pair open = TUNNEL("a.test:22");

	leaves(rig.path_fd);
	sends(open.job, "still");
	EXPECT_TEXT(got(open.server), "still");
}

Test(process, a_hold_stops_every_door_and_its_time_does_not_count, .init = start)
{
	const struct pair open = TUNNEL("a.test:22");
	const int slow = job_at(LISTENER_HTTP), stalled = job_at(LISTENER_HTTP);

	EXPECT_TEXT(signer_heard(), "open 1\n");
	order(DOORS_HOLD, HOLD);
	EXPECT_TEXT(supervisor_heard(), "answer tick%%01\n");
	listen_at(LISTENER_FORWARD, 1);
	(void)job_at(LISTENER_FORWARD);
	sends(open.job, "up");
	sends(open.server, "down");
	pass_ms(3 * HANDSHAKE_MS + 1000);
	EXPECT_NOTHING(got(open.server));
	EXPECT_NOTHING(got(open.job));
	EXPECT_NOTHING(signer_heard());
	EXPECT_NUMBER(sockets_held(), 4);

	order(DOORS_HOLD, GO_ON);
	EXPECT_TEXT(supervisor_heard(), "answer tock%%00\n");
	EXPECT_TEXT(got(open.server), "up");
	EXPECT_TEXT(got(open.job), "down");
	sends(slow, "CONNECT b.test:22 HTTP/1.1\r\n\r\n");
	EXPECT_TEXT(signer_heard(), "ask 2 forward 127.0.0.1:*\nask 3 connect b.test:22\n");
	pass_ms(HANDSHAKE_MS);
	EXPECT_TEXT(got(stalled), "<end>");
}

Test(process, a_job_that_ends_on_hold_delivers_nothing, .init = start)
{
	const struct pair open = TUNNEL("a.test:22");

	order(DOORS_HOLD, HOLD);
	sends(open.job, "held");
	order(DOORS_FINISH, "");
	EXPECT_NUMBER(exit_code(), 0);
	EXPECT_TEXT(got(open.server), "<reset>");
}

static void expect_room_for(size_t count)
{
	int last = -1;

	start();
	for (size_t i = 0; i < count; i++)
		last = job_at(LISTENER_HTTP);
	EXPECT_NOTHING(got(last));
	EXPECT_TEXT(got(job_at(LISTENER_HTTP)), "HTTP/1.1 503 *raise limits.connections\n<end>");
	EXPECT_TEXT(got(job_at(LISTENER_SOCKS)), "<end>");
	EXPECT_NOTHING(signer_heard());
	EXPECT_TEXT(signer_heard_later(), "wall.blocked what=connection_limit count=2\n");
	leaves(last);
	EXPECT_NOTHING(got(job_at(LISTENER_HTTP)));
	EXPECT_TEXT(got(job_at(LISTENER_SOCKS)), "<end>");
	order(DOORS_HOLD, HOLD);
	order(DOORS_FINISH, "");
	EXPECT_TEXT(signer_heard(), "wall.blocked what=connection_limit count=1\n");
	stop();
}

Test(process, the_limit_on_connections_is_the_policys_or_what_the_descriptors_allow)
{
	rig.setup.limits.connections = 2;
	expect_room_for(2);
	for (rlim_t most = 200; most >= 199; most--) {
		EXPECT(!setrlimit(RLIMIT_NOFILE, &(struct rlimit){ 100, most }));
		rig.setup.limits.connections = 5;
		expect_room_for((most - 192) / 2);
	}
	rig.setup.limits.connections = 2;
	expect_room_for(2);
	/* With no descriptors to spare there is nothing to reckon with. */
	EXPECT(!setrlimit(RLIMIT_NOFILE, &(struct rlimit){ 192, 192 }));
	expect_room_for(2);
}

Test(process, without_descriptors_it_pauses_and_tries_again, .init = start)
{
	for (int turn = 1; turn <= 2; turn++) {
		rig.accept_fails = EMFILE;
		(void)asks_for("a.test:22");
		pass_ms(300);
		rig.accept_fails = 0;
		pass_ms(99);
		EXPECT_NOTHING(signer_heard_at_once());
		pass_ms(1);
		EXPECT_TEXT(signer_heard_at_once(), "ask %d connect a.test:22\n", turn);
	}
}

Test(process, a_burst_is_taken_whole_and_each_gets_its_own_answer, .init = start)
{
	enum { COUNT = 140 };
	int jobs[COUNT];

	order(DOORS_HOLD, HOLD);
	for (size_t i = 0; i < COUNT; i++)
		jobs[i] = asks_for("a.test:22");
	order(DOORS_HOLD, GO_ON);
	EXPECT_TEXT(signer_heard_at_once(), "ask 1 *ask %d connect a.test:22\n", COUNT);
	for (size_t i = COUNT; i > 0; i--) {
		ANSWER(.conn = i, .answer = ANSWER_DENY, .text = spelt("number %zu", i));
		EXPECT_TEXT(got(jobs[i - 1]), "*number %zu\n<end>", i);
	}
}

Test(process, all_unfinished_heads_together_have_a_limit_that_spares_small_ones, .init = start)
{
	const char *head = spelt("GET http://a.test/ HTTP/1.1\r\nA: %s", repeated("a", 65536 - 32));
	int jobs[256];

	for (size_t i = 0; i < COUNT_OF(jobs); i++) {
		jobs[i] = job_at(LISTENER_HTTP);
		EXPECT_NUMBER(write(jobs[i], head, 65536), 65536);
		pass_ms(0);
	}

	const int small = job_at(LISTENER_HTTP);

	sends(small, spelt("%.4096s", head));
	EXPECT_NOTHING(signer_heard_later());
	sends(small, "a");
	EXPECT_TEXT(got(small), "HTTP/1.1 503 *too many unfinished requests\n<end>");
	EXPECT_TEXT(signer_heard_later(), "wall.blocked what=handshake_limit count=1\n");

	/* One that leaves gives back its share, to the byte. */
	leaves(jobs[0]);

	const int next = job_at(LISTENER_HTTP), tiny = job_at(LISTENER_HTTP);

	sends(next, spelt("%.65535s", head));
	sends(tiny, "G");
	EXPECT_NOTHING(got(next));
	sends(next, "a");
	EXPECT_TEXT(got(next), "HTTP/1.1 503 *");
}

Test(finish, idle_doors_exit_at_once, .init = start)
{
	const struct pair open = TUNNEL("a.test:22");

	sends(open.job, "last");
	leaves(open.job);
	EXPECT_NUMBER(sockets_held(), 2);
	order(DOORS_FINISH, "");
	EXPECT_NUMBER(exit_code(), 0);
	EXPECT_TEXT(got(open.server), "last<end>");
	EXPECT_TEXT(signer_heard(), "open 1\nclose 1 up=4 down=0\n");
}

Test(finish, what_is_undelivered_has_five_seconds_and_nothing_new_is_taken, .init = start)
{
	const struct pair open = TUNNEL("a.test:22");

	order(DOORS_FINISH, "");
	(void)asks_for("late.test:22");
	pass_ms(4999);
	sends(open.job, "in time");
	EXPECT_NUMBER(exit_code(), RUNNING);
	pass_ms(1);
	EXPECT_NUMBER(exit_code(), 0);
	EXPECT_TEXT(got(open.server), "in time<reset>");
	EXPECT_TEXT(signer_heard(), "open 1\nclose 1 up=7 down=0\n");
}

Test(finish, an_attempt_waits_for_its_decision_and_briefly_for_its_socket, .init = start)
{
	leaves(asks_for("undecided.test:22"));
	leaves(asks_for("unreached.test:22"));
	EXPECT_TEXT(signer_heard(), "ask 1 *ask 2 *");
	ANSWER(.answer = ANSWER_ALLOW);
	order(DOORS_FINISH, "");
	pass_ms(249);
	EXPECT_NUMBER(sockets_held(), 2);
	pass_ms(1);
	EXPECT_NUMBER(sockets_held(), 1);
	pass_ms(1000);
	EXPECT_TEXT(signer_heard(), "error 2 the job closed the connection first\n");
	ANSWER(.conn = 1, .answer = ANSWER_DENY, .text = "no");
	EXPECT_NUMBER(exit_code(), 0);
	EXPECT_NOTHING(signer_heard());
}

Test(finish, the_jobs_waiting_connections_are_taken_and_nobody_elses, .init = start)
{
	order(DOORS_HOLD, HOLD);
	(void)asks_for("a.test:22");
	(void)asks_for("b.test:22");
	(void)job_at(LISTENER_FORWARD);
	(void)job_at(LISTENER_PUBLISH);
	sends(job_at(LISTENER_DNS_TCP), "%00");
	channel_put(&rig.supervisor, DOORS_HOLD, bytes_of(GO_ON));
	order(DOORS_FINISH, "");
	EXPECT_NUMBER(sockets_held(), 3);
	EXPECT_TEXT(signer_heard(), "ask 1 connect a.test:22\nask 2 connect b.test:22\n"
				    "ask 3 forward 127.0.0.1:*\n");
}

/* At a published port the job is the server. */
Test(finish, a_visitor_gets_all_that_the_job_sent, .init = start)
{
	struct flow flow = { .to = job_at(LISTENER_PUBLISH) };

	EXPECT_TEXT(signer_heard(), "ask 1 publish *");
	flow.from = ALLOW();
	(void)job_at(LISTENER_PUBLISH);
	EXPECT_TEXT(signer_heard(), "open 1\nask 2 publish *");
	ANSWER(.answer = ANSWER_ALLOW);
	fill(&flow, 32 << 20);
	order(DOORS_FINISH, "");
	pass_ms(250);
	EXPECT_TEXT(signer_heard(), "error 2 *\n");
	ends(flow.from);
	pour(&flow, flow.sent);
	EXPECT_TEXT(got(flow.to), "<end>");
	EXPECT_NUMBER(exit_code(), 0);
}
