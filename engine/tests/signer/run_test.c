/* The run as a whole: who may send what, the record's limit, and writes that fail. */
#include "tests/signer/told.h"

#include <errno.h>

TestSuite(run, .fini = end);

Test(run, each_message_has_one_sender)
{
	static const enum sender senders[] = { FROM_SUPERVISOR, FROM_DOORS, FROM_PATH };
	static const enum sender rightful[SIGNER_SEARCH + 2] = {
		[SIGNER_END] = FROM_SUPERVISOR,    [SIGNER_PING] = FROM_SUPERVISOR,
		[SIGNER_SEARCH] = FROM_SUPERVISOR, [SIGNER_CONTROL] = FROM_SUPERVISOR,
		[SIGNER_ASK] = FROM_DOORS,         [SIGNER_OUTCOME] = FROM_DOORS,
		[SIGNER_REFUSAL] = FROM_DOORS,     [SIGNER_LOOKUP] = FROM_DOORS,
		[SIGNER_RESOLVED] = FROM_PATH,     [SIGNER_DIALLED] = FROM_PATH,
		[SIGNER_FINDING] = FROM_PATH,
	};

	begin("");
	for (size_t type = 0; type < COUNT_OF(rightful); type++)
		for (size_t i = 0; i < COUNT_OF(senders) && type != SIGNER_EVENT; i++)
			cr_expect_eq(run_take(&t.run, senders[i],
					      &(struct message){ (uint8_t)type, BYTES("") }),
				     rightful[type] == senders[i] ? ERR_SHORT : ERR_REFUSED,
				     "type %zu from %d", type, senders[i]);
}

Test(run, a_broken_message_stops_the_run_and_names_its_sender)
{
	static const struct {
		enum sender sender;
		uint8_t type;
		const char *body;
		size_t len;
		const char *cause;
	} rows[] = {
		{ FROM_DOORS, SIGNER_END, "\0\0", 2,
		  "the doors sent the signer a message of type 2 that is out of turn" },
		{ FROM_SUPERVISOR, SIGNER_PING, "123456789", 9,
		  "the supervisor sent the signer a message of type 13 that is malformed" },
		{ FROM_SUPERVISOR, SIGNER_SEARCH, "\1\0\0\0\0x", 6, "type 24 that is malformed" },
		{ FROM_SUPERVISOR, SIGNER_SEARCH, "\1\0\0\0\1", 5, "type 24 that is malformed" },
		{ FROM_PATH, SIGNER_EVENT, "", 0,
		  "the path process sent the signer a malformed event" },
		{ FROM_PATH, SIGNER_FINDING, NULL, 70000, "type 23 that is over a limit" },
	};
	static const char zeros[70000];

	for (size_t i = 0; i < COUNT_OF(rows); i++) {
		begin("");
		channel_put(&t.outgoing, rows[i].type,
			    cursor_of(rows[i].body ?: zeros, rows[i].len));
		cr_expect_neq(deliver(rows[i].sender), ERR_NONE);
		cr_expect_eq(t.run.stop_code, EXIT_BROKEN);
		EXPECT_HAS(t.run.stop_why.text, rows[i].cause);
	}
	begin("");
	(void)finish(0, false);
	signer_end_put(&t.outgoing, &(struct signer_end){ 0 });
	cr_expect_eq(deliver(FROM_SUPERVISOR), ERR_REFUSED);
}

Test(run, an_events_type_is_a_short_dotted_word)
{
	static const char *const rows[][2] = {
		{ "", "malformed" },
		{ "a", "not theirs" },
		{ "a.", "malformed" },
		{ "a.b_c", "not theirs" },
		{ "a.B", "malformed" },
		{ "abcdefghijklmnopqrstuvwxyz.abcdefghijklm", "not theirs" },
		{ "abcdefghijklmnopqrstuvwxyz.abcdefghijklmn", "malformed" },
	};

	for (size_t i = 0; i < COUNT_OF(rows); i++) {
		begin("");
		cr_expect_neq(send_event(FROM_DOORS, rows[i][0], ""), ERR_NONE);
		EXPECT_HAS(t.run.stop_why.text, rows[i][1]);
	}
}

