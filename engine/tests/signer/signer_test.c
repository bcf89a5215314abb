#include "tests/signer/peers.h"

TestSuite(signer, .fini = tear_down);

Test(signer, each_step_is_written_by_the_time_of_its_answer)
{
	start(ALLOW_A);
	cr_expect_eq(ask("a.test", NULL).answer, ANSWER_RESOLVE);
	EXPECT_HAS(record(), "\"conn\":1,\"host\":\"a.test\",\"port\":443,\"door\":\"connect\"}\n");
	EXPECT_HAS(record(), "\"type\":\"dns.query\",\"conn\":1,\"host\":\"a.test\"}\n");
	OK(resolve(1, PUBLIC));

	const struct signer_answer allowed = answer();

	cr_expect(allowed.answer == ANSWER_ALLOW && allowed.check == NAME_CHECK_TLS);
	EXPECT_HAS(record(), "\"addresses\":[\"" PUBLIC "\"]}\n");
	EXPECT_HAS(record(), "\"type\":\"policy.allow\",\"conn\":1");
	OK(dialled(1, ""));
	OK(report(1, OUTCOME_OPEN));
	OK(report(1, OUTCOME_CLOSE));
	cr_expect_eq(finish(0, true), 0);
	EXPECT_HAS(record(), "\"address\":\"" PUBLIC "\",\"path\":\"direct\"}\n");
	EXPECT_HAS(record(), "\"bytes_up\":3,\"bytes_down\":40,\"name_check\":\"detail\"}\n");
	EXPECT_HAS(record(), "{\"v\":1,\"seq\":8,");
	EXPECT_HAS(record(), "\"connections\":1,\"opened\":1,\"denied\":0,\"failed\":0,"
			     "\"bytes_up\":3,\"bytes_down\":40,\"code\":0}\n");
}

Test(signer, a_refused_name_is_not_sent_to_be_resolved)
{
	start(ALLOW_A);

	const struct signer_answer denied = ask("b.test", NULL);

	cr_expect_eq(denied.answer, ANSWER_DENY);
	EXPECT_HAS(denied.text, "to allow it: --allow b.test");
	cr_expect_null(strstr(record(), "dns."));
	cr_expect_eq(t.path.out.len, 0);
	cr_expect_eq(finish(0, true), EXIT_DENIED);
}

Test(signer, remembered_addresses_are_judged_like_fresh_ones)
{
	start("[policy]\nallow = [\"*.test\"]\n");
	for (uint64_t conn = 1; conn <= 3; conn++) {
		(void)ask(conn == 1 ? "a.test" : conn == 2 ? "b.test" : "c.test", NULL);
		OK(resolve_for(conn, conn == 2 ? "10.0.0.1" : PUBLIC, conn == 3 ? 0 : 60));
		(void)answer();
	}
	cr_expect_eq(ask("a.test", NULL).answer, ANSWER_ALLOW);
	cr_expect_eq(last_order().addresses.items[0].bytes[0], 44);
	cr_expect_eq(ask("b.test", NULL).answer, ANSWER_DENY);
	cr_expect_eq(ask("c.test", NULL).answer, ANSWER_RESOLVE);
	cr_expect_eq(finish(0, false), 0);
}

Test(signer, only_listed_ports_are_forwarded_and_published)
{
	start("[network]\nforward = [5432]\n");
	for (uint64_t conn = 1; conn <= 3; conn++) {
		put_ask(conn, conn == 3 ? DOOR_PUBLISH : DOOR_FORWARD,
			conn == 2 ? "127.0.0.1:5433" : "127.0.0.1:5432");
		OK(deliver(FROM_DOORS));
		cr_expect_eq(answer().answer, conn == 1 ? ANSWER_ALLOW : ANSWER_DENY);
	}
}

