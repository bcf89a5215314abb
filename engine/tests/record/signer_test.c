#include "base/say.h"
#include "record/request.h"
#include "record/signer/run.h"
#include "tests/record/fixtures.h"

#include <fcntl.h>
#include <unistd.h>

#define ALLOW_A "[policy]\nallow = [\"a.test\"]\n"
#define PUBLIC "44.128.0.80"

/* A signer's run, with the test in the place of both its peers. No channel has a socket. */
static struct {
	struct channel supervisor, doors, outgoing, heard;
	struct run run;
	struct policy *admin;
	struct buf record;
} t;

static struct policy *policy_of(const char *settings)
{
	struct policy *policy = policy_new(POLICY_GUARDED);
	AUTO_BUF struct buf text = { 0 };
	struct why why;

	buf_addf(&text, "version = 1\n%s", settings);
	cr_assert(policy_read(policy, "test", buf_view(&text), &why) == ERR_NONE &&
			  policy_finish(policy, NULL, &why) == ERR_NONE,
		  "%s", why.text);
	return policy;
}

static void tear_down(void)
{
	run_fini(&t.run);
	policy_free(t.admin);
	buf_fini(&t.supervisor.out);
	buf_fini(&t.doors.out);
	buf_fini(&t.outgoing.out);
	buf_fini(&t.outgoing.in);
	buf_fini(&t.heard.in);
	buf_fini(&t.record);
	memset(&t, 0, sizeof t);
}

TestSuite(signer, .fini = tear_down);

/* Moves what `from` has queued to where `to` reads. */
static void carry(struct channel *from, struct channel *to)
{
	buf_add_cursor(&to->in, buf_view(&from->out));
	buf_truncate(&from->out, 0);
	to->max_body_bytes = SIGNER_MAX_MESSAGE_BYTES;
}

static err_t deliver(enum sender sender)
{
	struct message message;

	carry(&t.outgoing, &t.outgoing);
	OK(channel_next(&t.outgoing, &message));
	run_mark(&t.run);

	const err_t err = run_take(&t.run, sender, &message);

	run_write(&t.run);
	return err;
}

static bool heard(struct channel *peer, enum signer_message type, struct cursor *body)
{
	struct message message;

	buf_truncate(&t.heard.in, 0);
	carry(peer, &t.heard);
	while (channel_next(&t.heard, &message) == ERR_NONE) {
		*body = message.body;
		if (message.type == type)
			return true;
	}
	return false;
}

static const char *record(void)
{
	read_whole(t.run.journal.fd, &t.record);
	return buf_text(&t.record);
}

/* `keys` are separated by spaces; each gets the number 1. */
static err_t send_event(enum sender sender, const char *type, const char *keys)
{
	struct cursor rest = cursor_of_text(keys), key;
	AUTO_BUF struct buf fields = { 0 };
	char name[64];

	while (cursor_until(&rest, ' ', &key) == ERR_NONE) {
		OK(cursor_to_text(key, sizeof name, name));
		fields_number(&fields, name, 1);
	}
	signer_event_put(&t.outgoing, &(struct signer_event){ 7, type, buf_view(&fields) });
	return deliver(sender);
}

static void start(const char *settings)
{
	run_init(&t.run, &t.supervisor, &t.doors);
	t.run.judge.policy = policy_of(settings);
	t.run.journal.fd = file_holding(cursor_of("", 0));
	OK(journal_set_run(&t.run.journal, cursor_of_text("job")));
	OK(send_event(FROM_SUPERVISOR, "run.start", "wall enforced "));
}

static struct addresses addresses_of(const char *text)
{
	struct addresses addresses = { .count = text != NULL };

	if (text)
		OK(address_parse(cursor_of_text(text), &addresses.items[0]));
	return addresses;
}

static struct signer_answer answer(void)
{
	struct signer_answer read;
	struct cursor body;

	cr_assert(heard(&t.doors, SIGNER_ANSWER, &body));
	OK(signer_answer_get(body, &read));
	return read;
}

