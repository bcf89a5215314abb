/* When a running job's signer wakes, syncs and signs. */
#include "tests/signer/served.h"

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
	cr_expect_eq(served_count_lines("job/" RECORD_CHECKPOINTS), 4 * 5);
	cr_expect_eq(served_count_lines("signer/runs.log"), 1);
	served_end();
}

Test(serve, without_a_thread_it_signs_by_itself)
{
	served_begin();
	served_start();
	pretend_fail("pthread_create", 0);
	served_run(2000);
	cr_expect_eq(served_count_lines("job/" RECORD_CHECKPOINTS), 5);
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
	served_ask(1, "a.test");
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
