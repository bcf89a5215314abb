/* A running job's signer: its files, its waits, and peers that hang up, stall or misbehave. */
#include "record/orders.h"
#include "tests/signer/served.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#define PUBLIC "44.128.0.80"

TestSuite(serve, .fini = served_end);

static void ask_for(uint64_t conn, const char *destination)
{
	struct signer_ask ask = { .conn = conn };
	struct why why;

	OK(destination_parse(cursor_of_text(destination), 443, &why, &ask.destination));
	signer_ask_put(&served.doors, &ask);
}

static void report_dial(uint64_t conn)
{
	order_dialled_put(&served.path, &(struct order_dialled){ conn, "", { .text = PUBLIC } });
}

static void report(uint64_t conn, enum outcome outcome)
{
	signer_outcome_put(&served.doors, &(struct signer_outcome){ conn, outcome, "gone", 1, 2 });
}

static void start_dialling(void)
{
	served_begin();
	served_start();
	ask_for(1, PUBLIC);
	(void)served_told(0);
}

static size_t count_lines(const char *path)
{
	size_t lines = 0;

	for (const char *at = served_file(path); *at; at++)
		lines += *at == '\n';
	return lines;
}

Test(serve, nothing_is_written_or_heard_before_the_start)
{
	const struct digest digest = digest_of(BYTES(SERVED_POLICY));
	char hex[DIGEST_HEX_SIZE];

	served_begin();
	pretend.logged = " confine ";
	served_open();
	ask_for(1, PUBLIC);
	EXPECT_AFTER(5000, "");
	cr_expect_eq(pretend_wait_ms(), -1);
	cr_expect_neq(faccessat(served.folder, RECORD_POLICY, F_OK, 0), 0);
	served_event("run.start");
	EXPECT_AFTER(0, "confine for good\n"
			"run.start\n"
			"connection.attempt conn:1 host:44.128.0.80 port:443 door:connect\n"
			"policy.allow conn:1 host:44.128.0.80 port:443 rule:44.128.0.80 reason:it "
			"matches an allow rule path:direct\n"
			"> doors: allow 1 tls enforced\n"
			"> path: dial 1 44.128.0.80:443 44.128.0.80\n"
			"> supervisor: written 7\n");
	cr_expect_str_eq(served_file("job/" RECORD_POLICY), SERVED_POLICY);
	digest_format(&digest, hex);
	EXPECT_HAS(served_file("job/" RECORD_EVENTS), hex);
	EXPECT_HAS(buf_text(&served.file), "\"signer\":\"postern/");
	EXPECT_HAS(buf_text(&served.file), "\"isolation\":\"same-user\",\"uid\":1000,");

	int events = openat(served.folder, RECORD_EVENTS, O_RDONLY | O_CLOEXEC);

	cr_expect_neq(flock(events, LOCK_SH | LOCK_NB), 0, "its writer is at work");
	fd_drop(&events);

	/* The doors can hear of a socket before the signer has read the path's report. */
	report_dial(1);
	report(1, OUTCOME_OPEN);
	served_finish();
	EXPECT_AFTER(
		0,
		"connection.open conn:1 host:44.128.0.80 port:443 address:44.128.0.80 path:direct\n"
		"connection.close conn:1 host:44.128.0.80 port:443 bytes_up:0 bytes_down:0 "
		"bytes_unknown:true\n"
		"run.end connections:1 opened:1 denied:0 failed:0 bytes_up:0 bytes_down:0 code:0\n"
		"> path: hung up\n"
		"> supervisor: ended with 0 after 1\n"
		"> supervisor: hung up\n");
	served_end();
}

Test(serve, a_run_that_ends_before_its_start_leaves_no_record)
{
	served_begin();
	served_open();
	signer_end_put(&served.supervisor, &(struct signer_end){ .code = 122 });
	pretend.logged = " write ";
	EXPECT_HAS(served_told(0), "> supervisor: ended with 122");
	cr_expect_null(strstr(buf_text(&served.told), "runs.log"));
	served_end();
}