Test(signer, every_attempt_ends_and_the_summary_adds_up)
{
	start(ALLOW_A);
	for (int i = 0; i < 6; i++)
		(void)ask("a.test", i < 2 ? NULL : PUBLIC);
	OK(resolve(1, NULL));
	OK(report(3, OUTCOME_OPEN));
	OK(report(4, OUTCOME_ERROR));
	OK(refuse(5));
	OK(refuse(7));
	cr_expect_eq(finish(3, true), 3);
	EXPECT_HAS(record(), "\"connections\":7,\"opened\":1,\"denied\":2,\"failed\":4,");
	EXPECT_HAS(record(), "\"bytes_unknown\":true");
	EXPECT_HAS(record(), "\"host\":\"bad\\u001b\"");
}

Test(signer, the_doors_cannot_skip_or_repeat_a_step)
{
	for (int way = 0; way < 9; way++) {
		start(ALLOW_A);
		(void)ask("a.test", NULL);
		(void)ask("a.test", PUBLIC);
		(void)ask("b.test", NULL);
		(void)ask("a.test", PUBLIC);
		OK(report(4, OUTCOME_OPEN));
		OK(report(3, OUTCOME_ERROR)); /* given up while its denial was on the way */
		if (way == 8)
			put_ask(4, DOOR_HTTP, "a.test");
		cr_expect_eq(way == 0   ? report(1, OUTCOME_OPEN)
			     : way == 1 ? report(2, OUTCOME_CLOSE)
			     : way == 2 ? report(3, OUTCOME_OPEN)
			     : way == 3 ? report(4, OUTCOME_ERROR)
			     : way == 4 ? report(5, OUTCOME_ERROR)
			     : way == 5 ? resolve(2, PUBLIC)
			     : way == 6 ? refuse(4)
			     : way == 7 ? refuse(6)
					: deliver(FROM_DOORS),
			     ERR_REFUSED, "way %d", way);
		cr_expect_eq(ask("a.test", PUBLIC).answer, ANSWER_DENY);
		cr_expect_eq(finish(0, true), EXIT_BROKEN);
		tear_down();
	}
	start("");
}

Test(signer, each_sender_has_its_own_events_and_no_reserved_field)
{
	static const struct {
		enum sender sender;
		const char *type, *keys, *refusal;
	} rows[] = {
		{ FROM_SUPERVISOR, "process.start", "argv ", NULL },
		{ FROM_DOORS, "wall.blocked", "what count ", NULL },
		{ FROM_DOORS, "process.start", "argv ", "not theirs" },
		{ FROM_DOORS, "file.patch", "sha256 ", "not theirs" },
		{ FROM_DOORS, "policy.allow", "", "not theirs" },
		{ FROM_SUPERVISOR, "run.end", "", "not theirs" },
		{ FROM_SUPERVISOR, "run.sealed", "", "not theirs" },
		{ FROM_SUPERVISOR, "process.starts", "argv ", "not theirs" },
		{ FROM_SUPERVISOR, "file.\"", "", "malformed" },
		{ FROM_SUPERVISOR, "run.start", "wall enforced ", "out of turn" },
		{ FROM_SUPERVISOR, "run.start", "wall enforced isolation ",
		  "reserved field isolation" },
		{ FROM_SUPERVISOR, "process.exit", "type ", "reserved field type" },
		{ FROM_SUPERVISOR, "process.exit", "code code ", "repeated" },
		{ FROM_SUPERVISOR, "process.exit", "a\"b ", "malformed" },
		{ FROM_DOORS, "wall.blocked", "what ", "without its field count" },
	};
	struct cursor body;

	for (size_t i = 0; i < COUNT_OF(rows); i++) {
		start("");
		buf_truncate(&t.supervisor.out, 0);

		const err_t err = send_event(rows[i].sender, rows[i].type, rows[i].keys);

		cr_expect_eq(err == ERR_NONE, !rows[i].refusal, "row %zu", i);
		cr_expect_eq(t.run.journal.tree.size, rows[i].refusal ? 1 : 2);
		cr_expect_eq(heard(rows[i].sender == FROM_DOORS ? &t.doors : &t.supervisor,
				   SIGNER_WRITTEN, &body),
			     !rows[i].refusal);
		if (rows[i].refusal)
			EXPECT_HAS(t.run.stop_why.text, rows[i].refusal);
		tear_down();
	}
	start("");
	signer_end_put(&t.outgoing, &(struct signer_end){ 0 });
	cr_expect_eq(deliver(FROM_DOORS), ERR_REFUSED);
}