Test(run, events_are_shown_counted_and_confirmed_as_their_kind_says)
{
	AUTO_BUF struct buf fields = { 0 };

	begin("");
	OK(send_event(FROM_DOORS, "secret.use", "conn name count "));
	OK(send_event(FROM_DOORS, "secret.reject", "conn name "));
	OK(send_event(FROM_DOORS, "wall.blocked", "what count "));
	OK(send_event(FROM_SUPERVISOR, "wall.blocked", "what count "));
	fields_text(&fields, "what", "udp");
	fields_flag(&fields, "count", true);
	signer_event_put(&t.outgoing,
			 &(struct signer_event){ 0, "wall.blocked", buf_view(&fields) });
	buf_fini(&fields);
	OK(deliver(FROM_DOORS));
	cr_expect_eq(t.run.summary.blocked, 2);
	OK(send_event(FROM_SUPERVISOR, "job.hold", "freeze best_effort "));
	t.run.show = SHOW_ALL;
	OK(send_event(FROM_SUPERVISOR, "dns.reload", ""));
	cr_expect(t.run.path.held);
	OK(send_event(FROM_SUPERVISOR, "job.resume", ""));
	cr_expect_not(t.run.path.held);
	cr_expect_eq(finish(0, true), 0);
	EXPECT_TOLD(
		"secret.use conn:1 name:1 count:1\n"
		"secret.reject conn:1 name:1\n"
		"wall.blocked what:1 count:1\n"
		"wall.blocked what:1 count:1\n"
		"wall.blocked what:udp count:true\n"
		"job.hold freeze:1 best_effort:1\n"
		"dns.reload\n"
		"job.resume\n"
		"run.end connections:0 opened:0 denied:0 failed:0 bytes_up:0 bytes_down:0 code:0\n"
		"> doors: written 7\n"
		"> doors: written 7\n"
		"> doors: written 7\n"
		"> supervisor: show secret.reject\n"
		"> supervisor: written 7\n"
		"> supervisor: show job.hold\n"
		"> supervisor: written 7\n"
		"> supervisor: show dns.reload\n"
		"> supervisor: written 7\n"
		"> supervisor: show job.resume\n"
		"> supervisor: written 7\n"
		"> supervisor: show run.end\n");
}

static void begin_unstarted(const char *settings)
{
	end();
	pretend_begin();
	run_init(&t.run, &t.supervisor, &t.doors, &t.path);
	t.run.judge.policy = policy_of(settings);
	t.run.journal.fd = file_holding(BYTES(""));
	OK(journal_set_run(&t.run.journal, BYTES("job")));
}

static void put_run_start(bool off_is_list)
{
	char *off[] = { (char[]){ "theirs" }, (char[]){ "deny_private" } };
	AUTO_BUF struct buf fields = { 0 };

	fields_text(&fields, "wall", "net");
	if (off_is_list)
		fields_list(&fields, "off", &(struct strings){ off, 2, 0 });
	else
		fields_text(&fields, "off", "text");
	fields_flag(&fields, "enforced", true);
	signer_event_put(&t.outgoing, &(struct signer_event){ 7, "run.start", buf_view(&fields) });
}