Test(serve, an_unsaved_run_needs_no_key_and_is_copied_out)
{
	served_begin();

	int out = files_create(served.state_fd, "out");

	served_open_with((struct signer_open){ .show = SHOW_ALL, .has_out = true }, 4,
			 served.folder, out);
	fd_drop(&out);
	served_event("run.start");
	EXPECT_AFTER(0, "run.start\n"
			"> supervisor: show run.start\n"
			"> supervisor: written 7\n");
	cr_expect_eq(pretend_wait_ms(), -1);
	served_finish();
	EXPECT_AFTER(
		5000,
		"run.end connections:0 opened:0 denied:0 failed:0 bytes_up:0 bytes_down:0 code:0\n"
		"> path: hung up\n"
		"> supervisor: show run.end\n"
		"> supervisor: ended with 0 after 0\n"
		"> supervisor: hung up\n");
	cr_expect_eq(count_lines("out"), 2);
	cr_expect_neq(faccessat(served.state_fd, "signer", F_OK, 0), 0);
	cr_expect_neq(faccessat(served.folder, RECORD_CHECKPOINTS, F_OK, 0), 0);
	served_end();
}

Test(serve, new_lines_are_synced_and_then_signed_once_a_second)
{
	served_begin();
	served_start();
	pretend.logged = " sync write ";
	EXPECT_AFTER(999, "");
	signer_ticket_put(&served.supervisor, SIGNER_PING, 1);
	EXPECT_AFTER(0, "> supervisor: written 1\n");
	cr_expect_eq(pretend_wait_ms(), 1);
	EXPECT_AFTER(1, "sync events.jsonl\n"
			"write checkpoints\n"
			"sync checkpoints\n");
	EXPECT_AFTER(5000, "");
	cr_expect_eq(pretend_wait_ms(), -1);

	/* A slow disk holds up no answer, and gets one task at a time. */
	pretend.threads_are_slow = true;
	served_event("dns.reload");
	served_run(0);
	served_event("dns.reload");
	EXPECT_AFTER(2500, "write events.jsonl\n"
			   "write events.jsonl\n"
			   "dns.reload\n"
			   "dns.reload\n"
			   "> supervisor: written 7\n"
			   "> supervisor: written 7\n");
	pretend.threads_are_slow = false;
	EXPECT_AFTER(499, "");
	EXPECT_AFTER(501, "sync events.jsonl\n"
			  "write checkpoints\n"
			  "sync checkpoints\n"
			  "sync events.jsonl\n"
			  "write checkpoints\n"
			  "sync checkpoints\n");
	served_finish();
	EXPECT_AFTER(
		0,
		"write events.jsonl\n"
		"write checkpoints\n"
		"write runs.log\n"
		"sync events.jsonl\n"
		"sync checkpoints\n"
		"sync runs.log\n"
		"sync job\n"
		"run.end connections:0 opened:0 denied:0 failed:0 bytes_up:0 bytes_down:0 code:0\n"
		"> path: hung up\n"
		"> supervisor: ended with 0 after 0\n"
		"> supervisor: hung up\n");
	cr_expect_eq(count_lines("job/" RECORD_CHECKPOINTS), 4 * 5);
	cr_expect_eq(count_lines("signer/runs.log"), 1);
	served_end();
}

Test(serve, without_a_thread_it_signs_by_itself)
{
	served_begin();
	served_start();
	pretend_fail("pthread_create", 0);
	served_run(2000);
	cr_expect_eq(count_lines("job/" RECORD_CHECKPOINTS), 5);
	served_end();
}