Test(signer, a_cut_upload_counts_as_a_denial_and_a_blocked_call_does_not)
{
	start("");
	OK(send_event(FROM_DOORS, "wall.blocked", "what count "));
	cr_expect(!t.run.saw_denial && t.run.summary.blocked == 1);
	OK(send_event(FROM_DOORS, "upload.cut", "conn rule limit_bytes "));
	cr_expect_eq(finish(0, true), EXIT_DENIED);
}

Test(signer, an_unwritten_decision_is_never_answered)
{
	struct cursor body;

	start(ALLOW_A);

	AUTO_FD int file = dup(t.run.journal.fd);
	AUTO_FD int full = open("/dev/full", O_WRONLY | O_CLOEXEC);

	cr_assert_geq(dup2(full, t.run.journal.fd), 0);
	put_ask(1, DOOR_CONNECT, "a.test");
	OK(deliver(FROM_DOORS));
	cr_expect_not(heard(&t.doors, SIGNER_ANSWER, &body));
	cr_expect_eq(t.path.out.len, 0);
	cr_assert(heard(&t.supervisor, SIGNER_STOP, &body));
	cr_expect_eq(body.at[0], EXIT_BROKEN);

	/* There is room again. */
	t.run.journal.fd = fd_move(&file);
	put_ask(2, DOOR_CONNECT, "a.test");
	OK(deliver(FROM_DOORS));
	cr_expect_not(heard(&t.doors, SIGNER_ANSWER, &body));
	cr_expect_eq(finish(0, true), EXIT_BROKEN);
	EXPECT_HAS(record(), "\"record.gap\",\"reason\":\"cannot write the record: No space");
	cr_expect_eq(t.run.journal.tree.size, 2);
}

Test(signer, a_failed_copy_stops_the_run_too)
{
	struct cursor body;

	start(ALLOW_A);
	t.run.copies[0] = open("/dev/full", O_WRONLY | O_CLOEXEC);
	put_ask(1, DOOR_CONNECT, "a.test");
	OK(deliver(FROM_DOORS));
	cr_expect_not(heard(&t.doors, SIGNER_ANSWER, &body));
	cr_expect_eq(t.path.out.len, 0);
	cr_expect_eq(finish(0, true), EXIT_BROKEN);
	EXPECT_HAS(record(), "\"code\":124");
}

Test(signer, a_full_record_stops_the_run_with_room_to_close)
{
	start(ALLOW_A "[limits]\nrecord = 100000\n");
	for (int i = 0; i < 1000; i++) {
		if (ask("a.test", PUBLIC).answer != ANSWER_ALLOW)
			continue;
		OK(report(t.run.last_conn, OUTCOME_OPEN));
		if (i % 20)
			OK(report(t.run.last_conn, OUTCOME_CLOSE));
	}
	OK(send_event(FROM_DOORS, "wall.blocked", "what count "));
	OK(send_event(FROM_SUPERVISOR, "process.exit", "signal "));
	cr_expect_eq(finish(137, true), EXIT_LIMIT);
	cr_expect(strstr(record(), "process.exit") && strstr(record(), "\"unrecorded\":"));
	cr_expect_null(strstr(record(), "wall.blocked"));
	cr_expect(t.record.len > 50000 && t.record.len <= 100000, "%zu", t.record.len);
	cr_expect_eq(t.run.summary.connections + t.run.unrecorded, 1001);
}