Test(run, the_signer_adds_its_own_facts_to_the_start)
{
	char first[64];
	struct cursor nonce;

	for (int is_service = 0; is_service < 2; is_service++) {
		begin_unstarted(OPEN_POLICY "presets = [\"npm\"]\n");
		if (is_service)
			t.run.facts =
				(struct signer_facts){ "key.test", 1000, true, "ours", "above" };
		put_run_start(is_service);
		OK(deliver(FROM_SUPERVISOR));
		cr_assert(line_find(cursor_of_text(record()), "nonce", &nonce));
		cr_expect(nonce.left == 32 && (!is_service || !cursor_is(nonce, first)));
		OK(cursor_to_text(nonce, sizeof first, first));
		replace(&t.record, first, "");
		if (is_service)
			EXPECT_WHOLE(
				buf_text(&t.record),
				"{\"v\":1,\"seq\":1,\"ts\":\"2026-01-02T03:04:05.000000Z\",\"run\":"
				"\"job\",\"type\":\"run.start\",\"wall\":\"net\",\"enforced\":true,"
				"\"off\":[\"theirs\",\"deny_private\",\"default_deny\",\"name_"
				"check\"],\"policy\":\"\",\"policy_sha256\":\"ours\",\"presets\":["
				"\"npm=npm.mirror.test:443\"],\"admin_policy_sha256\":\"above\","
				"\"signer\":\"key.test\",\"isolation\":\"separate-user\",\"uid\":"
				"1000,\"nonce\":\"\"}\n");
		else
			EXPECT_WHOLE(buf_text(&t.record),
				     "{\"v\":1,\"seq\":1,\"ts\":\"2026-01-02T03:04:05.000000Z\","
				     "\"run\":\"job\",\"type\":\"run.start\",\"wall\":\"net\","
				     "\"enforced\":true,\"off\":[\"default_deny\",\"name_check\","
				     "\"deny_private\"],\"policy\":\"\",\"policy_sha256\":\"\","
				     "\"presets\":[\"npm=npm.mirror.test:443\"],\"isolation\":"
				     "\"same-user\",\"uid\":0,\"nonce\":\"\"}\n");
	}
	for (size_t passes = 0; passes == 0 || *pretend.failed; passes++) {
		begin_unstarted(OPEN_POLICY "presets = [\"npm\"]\n");
		put_run_start(true);
		deliver_failing(FROM_SUPERVISOR, "", passes);
		cr_expect_eq(strstr(told(), "written") == NULL, *pretend.failed != '\0', "%s",
			     pretend.failed);
	}
	end();
}

Test(run, nothing_comes_before_the_start_and_a_start_without_room_is_not_confirmed)
{
	begin_unstarted("");
	cr_expect_eq(send_event(FROM_SUPERVISOR, "job.stop", ""), ERR_REFUSED);
	cr_expect_eq(finish(0, false), EXIT_BROKEN);
	run_abandon(&t.run, "gone");
	EXPECT_TOLD("> supervisor: stop 124 the supervisor sent the signer job.stop out of turn\n");
	begin_unstarted("");
	t.run.judge.policy->limits.record_bytes = 100;
	OK(send_event(FROM_SUPERVISOR, "run.start", "wall enforced "));
	EXPECT_TOLD("run.start\n"
		    "> supervisor: stop 125 the record has reached its limit of 100 bytes; raise "
		    "`record` under [limits] in the policy\n");
}

Test(run, room_is_kept_for_all_that_may_still_have_to_be_written)
{
	for (int spare = 0; spare >= -1; spare--) {
		begin("[policy]\ndefault = \"ask\"\n");
		OK(ASK("a.test"));
		OK(ASK("a.test"));
		buf_add_text(&t.run.journal.pending, "pending");
		leave_room(2 * 5120 + 640 + 7 + 30 + spare);
		cr_expect_eq(run_has_room(&t.run, 30), spare == 0);
		cr_expect_eq(t.run.stop_code, spare ? EXIT_LIMIT : 0);

		/* Only the last 1024 bytes are closed to the events that end a run. */
		begin("");
		OK(send_event(FROM_SUPERVISOR, "job.stop", ""));
		leave_room((int64_t)strlen(record() + told_bytes) + 1024 - 4096 - 2 + spare);
		OK(send_event(FROM_SUPERVISOR, "job.stop", ""));
		cr_expect_eq(t.run.unrecorded, spare ? 1 : 0);
	}
	begin("");
	leave_room(0);
	OK(send_event(FROM_DOORS, "secret.use", "conn name "));
	cr_expect_null(strstr(told(), "secret.use"));
	begin("");
	stop();
	OK(send_event(FROM_DOORS, "secret.use", "conn name "));
	OK(send_event(FROM_SUPERVISOR, "job.stop", ""));
	EXPECT_TOLD("job.stop\n"
		    "> supervisor: written 7\n");
}