Test(serve, a_checkpoint_that_fails_stops_the_run)
{
	static const char *const rows[][2] = {
		{ "sync events", "stop 124 cannot sync the record: Input/output error\n" },
		{ "write checkpoints", "stop 124 cannot write the record's checkpoint: Input" },
		{ "sync checkpoints", "stop 124 cannot sync the record's checkpoint: Input" },
		{ "malloc", "stop 124 out of memory\n" },
	};

	for (size_t i = 0; i < 2 * COUNT_OF(rows); i++) {
		served_begin();
		served_start();
		pretend_fail(rows[i / 2][0], 0);
		served_run(1000);
		if (i % 2) {
			served_event("job.stop");
			EXPECT_HAS(served_told(1000), rows[i / 2][1]);
			cr_expect_eq(pretend_wait_ms(), -1, "it signs no more");
		}
		served_finish();
		pretend.logged = " sync ";
		EXPECT_HAS(served_told(0), "ended with 124");
		EXPECT_HAS(buf_text(&served.told), "code:124");
		cr_expect_null(strstr(buf_text(&served.told), "sync runs.log"));
		cr_expect_str_empty(served_file("signer/runs.log"));
	}
	served_begin();
	served_start();
	pretend_fail("write runs.log", 0);
	served_finish();
	EXPECT_AFTER(
		0,
		"run.end connections:0 opened:0 denied:0 failed:0 bytes_up:0 bytes_down:0 code:0\n"
		"> path: hung up\n"
		"> supervisor: stop 124 cannot add the run to the log in STATE/signer: "
		"Input/output error\n"
		"> supervisor: ended with 124 after 0\n"
		"> supervisor: hung up\n");
	served_end();
}

Test(serve, it_wakes_for_whichever_is_due_first)
{
	served_begin();
	served_start();
	ask_for(1, "a.test");
	(void)served_told(0);
	cr_expect_eq(pretend_wait_ms(), 1000);
	served_run(119500);
	cr_expect_eq(pretend_wait_ms(), 500);
	served_event("dns.reload");
	(void)served_told(0);
	cr_expect_eq(pretend_wait_ms(), 500);
	EXPECT_AFTER(500, "approval.expire id:job:1 host:a.test port:443 reason:no answer came "
			  "within two minutes\n"
			  "policy.deny conn:1 host:a.test port:443 rule:approval reason:no answer "
			  "came within two minutes hint:--allow a.test\n"
			  "> doors: deny 1 no answer came within two minutes (rule: approval); to "
			  "allow it: --allow a.test\n"
			  "> supervisor: show policy.deny\n");
}

Test(serve, a_first_message_that_it_cannot_use_is_refused)
{
	static const struct {
		struct signer_open open;
		size_t fd_count;
		const char *cause;
	} rows[] = {
		{ { .run = "a/b" }, 3, "first message" },
		{ { .record_id = SERVED_ID "0" }, 3, "first message" },
		{ { .show = SHOW_ALL + 1 }, 3, "first message" },
		{ { .has_out = false }, 2, "first message" },
		{ { .has_out = false }, 4, "first message" },
		{ { .has_out = true }, 3, "first message" },
		{ { .policy = { (const uint8_t *)"x", 1 } }, 3, "cannot load the policy: " },
		{ { .save = true, .state_folder = "relative" }, 3, "cannot use relative as" },
		{ { .save = true, .state_folder = "/dev/null" },
		  3,
		  "cannot open /dev/null/signer" },
	};

	for (size_t i = 0; i < COUNT_OF(rows); i++) {
		served_begin();
		served_open_with(rows[i].open, rows[i].fd_count, served.folder, served.folder);
		served_event("run.start");
		EXPECT_HAS(served_told(0), rows[i].cause);
		EXPECT_HAS(buf_text(&served.told), "> supervisor: stop 124 ");
		cr_expect_null(strstr(buf_text(&served.told), "ended"));
		cr_expect_eq(pretend_wait_ms(), 10000);
	}
	signer_end_put(&served.supervisor, &(struct signer_end){ 0 });
	EXPECT_AFTER(10000, "> doors: hung up\n"
			    "> path: hung up\n"
			    "> supervisor: ended with 124 after 0\n"
			    "> supervisor: hung up\n");
	served_open_with((struct signer_open){ 0 }, 3, STDIN_FILENO, -1);
	EXPECT_HAS(served_told(0), "first message");
	served_call();
	signer_ticket_put(&served.supervisor, SIGNER_PING, 1);
	EXPECT_AFTER(0, "> supervisor: hung up\n");
	served_call();
	served_run(0);
	cr_expect_gt(pretend_wait_ms(), 600000, "its own supervisor may take its time");
	served_end();
}

