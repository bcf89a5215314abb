/* A running job's signer, with peers that hang up, stall or misbehave. */
#include "tests/signer/served.h"

static void start_dialling(void)
{
	served_begin();
	served_start();
	served_ask(1, PUBLIC);
	(void)served_told(0);
}

Test(serve, a_path_that_is_behind_gets_every_order)
{
	enum { ASKS = 1000 };
	size_t orders = 0;

	served_begin();
	served_start();
	for (uint64_t conn = 1; conn <= ASKS; conn++) {
		served_ask(conn, PUBLIC);
		served_run(0);
	}
	for (struct message message; channel_fill(&served.path) == ERR_NONE; served_run(0))
		while (channel_next(&served.path, &message) == ERR_NONE)
			orders++;
	cr_expect_eq(orders, ASKS);
}

Test(serve, without_its_supervisor_it_closes_the_doors_and_marks_a_gap)
{
	start_dialling();
	served_report_dial(1);
	served_report(1, OUTCOME_OPEN);
	(void)served_told(0);
	channel_fini(&served.supervisor);
	EXPECT_AFTER(0, "> doors: hung up\n");
	cr_expect_eq(pretend_wait_ms(), 100);
	EXPECT_AFTER(999, "");
	EXPECT_AFTER(1, "connection.close conn:1 host:44.128.0.80 port:443 bytes_up:0 bytes_down:0 "
			"bytes_unknown:true\n"
			"record.gap reason:the supervisor went away before the run's end\n"
			"> path: hung up\n");
	served_begin();
	served_start();
	signer_ticket_put(&served.supervisor, SIGNER_ASK, 1);
	served_run(0);
	served_event("job.stop");
	EXPECT_AFTER(1000, "record.gap reason:the supervisor sent the signer a message of type 4 "
			   "that is out of turn\n"
			   "> doors: hung up\n"
			   "> path: hung up\n"
			   "> supervisor: stop 124 the supervisor sent the signer a message of "
			   "type 4 that is out of turn\n"
			   "> supervisor: hung up\n");
	served_begin();
	served_start();
	pretend_fail("poll", 0);
	EXPECT_HAS(served_told(1000), "record.gap reason:the supervisor went away");
	served_end();
}

Test(serve, the_doors_get_five_seconds_for_their_last_counts)
{
	start_dialling();
	served_report_dial(1);
	served_report(1, OUTCOME_OPEN);
	signer_end_put(&served.supervisor, &(struct signer_end){ 0 });
	(void)served_told(4999);
	served_report(1, OUTCOME_CLOSE);
	EXPECT_AFTER(0, "connection.close conn:1 host:44.128.0.80 port:443 bytes_up:1 bytes_down:2 "
			"name_check:gone\n");
	signer_ticket_put(&served.supervisor, SIGNER_PING, 1);
	pretend.now_ms++;
	EXPECT_AFTER(
		0,
		"run.end connections:1 opened:1 denied:0 failed:0 bytes_up:1 bytes_down:2 code:0\n"
		"> doors: hung up\n"
		"> path: hung up\n"
		"> supervisor: written 1\n"
		"> supervisor: ended with 0 after 1\n"
		"> supervisor: hung up\n");
	served_end();
}

Test(serve, doors_that_hang_up_cannot_hide_a_socket_that_is_on_its_way)
{
	start_dialling();
	served_ask(2, PUBLIC);
	(void)served_told(0);
	channel_fini(&served.doors);
	EXPECT_AFTER(0, "> path: hung up\n");
	cr_expect_eq(pretend_wait_ms(), 1000);
	served_report_dial(1);
	EXPECT_AFTER(999, "");
	EXPECT_AFTER(1,
		     "connection.error conn:1 host:44.128.0.80 port:443 address:44.128.0.80 "
		     "error:the run ended first\n"
		     "connection.error conn:2 host:44.128.0.80 port:443 error:the run ended first\n"
		     "> supervisor: show connection.error\n"
		     "> supervisor: show connection.error\n");
	start_dialling();
	channel_fini(&served.doors);
	served_run(0);
	channel_fini(&served.path);
	EXPECT_HAS(served_told(0), "error:the run ended first");
	served_end();
}