Test(run, a_line_has_a_limit)
{
	for (size_t over = 0; over <= 1; over++) {
		static const char rest[] =
			"{\"v\":1,\"seq\":2,\"ts\":\"2026-01-02T03:04:05.000000Z\","
			"\"run\":\"job\",\"type\":\"job.stop\",\"a\":\"\"}";
		struct buf *body;

		begin("");
		body = channel_begin(&t.outgoing, SIGNER_EVENT);
		buf_add(body, "\0\0\0\0\0\0\0\0job.stop\0\1a", 20);
		for (size_t left = (16 << 20) - (sizeof rest - 1) + over, n; left > 0; left -= n) {
			n = left < 1 << 20 ? left : 1 << 20;
			buf_add(body, long_text(n), n);
		}
		buf_add_u8(body, 0);
		channel_end(&t.outgoing);
		cr_expect_eq(deliver(FROM_SUPERVISOR), over ? ERR_LIMIT : ERR_NONE);
		cr_expect_eq(t.run.journal.tree.size, 2 - over);
		cr_expect_lt(t.run.journal.pending.capacity, 1 << 20, "its memory is given back");
	}
}

Test(run, the_first_cause_of_a_stop_stands_unless_postern_fails)
{
	begin("");
	run_stop(&t.run, EXIT_LIMIT, "first");
	run_stop(&t.run, EXIT_LIMIT, "second");
	signer_ticket_put(&t.outgoing, SIGNER_PING, 5);
	OK(deliver(FROM_SUPERVISOR));
	run_stop(&t.run, EXIT_BROKEN, "%s", long_text(300));
	run_stop(&t.run, EXIT_LIMIT, "fourth");
	cr_expect_eq(finish(3, false), EXIT_BROKEN);
	EXPECT_TOLD("run.end connections:0 opened:0 denied:0 failed:0 bytes_up:0 bytes_down:0 "
		    "code:124 stopped:x*255...\n"
		    "> supervisor: stop 125 first\n"
		    "> supervisor: written 5\n"
		    "> supervisor: stop 124 x*300\n");
}

Test(run, the_exit_code_is_settled_from_the_job_the_denials_and_the_stop)
{
	static const struct {
		uint8_t job, stop;
		bool denied, deny_exit;
		uint8_t code;
	} rows[] = {
		{ 0, 0, true, true, 120 },   { 0, 0, true, false, 0 },
		{ 0, 0, false, true, 0 },    { 1, 0, true, true, 1 },
		{ 1, 125, true, true, 125 }, { 124, 125, true, true, 124 },
	};

	for (size_t i = 0; i < COUNT_OF(rows); i++) {
		begin("");
		if (rows[i].denied)
			OK(ASK("a.test"));
		if (rows[i].stop)
			stop();
		cr_expect_eq(finish(rows[i].job, rows[i].deny_exit), rows[i].code, "row %zu", i);
	}
}

Test(run, after_a_lost_line_only_the_gap_is_written_and_earlier_answers_stand)
{
	AUTO_BUF struct buf copy = { 0 };

	begin(ALLOW_A);
	t.run.copies[1] = file_holding(cursor_of_text(record()));
	OK(ASK("a.test"));
	put_ask(2, DOOR_HTTP, "b.test");
	deliver_failing(FROM_DOORS, "write", 0);
	OK(ASK("a.test"));
	cr_expect_eq(finish(0, false), EXIT_BROKEN);
	run_abandon(&t.run, "gone");
	EXPECT_TOLD("connection.attempt conn:1 host:a.test port:443 door:connect\n"
		    "dns.query conn:1 host:a.test\n"
		    "record.gap reason:cannot write the record: Input/output error\n"
		    "> doors: resolve 1\n"
		    "> path: resolve 1 a.test:443\n"
		    "> supervisor: stop 124 cannot write the record: Input/output error\n"
		    "> supervisor: show connection.error\n");
	read_whole(t.run.copies[1], &copy);
	cr_expect_str_eq(buf_text(&copy), record());
	buf_fini(&copy);

	begin(ALLOW_A);
	t.run.copies[0] = file_holding(BYTES(""));
	put_ask(1, DOOR_HTTP, "b.test");
	deliver_failing(FROM_DOORS, "write", 1);
	EXPECT_TOLD("connection.attempt conn:1 host:b.test port:443 door:http\n"
		    "policy.deny conn:1 host:b.test port:443 rule:default reason:no allow rule "
		    "matches hint:--allow b.test\n"
		    "> supervisor: stop 124 cannot write the record's copy (--out): Input/output "
		    "error\n");
	cr_expect_eq(t.run.copies[0], -1);

	begin(ALLOW_A);
	(void)journal_begin(&t.run.journal, "job.stop");
	run_end_line(&t.run, false);
	run_abandon(&t.run, "gone");
	run_end(&t.run);
	run_write(&t.run);
	EXPECT_TOLD("job.stop\n"
		    "record.gap reason:gone\n");
	end();
}