Test(serve, a_state_folder_whose_path_would_be_cut_is_not_used)
{
	char folder[PATH_MAX] = { 0 };
	struct why why;

	served_begin();
	for (size_t over = 0; over <= 1; over++) {
		memset(folder, 'x', PATH_MAX - sizeof "/signer" + over);
		*folder = '/';
		cr_expect_eq(store_open(&served.store, folder, &why), over ? ERR_SYNTAX : ERR_SYS);
	}
}

Test(serve, the_start_is_not_confirmed_over_an_old_record_or_unconfined)
{
	served_begin();
	served_write("job/" RECORD_EVENTS, "");
	served_open();
	served_event("run.start");
	EXPECT_AFTER(0, "> supervisor: stop 124 cannot write the record: File exists\n");
	served_begin();
	pretend_fail("confine", 0);
	served_open();
	served_event("run.start");
	EXPECT_AFTER(0, "run.start\n"
			"> supervisor: stop 122 it cannot be confined: Input/output error\n");
	served_end();
}

/* A short run with --out and one connection. Gives all that the signer told. */
static const char *play(const char *call, size_t passes)
{
	AUTO_FD int out = files_create(served.state_fd, "out");
	AUTO_FD int place = served_open_place();

	served_open_with(
		(struct signer_open){ .save = true, .has_out = true, .record_id = SERVED_ID }, 4,
		place, out);
	fd_drop(&out);
	fd_drop(&place);
	pretend_fail(call, passes);
	served_event("run.start");
	ask_for(1, PUBLIC);
	served_run(0);
	report_dial(1);
	report(1, OUTCOME_OPEN);
	served_run(1000);
	served_finish();
	return served_told(20000);
}

Test(serve, whichever_call_fails_the_run_does_not_pass_for_whole)
{
	/*
	 * A lock ends with its file, a lost answer is a stall to the supervisor, and the last syncs
	 * come after the end.
	 */
	static const char excused[] =
		"pthread_create, flock runs.log, lseek runs.log, sendmsg, "
		"sync events.jsonl, sync checkpoints, sync runs.log, sync job";
	/* After these, it says what it could not do but not why. */
	static const char unexplained[] = "getsockopt, poll, recvmsg, sendmsg, open ., getifaddrs";

	for (size_t passes = 0; passes == 0 || *pretend.failed; passes++) {
		served_begin();

		const char *told = play("", passes);

		if (!*pretend.failed)
			EXPECT_HAS(told, "ended with 0");
		else if (strstr(told, "ended with 0"))
			cr_expect(strstr(excused, pretend.failed), "%s", pretend.failed);
		else
			cr_expect(pretend_cause_is_in(told) || strstr(unexplained, pretend.failed),
				  "%s: %s", pretend.failed, told);
	}
	served_end();
}

Test(serve, any_of_its_descriptors_may_be_number_0)
{
	for (int is_service = 0; is_service < 2; is_service++) {
		for (size_t passes = 0; passes == 0 || *pretend.failed; passes++) {
			(is_service ? served_begin_as_service : served_begin)();

			const char *told = play(PRETEND_ZERO, passes);

			cr_expect(strstr(told, "opened:1") && strstr(told, "ended with 0"), "%s",
				  pretend.failed);
			cr_expect(count_lines("job/" RECORD_EVENTS) == 6 &&
					  count_lines("out") == 6 &&
					  count_lines("signer/runs.log") == 1,
				  "%s", pretend.failed);
		}
	}
	served_end();
}

Test(serve, its_end_frees_standard_error_and_wipes_the_key_and_a_signal_is_no_end)
{
	AUTO_FD int errors = file_holding(BYTES("standard error"));
	struct stat ours, kept;

	cr_assert_geq(dup2(errors, STDERR_FILENO), 0);
	served_begin();
	served_start();
	pretend.error = EINTR;
	pretend_fail("poll", 0);
	served_finish();
	EXPECT_HAS(served_told(0), "ended with 0");
	cr_expect(!fstat(errors, &ours) && !fstat(STDERR_FILENO, &kept) &&
		  ours.st_ino != kept.st_ino);
	cr_expect(memcmp(served.store.key.seed, (uint8_t[32]){ 0 }, 32) == 0);
	served_end();
}