Test(signer, a_slow_supervisor_loses_only_lines_to_show)
{
	start("");
	for (int i = 0; i < 8000; i++) {
		signer_refusal_put(&t.outgoing, &(struct signer_refusal){
							.conn = t.run.last_conn + 1, .host = "x" });
		OK(deliver(FROM_DOORS));
	}
	cr_expect_lt(t.supervisor.out.len, RUN_MAX_QUEUED_BYTES + 1000);
	cr_expect(t.run.summary.not_shown > 0 && t.run.summary.denied == 8000);
}

Test(signer, the_administrators_denials_stand_and_the_run_can_only_add_its_own)
{
	start("[policy]\ndefault = \"allow\"\ndeny_private = false\ndeny = [\"b.test\"]\n");
	t.run.judge.admin = t.admin = policy_of("[policy]\nallow = [\"a.test\", \"b.test\"]\n");
	EXPECT_HAS(ask("c.test", NULL).text, "by the administrator's policy");
	cr_expect_null(strstr(record(), "dns."));
	cr_expect_eq(ask("b.test", NULL).answer, ANSWER_DENY);
	cr_expect_eq(ask("a.test", "10.0.0.1").answer, ANSWER_DENY);
	cr_expect_eq(ask("a.test:22", PUBLIC).answer, ANSWER_DENY);
	cr_expect_eq(ask("a.test", NULL).answer, ANSWER_RESOLVE);

	const struct signer_answer allowed = ask("a.test", PUBLIC);

	cr_expect(allowed.answer == ANSWER_ALLOW && allowed.check_enforced);
}

Test(signer, a_run_with_wider_settings_is_not_admitted)
{
	start("");
	t.run.judge.admin = t.admin = policy_of("");

	struct policy *run = t.run.judge.policy;
	const struct policy plain_run = *run, plain_admin = *t.admin;
	struct why why;

	for (int way = 0; way < 11; way++) {
		OK(judge_admit(&t.run.judge, &why));
		run->wall = way == 0 ? WALL_NONE : WALL_NET;
		t.admin->wall = way == 1 ? WALL_FILES : WALL_UNSTATED;
		run->allow_unix_sockets = way == 2;
		run->allow_ech = way == 3;
		run->forward.count = way == 4;
		run->publish.count = way == 5;
		run->path.kind = way == 6 ? PATH_HTTP : PATH_DIRECT;
		t.admin->upload_limit_count = way == 7;
		t.admin->limits.timeout_seconds = way == 8;
		run->limits.record_bytes += way == 9;
		t.admin->limits.disk_bytes = way == 10;
		cr_expect_eq(judge_admit(&t.run.judge, &why), ERR_REFUSED, "way %d", way);
		*run = plain_run;
		*t.admin = plain_admin;
	}
}

Test(signer, no_prefix_of_a_message_is_taken)
{
	for (int kind = 0; kind < 5; kind++) {
		struct message message;

		start(ALLOW_A);
		(void)ask("a.test", NULL);
		if (kind == 4)
			OK(resolve(1, PUBLIC));
		if (kind == 0)
			put_ask(2, DOOR_HTTP, "a.test");
		else if (kind == 1)
			order_resolved_put(&t.outgoing, &(struct order_resolved){
								1, 0, "", addresses_of(PUBLIC) });
		else if (kind == 4)
			put_dialled(1, "");
		else if (kind == 2)
			signer_outcome_put(&t.outgoing,
					   &(struct signer_outcome){ 1, OUTCOME_ERROR, "x", 0, 0 });
		else
			signer_refusal_put(&t.outgoing, &(struct signer_refusal){ .conn = 2 });
		carry(&t.outgoing, &t.outgoing);
		OK(channel_next(&t.outgoing, &message));
		for (size_t len = 0; len <= message.body.left + 1; len++) {
			const struct message cut = { message.type,
						     cursor_of(message.body.at, len) };

			cr_assert_eq(run_take(&t.run, kind % 3 == 1 ? FROM_PATH : FROM_DOORS,
					      &cut) == ERR_NONE,
				     len == message.body.left);
		}
		tear_down();
	}
	start("");
}