Test(run, a_torn_line_is_taken_back_or_nothing_follows_it)
{
	for (int is_stuck = 0; is_stuck < 2; is_stuck++) {
		begin("");

		AUTO_FD int file = dup(t.run.journal.fd);

		OK(fd_write_all(file, BYTES("torn")));
		if (is_stuck) {
			AUTO_FD int full = open("/dev/full", O_WRONLY | O_CLOEXEC);

			cr_assert_geq(dup2(full, t.run.journal.fd), 0);
		}
		(void)journal_begin(&t.run.journal, "job.stop");
		(void)journal_end(&t.run.journal);
		pretend_fail(is_stuck ? NULL : "write", 0);
		cr_expect_eq(journal_write(&t.run.journal), ERR_SYS);
		cr_expect_eq(errno, is_stuck ? ENOSPC : EIO);
		cr_expect_eq(t.run.journal.fd < 0, is_stuck);
		cr_expect_eq(lseek(file, 0, SEEK_END), (off_t)told_bytes + 4 * is_stuck);
	}
}

Test(run, each_line_has_its_number_and_time)
{
	static const struct timespec times[] = {
		{ 0, 0 }, { 0, 123456999 }, { 1798761599, 999999999 }, { 1798761600, 1000 }
	};
	struct journal journal = { .fd = -1, .run = "job" };

	pretend_begin();
	for (size_t i = 0; i < COUNT_OF(times); i++) {
		pretend.date = times[i];
		(void)journal_begin(&journal, "job.stop");

		const struct cursor line = journal_end(&journal);

		cr_expect(line.at[0] == '{' && line.at[line.left - 1] == '}');
	}
	EXPECT_WHOLE(buf_text(&journal.pending),
		     "{\"v\":1,\"seq\":1,\"ts\":\"1970-01-01T00:00:00.000000Z\",\"run\":\"job\","
		     "\"type\":\"job.stop\"}\n"
		     "{\"v\":1,\"seq\":2,\"ts\":\"1970-01-01T00:00:00.123456Z\",\"run\":\"job\","
		     "\"type\":\"job.stop\"}\n"
		     "{\"v\":1,\"seq\":3,\"ts\":\"2026-12-31T23:59:59.999999Z\",\"run\":\"job\","
		     "\"type\":\"job.stop\"}\n"
		     "{\"v\":1,\"seq\":4,\"ts\":\"2027-01-01T00:00:00.000001Z\",\"run\":\"job\","
		     "\"type\":\"job.stop\"}\n");
	journal_fini(&journal);
	pretend_end();
}

Test(run, its_name_needs_no_escape)
{
	static const char *const bad[] = { "", "a b", "a\"", "a\\", "a/", "\x7f", "é" };
	struct journal journal;

	OK(journal_set_run(&journal, BYTES("!~")));
	OK(journal_set_run(&journal, BYTES("a")));
	OK(journal_set_run(&journal, cursor_of_text(long_text(64))));
	cr_expect_neq(journal_set_run(&journal, cursor_of_text(long_text(65))), ERR_NONE);
	for (size_t i = 0; i < COUNT_OF(bad); i++)
		cr_expect_eq(journal_set_run(&journal, cursor_of_text(bad[i])), ERR_SYNTAX);
}
