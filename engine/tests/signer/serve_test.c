/* A running job's signer: its start, and where it keeps the record. */
#include "tests/signer/served.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

/* This holds for serve_*_test.c too. */
TestSuite(serve, .fini = served_end);

Test(serve, nothing_is_written_or_heard_before_the_start)
{
	const struct digest digest = digest_of(BYTES(SERVED_POLICY));
	char hex[DIGEST_HEX_SIZE];

	served_begin();
	pretend.logged = " confine ";
	served_open();
	served_ask(1, PUBLIC);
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
	served_report_dial(1);
	served_report(1, OUTCOME_OPEN);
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
	cr_expect_eq(served_count_lines("out"), 2);
	cr_expect_neq(faccessat(served.state_fd, "signer", F_OK, 0), 0);
	cr_expect_neq(faccessat(served.folder, RECORD_CHECKPOINTS, F_OK, 0), 0);
	served_end();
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
	cr_expect_eq(served_count_lines("signer/runs.log"), 1);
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