Test(serve, a_path_that_is_behind_gets_every_order)
{
	enum { ASKS = 1000 };
	size_t orders = 0;

	served_begin();
	served_start();
	for (uint64_t conn = 1; conn <= ASKS; conn++) {
		ask_for(conn, PUBLIC);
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
	report_dial(1);
	report(1, OUTCOME_OPEN);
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
	report_dial(1);
	report(1, OUTCOME_OPEN);
	signer_end_put(&served.supervisor, &(struct signer_end){ 0 });
	(void)served_told(4999);
	report(1, OUTCOME_CLOSE);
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
	ask_for(2, PUBLIC);
	(void)served_told(0);
	channel_fini(&served.doors);
	EXPECT_AFTER(0, "> path: hung up\n");
	cr_expect_eq(pretend_wait_ms(), 1000);
	report_dial(1);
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
	report(1, OUTCOME_CLOSE);
	ask_for(2, PUBLIC);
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
	ask_for(2, PUBLIC);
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
	ask_for(2, PUBLIC);
	served_run(0);
	ask_for(3, PUBLIC);
	served_finish();
	EXPECT_HAS(served_told(0), "ended with 0 after 3");
	served_end();
}

Test(serve, orders_wait_during_a_hold_and_a_cancellation_must_be_answered)
{
	start_dialling();
	served_event("job.hold");
	served_run(0);
	report(1, OUTCOME_ERROR);
	EXPECT_AFTER(20000, "job.hold freeze:signal best_effort:true\n"
			    "> supervisor: show job.hold\n"
			    "> supervisor: written 7\n");
	served_event("job.resume");
	EXPECT_AFTER(9999, "job.resume\n"
			   "> path: cancel 1 44.128.0.80:443\n"
			   "> supervisor: show job.resume\n"
			   "> supervisor: written 7\n");
	EXPECT_AFTER(1, "> supervisor: stop 124 the path process stalled\n");
	report_dial(1);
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
		ask_for(conn, name);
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

Test(serve, a_service_keeps_the_record_and_the_run_gets_a_copy)
{
	served_begin_as_service();
	pretend.logged = " confine ";
	memcpy(served.store.admin_sha256, "above", sizeof "above");

	int copy = files_create(served.folder, RECORD_EVENTS);

	served_open_with((struct signer_open){ .record_id = SERVED_ID }, 3, copy, -1);
	fd_drop(&copy);
	served_event("run.start");
	served_run(0);
	served_finish();
	EXPECT_AFTER(
		0,
		"confine signer\n"
		"confine for good\n"
		"run.start\n"
		"run.end connections:0 opened:0 denied:0 failed:0 bytes_up:0 bytes_down:0 code:0\n"
		"> path: hung up\n"
		"> supervisor: written 7\n"
		"> supervisor: ended with 0 after 0\n"
		"> supervisor: hung up\n");
	EXPECT_HAS(served_file("signer/records/1001/" SERVED_ID "/" RECORD_EVENTS),
		   "\"admin_policy_sha256\":\"above\"");
	EXPECT_HAS(buf_text(&served.file), "\"isolation\":\"separate-user\",\"uid\":1001,");
	cr_expect_eq(count_lines("signer/runs.log"), 1);
	pretend.logged = NULL;
	served_open();
	served_event("run.start");
	EXPECT_HAS(served_told(0), "stop 124 cannot write the record: File exists");
	served_open_with((struct signer_open){ .record_id = "../1000" }, 3, served.folder, -1);
	served_event("run.start");
	EXPECT_HAS(served_told(0), "stop 124 cannot write the record: Invalid argument");
	served_open_with((struct signer_open){ .record_id = SERVED_ID }, 2, -1, -1);
	EXPECT_HAS(served_told(0), "first message");

	struct policy *admin = policy_of("");

	served.store.admin = admin;
	served_open_with((struct signer_open){ .policy = BYTES(SERVED_POLICY
							       "[network]\nforward = [22]\n") },
			 3, served.folder, -1);
	signer_end_put(&served.supervisor, &(struct signer_end){ 0 });
	EXPECT_AFTER(
		0, "> supervisor: stop 121 the administrator's policy does not allow --forward 22\n"
		   "> supervisor: ended with 121 after 0\n");
	served_hang_up();
	policy_free(admin);
	served_end();
}