static void put_ask(uint64_t conn, enum door door, const char *destination, const char *known)
{
	struct signer_ask message = { .conn = conn, .door = door, .known = addresses_of(known) };
	struct why why;

	OK(destination_parse(cursor_of_text(destination), 443, &why, &message.destination));
	signer_ask_put(&t.outgoing, &message);
}

static struct signer_answer ask(const char *destination, const char *known)
{
	put_ask(t.run.last_conn + 1, DOOR_CONNECT, destination, known);
	OK(deliver(FROM_DOORS));
	return answer();
}

static err_t resolve(uint64_t conn, const char *address)
{
	signer_resolved_put(&t.outgoing, &(struct signer_resolved){ conn, addresses_of(address),
								    "no such name" });
	return deliver(FROM_DOORS);
}

static err_t report(uint64_t conn, enum outcome outcome)
{
	signer_outcome_put(&t.outgoing, &(struct signer_outcome){ conn, outcome, "detail", 3, 40 });
	return deliver(FROM_DOORS);
}

static err_t refuse(uint64_t conn)
{
	signer_refusal_put(&t.outgoing, &(struct signer_refusal){ conn, DOOR_SOCKS, "bad\x1b", 1,
								  "name", "why", NULL });
	return deliver(FROM_DOORS);
}

static uint8_t finish(uint8_t code, bool deny_exit)
{
	signer_end_put(&t.outgoing, &(struct signer_end){ code, deny_exit });
	OK(deliver(FROM_SUPERVISOR));
	run_close_attempts(&t.run);
	run_end(&t.run);
	run_write(&t.run);
	return t.run.summary.code;
}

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
	OK(report(1, OUTCOME_OPEN));
	OK(report(1, OUTCOME_CLOSE));
	cr_expect_eq(finish(0, true), 0);
	EXPECT_HAS(record(), "\"address\":\"detail\",\"path\":\"direct\"}\n");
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
	cr_expect_eq(finish(0, true), EXIT_DENIED);
}

Test(signer, remembered_addresses_are_judged_like_fresh_ones)
{
	start(ALLOW_A);
	cr_expect_eq(ask("a.test", PUBLIC).answer, ANSWER_ALLOW);
	cr_expect_eq(ask("a.test", "10.0.0.1").answer, ANSWER_DENY);
	cr_expect_null(strstr(record(), "dns."));
	cr_expect_eq(finish(0, false), 0);
}

Test(signer, only_listed_ports_are_forwarded_and_published)
{
	start("[network]\nforward = [5432]\n");
	for (uint64_t conn = 1; conn <= 3; conn++) {
		put_ask(conn, conn == 3 ? DOOR_PUBLISH : DOOR_FORWARD,
			conn == 2 ? "127.0.0.1:5433" : "127.0.0.1:5432", NULL);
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
			put_ask(4, DOOR_HTTP, "a.test", NULL);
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
	put_ask(1, DOOR_CONNECT, "a.test", PUBLIC);
	OK(deliver(FROM_DOORS));
	cr_expect_not(heard(&t.doors, SIGNER_ANSWER, &body));
	cr_assert(heard(&t.supervisor, SIGNER_STOP, &body));
	cr_expect_eq(body.at[0], EXIT_BROKEN);

	/* There is room again. */
	t.run.journal.fd = fd_move(&file);
	put_ask(2, DOOR_CONNECT, "a.test", PUBLIC);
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
	put_ask(1, DOOR_CONNECT, "a.test", PUBLIC);
	OK(deliver(FROM_DOORS));
	cr_expect_not(heard(&t.doors, SIGNER_ANSWER, &body));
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

Test(signer, no_prefix_of_a_doors_message_is_taken)
{
	for (int kind = 0; kind < 4; kind++) {
		struct message message;

		start(ALLOW_A);
		(void)ask("a.test", NULL);
		if (kind == 0)
			put_ask(2, DOOR_HTTP, "a.test", PUBLIC);
		else if (kind == 1)
			signer_resolved_put(&t.outgoing, &(struct signer_resolved){
								 1, addresses_of(PUBLIC), "" });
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

			cr_assert_eq(run_take(&t.run, FROM_DOORS, &cut) == ERR_NONE,
				     len == message.body.left);
		}
		tear_down();
	}
	start("");
}