Test(serve, a_peer_that_breaks_the_protocol_is_heard_no_more)
{
	static const uint8_t too_long[] = { 0, 0, 0x20, 1, SIGNER_ASK };

	start_dialling();
	served_report(1, OUTCOME_CLOSE);
	served_ask(2, PUBLIC);
	EXPECT_AFTER(1000,
		     "connection.error conn:1 host:44.128.0.80 port:443 error:the run ended first\n"
		     "> doors: hung up\n"
		     "> path: hung up\n"
		     "> supervisor: show connection.error\n"
		     "> supervisor: stop 124 the doors sent the signer a message of type 6 that is "
		     "out of turn\n");
	start_dialling();
	buf_add(&served.doors.out, too_long, sizeof too_long);
	EXPECT_HAS(served_told(1000), "stop 124 the signer cannot read what the doors sent\n");
	start_dialling();
	buf_add(&served.path.out, too_long, sizeof too_long);
	served_ask(2, PUBLIC);
	EXPECT_AFTER(0,
		     "> doors: deny 2 the run is being stopped\n"
		     "> path: hung up\n"
		     "> supervisor: stop 124 the signer cannot read what the path process sent\n");
	served_end();
}

Test(serve, that_the_path_has_died_is_for_the_supervisor_to_notice)
{
	start_dialling();
	channel_fini(&served.path);
	served_ask(2, PUBLIC);
	served_run(0);
	served_ask(3, PUBLIC);
	served_finish();
	EXPECT_HAS(served_told(0), "ended with 0 after 3");
	served_end();
}

Test(serve, orders_wait_during_a_hold_and_a_cancellation_must_be_answered)
{
	start_dialling();
	served_event("job.hold");
	served_run(0);
	served_report(1, OUTCOME_ERROR);
	EXPECT_AFTER(20000, "job.hold freeze:signal best_effort:true\n"
			    "> supervisor: show job.hold\n"
			    "> supervisor: written 7\n");
	served_event("job.resume");
	EXPECT_AFTER(9999, "job.resume\n"
			   "> path: cancel 1 44.128.0.80:443\n"
			   "> supervisor: show job.resume\n"
			   "> supervisor: written 7\n");
	EXPECT_AFTER(1, "> supervisor: stop 124 the path process stalled\n");
	served_report_dial(1);
	EXPECT_AFTER(
		0,
		"connection.error conn:1 host:44.128.0.80 port:443 address:44.128.0.80 error:gone\n"
		"> supervisor: show connection.error\n");
	served_end();
}

Test(serve, doors_that_do_not_read_are_not_heard_and_lose_no_answer)
{
	enum { ASKS = 7000 };
	size_t answers = 0;
	char name[HOST_TEXT_SIZE] = { 0 };

	memset(name, 'n', 250);
	name[60] = name[120] = name[180] = name[240] = '.';
	served_begin();
	served_open_with((struct signer_open){ .policy = BYTES("version = 1\n") }, 3, served.folder,
			 -1);
	served_event("run.start");
	for (uint64_t conn = 1; conn <= ASKS; conn++)
		served_ask(conn, name);
	served_run(0);
	cr_expect_gt(served.doors.out.len, 0);
	for (struct message message; channel_fill(&served.doors) == ERR_NONE; served_run(0))
		while (channel_next(&served.doors, &message) == ERR_NONE)
			answers++;
	cr_expect_eq(answers, ASKS);

	/* Nor does a supervisor that does not read hold the signer for ever. */
	served_finish();
	served_run(0);
	cr_expect_eq(pretend_wait_ms(), 10000);
	cr_expect_not(pretend_run(10000));
}
