/* What the doors owe the secrets door, shown with a stand-in for it that notes each call. */
#include "base/say.h"
#include "record/fields.h"
#include "tests/doors/rig.h"

#include <sys/prctl.h>

#define GET "GET / HTTP/1.1\r\nHost: a.test\r\n\r\n"

static struct {
	struct buf calls, watched;
	struct inspect_ends *ends;
	struct inspect_sink sink;
	enum inspect_next next;
	err_t start_fails;
	bool out_of_memory, redacts, established;
} mock;

static void pass(struct inspect_end *from, struct inspect_end *to)
{
	if (to->out.len >= INSPECT_BUFFER_BYTES)
		return;
	buf_add_cursor(&to->out, buf_view(&from->in));
	buf_consume(&from->in, from->in.len);
}

static err_t mock_start(struct cursor setup, struct why *why, struct buf *reply)
{
	buf_addf(&mock.calls, "start(%d, %s) ", prctl(PR_GET_DUMPABLE), confinement());
	buf_add_cursor(reply, setup);
	return FAIL(why, mock.start_fails, "no start");
}

static void mock_stop(void)
{
	buf_add_text(&mock.calls, "stop ");
}

static bool mock_wants(const struct destination *destination)
{
	return destination->port > 80;
}

static struct inspection *mock_open(const struct destination *destination, uint64_t conn,
				    struct inspect_sink sink, struct inspect_ends *ends)
{
	buf_addf(&mock.calls, "open(%s, %d) ", destination->host.text, (int)conn);
	mock.ends = ends;
	mock.sink = sink;
	mock.next = INSPECT_MORE;
	return mock.out_of_memory ? NULL : (void *)ends;
}

/* The job's ! makes an event that is to be confirmed, its ? one that is not, and # many. */
static enum inspect_next mock_step(struct inspection *inspection)
{
	struct inspect_ends *ends = (void *)inspection;
	const char order = *buf_text(&ends->job.in);
	AUTO_BUF struct buf fields = { 0 };

	if (order == '#')
		fields_text(&fields, "filler", repeated("f", 8000));
	for (int left = order == '#' ? 200 : order == '!' || order == '?'; left > 0; left--) {
		const uint64_t ticket =
			mock.sink.send(mock.sink.context, "made", buf_view(&fields), order == '!');

		if (ticket)
			buf_addf(&mock.calls, "ticket(%d) ", (int)ticket);
	}
	pass(&ends->job, &ends->server);
	pass(&ends->server, &ends->job);
	ends->established = mock.established;
	return mock.next;
}

static void mock_written(struct inspection *inspection, uint64_t ticket)
{
	buf_addf(&((struct inspect_ends *)inspection)->job.out, "written(%d)", (int)ticket);
}

static void mock_close(UNUSED struct inspection *inspection)
{
	buf_add_text(&mock.calls, "close ");
}

static struct watch *mock_watch_open(const struct destination *destination, uint64_t conn,
				     UNUSED struct inspect_sink sink)
{
	buf_addf(&mock.calls, "watch(%s, %d) ", destination->host.text, (int)conn);
	return mock.out_of_memory ? NULL : (void *)&mock;
}

static err_t mock_watch(UNUSED struct watch *watch, struct cursor bytes, struct why *why)
{
	buf_add_cursor(&mock.watched, bytes);
	return memchr(bytes.at, '$', bytes.left) ? FAIL(why, ERR_REFUSED, "a leak") : ERR_NONE;
}

static bool mock_withholds(UNUSED const struct destination *destination, struct cursor name)
{
	return cursor_is(name, "Withheld");
}

static bool mock_redacts(UNUSED const struct watch *watch)
{
	return mock.redacts;
}

static err_t mock_redact(UNUSED struct watch *watch, struct cursor bytes, bool last,
			 struct buf *out)
{
	const bool unreadable = bytes.left > 0 && bytes.at[0] == '!';

	buf_add_cursor(out,
		       bytes.left > 0 && bytes.at[0] == '$' ? cursor_of_text("masked") : bytes);
	buf_add_text(out, last ? "(last)" : "");
	return unreadable ? ERR_SYNTAX : ERR_NONE;
}

static void mock_watch_close(UNUSED struct watch *watch)
{
	buf_add_text(&mock.calls, "unwatch ");
}

static bool mock_holds_value(struct cursor bytes)
{
	return cursor_is(bytes, "$");
}

static err_t mock_renew(struct cursor order, uint8_t *answer)
{
	*answer = 'R';
	return cursor_is(order, "bad") ? ERR_SYNTAX : ERR_NONE;
}

static const struct inspector inspector = {
	mock_start,   mock_stop,   mock_wants,       mock_open,        mock_step,
	mock_written, mock_close,  mock_watch_open,  mock_watch,       mock_withholds,
	mock_redacts, mock_redact, mock_watch_close, mock_holds_value, mock_renew,
};

static void start_inspecting(void)
{
	rig.inspector = &inspector;
	rig.inspector_setup = "secrets";
	start();
	EXPECT_TEXT(taken(&mock.calls), "*start(0, ) ");
}

static void confirm(uint64_t ticket)
{
	signer_ticket_put(&rig.signer, SIGNER_WRITTEN, ticket);
	signer_flush();
}

TestSuite(inspection, .init = start_inspecting);

Test(inspection, the_supervisors_orders_reach_it)
{
	static const struct {
		uint8_t type;
		const char *body;
	} fatal[] = { { DOORS_SCAN, "tic" }, { DOORS_RENEW, "tic" }, { DOORS_RENEW, "tickbad" } };

	order(DOORS_SCAN, "tick$");
	order(DOORS_SCAN, "tock.");
	order(DOORS_RENEW, "ticknew");
	EXPECT_TEXT(supervisor_heard(), "answer tick%%01\nanswer tock%%00\nanswer tickR\n");
	for (size_t i = 0; i < COUNT_OF(fatal); i++) {
		(void)TUNNEL("a.test:443");
		order(fatal[i].type, fatal[i].body);
		EXPECT_TEXT(taken(&mock.calls), "open(a.test, 1) close stop ");
		stop();
		start_inspecting();
	}
	for (int memory = 0; memory < 2; memory++) {
		stop();
		mock.start_fails = memory ? ERR_MEMORY : ERR_SYNTAX;
		launch(DOORS_SETUP, 2, sizeof rig.setup);
		EXPECT_TEXT(supervisor_heard(), "failed %cno start%%00\n",
			    memory ? EXIT_BROKEN : EXIT_USAGE);
	}
}

Test(inspection, it_gets_what_leaves_and_nothing_that_leads_to_the_job)
{
	static const struct {
		enum listener_kind kind;
		enum answer answer;
		const char *calls;
	} rows[] = {
		{ LISTENER_CAPTURE, ANSWER_ALLOW, "open(127.0.0.2, 1) close " },
		{ LISTENER_CAPTURE, ANSWER_OWN, "" },
		{ LISTENER_FORWARD, ANSWER_ALLOW, "watch(127.0.0.1, 3) unwatch " },
		{ LISTENER_PUBLISH, ANSWER_ALLOW, "" },
	};

	for (size_t i = 0; i < COUNT_OF(rows); i++) {
		const int job = job_at(rows[i].kind);

		in_row(spelt("%zu", i));
		EXPECT_TEXT(signer_heard(), "ask *");

		const int server = allow((struct signer_answer){ .answer = rows[i].answer });

		sends(job, "up");
		resets(job);
		EXPECT_TEXT(got(server), "up<reset>");
		EXPECT_TEXT(taken(&mock.calls), "%s", rows[i].calls);
		EXPECT_TEXT(signer_heard(), "open *close * up=2 down=0\n");
	}
}

Test(inspection, each_ticket_returns_to_its_own_connection_in_order)
{
	const struct pair gone = TUNNEL("a.test:443");

	sends(gone.job, "!");

	const struct pair pair = TUNNEL("b.test:443", .text = "b.test.corp");

	EXPECT_TEXT(signer_heard(), "open 2\n");
	sends(pair.job, "?");
	EXPECT_TEXT(signer_heard(), "made\n");
	for (int ticket = 2; ticket <= 4; ticket++) {
		sends(pair.job, "!");
		EXPECT_TEXT(signer_heard_at_once(), "made #%d\n", ticket);
	}
	resets(gone.job);
	EXPECT_TEXT(taken(&mock.calls), "open(a.test, 1) ticket(1) open(b.test.corp, 2) ticket(2) "
					"ticket(3) ticket(4) close ");
	confirm(1);
	confirm(2);
	EXPECT_TEXT(got(pair.job), "written(2)");
	confirm(4);
	EXPECT_TEXT(got(pair.job), "<reset>");
	EXPECT_NUMBER(exit_code(), 0);
}

Test(inspection, it_ends_as_the_inspector_says_or_when_an_end_breaks)
{
	enum { FINISH, CUT, JOB_BREAKS, SERVER_BREAKS, TIME_PASSES, NO_MEMORY };

	for (int way = FINISH; way < NO_MEMORY; way++) {
		const struct pair pair = TUNNEL("a.test:443");

		in_row(spelt("%d", way));
		pass_ms(HANDSHAKE_MS - 1);
		order(DOORS_HOLD, "%01tick");
		if (way == FINISH) {
			buf_add_text(&mock.ends->job.out, "last");
			mock.next = INSPECT_FINISH;
		}
		if (way == CUT)
			mock.next = INSPECT_CUT;
		if (way == SERVER_BREAKS)
			sends(pair.server, "last");
		if (way == JOB_BREAKS || way == SERVER_BREAKS)
			resets(way == JOB_BREAKS ? pair.job : pair.server);
		order(DOORS_HOLD, "%00tock");
		pass_ms(way == TIME_PASSES || way == FINISH);
		EXPECT_NUMBER(sockets_held(), way == FINISH);
		EXPECT_TEXT(got(way == JOB_BREAKS ? pair.server : pair.job), "%s",
			    way == FINISH          ? "last<end>"
			    : way == SERVER_BREAKS ? "last<reset>"
						   : "<reset>");
		EXPECT_TEXT(taken(&mock.calls), "open(*) close ");
		pass_ms(HANDSHAKE_MS);
	}
	mock.out_of_memory = true;
	for (int watched = 0; watched < 2; watched++) {
		sends(asks_for(watched ? "a.test:22" : "a.test:443"), "unseen");
		EXPECT_TEXT(signer_heard(), "*ask *");
		EXPECT_TEXT(got(ALLOW()), "<reset>");
	}
}

Test(inspection, an_established_one_has_no_deadline_and_holds_little)
{
	const struct pair pair = TUNNEL("a.test:443");
	struct flow up = { .from = pair.job, .to = pair.server };
	struct flow down = { .from = pair.server, .to = pair.job };

	mock.established = true;
	fill(&up, 32 << 20);
	fill(&down, 32 << 20);
	EXPECT_NUMBER(mock.ends->job.in.len, INSPECT_BUFFER_BYTES);
	EXPECT_NUMBER(mock.ends->server.in.len, INSPECT_BUFFER_BYTES);
	pass_ms(5 * (uint64_t)HANDSHAKE_MS);
	pour(&up, up.sent);
	ends(pair.server);
	pour(&down, down.sent);
	EXPECT(mock.ends->server.ended);
	EXPECT_NUMBER(sockets_held(), 2);
}

Test(inspection, a_signer_that_is_behind_stops_it_and_new_connections_but_no_tunnel)
{
	const struct pair plain = TUNNEL("a.test:22"), pair = TUNNEL("a.test:443");

	for (int turn = 0; turn < 2; turn++) {
		sends(pair.job, "#");
		pass_ms(50);
		sends(pair.job, "waits");
		sends(plain.job, "goes");
		(void)asks_for("b.test:22");
		EXPECT_TEXT(got(pair.server), "#");
		EXPECT_TEXT(got(plain.server), "goes");
		EXPECT_NUMBER(sockets_held(), 4 + turn);
		EXPECT_TEXT(signer_heard(), "*f\nask %d connect b.test:22\n", 3 + turn);
		EXPECT_TEXT(got(pair.server), "waits");
	}
}

Test(inspection, each_clear_byte_is_shown_once_before_it_goes)
{
	struct pair pair = TUNNEL("a.test:22");
	struct flow up = { .from = pair.job, .to = pair.server };

	fill(&up, 32 << 20);
	pour(&up, up.sent);
	EXPECT_NUMBER(mock.watched.len, up.sent);
	sends(pair.job, "$");
	EXPECT_TEXT(got(pair.server), "<end>");
	EXPECT_TEXT(got(pair.job), "<reset>");
	EXPECT_TEXT(taken(&mock.calls), "watch(a.test, 1) unwatch ");
	buf_fini(&mock.watched);

	pair = TUNNEL("a.test:80", .check = NAME_CHECK_HTTP, .check_enforced = true);
	EXPECT_NOTHING(taken(&mock.calls));
	sends(pair.job,
	      "PUT / HTTP/1.1\r\nWithheld: 1\r\nHost: a.test\r\nContent-Length: 1\r\n\r\n");
	sends(pair.job, "$");
	EXPECT_TEXT(taken(&mock.watched),
		    "PUT / HTTP/1.1\r\nHost: a.test\r\nContent-Length: 1\r\n\r\n$");
	EXPECT_TEXT(got(pair.server), "PUT *: 1\r\n\r\n<end>");
	EXPECT_TEXT(got(pair.job), "HTTP/1.1 403 *a leak\n<end>");
}

Test(inspection, a_clear_response_goes_through_the_redactor_to_its_end)
{
	enum { CLOSES, BREAKS, UNREADABLE };

	mock.redacts = true;
	for (int turn = 0; turn < 6; turn++) {
		const bool http = turn >= 3;
		const char *head =
			http ? "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\nfffffff\r\n"
			     : "";
		const struct pair pair = TUNNEL("a.test:80", .check_enforced = true,
						.check = http ? NAME_CHECK_HTTP : NAME_CHECK_NONE);
		struct flow down = { .from = pair.server, .to = pair.job };

		in_row(spelt("%d", turn));
		sends(pair.job, GET);
		EXPECT_TEXT(got(pair.server), GET);
		sends(pair.server, head);
		sends(pair.server, "$");
		EXPECT_TEXT(got(pair.job), "%smasked", head);
		fill(&down, 32 << 20);
		EXPECT(down.sent < 2 << 20);
		pour(&down, down.sent);
		if (turn % 3 == UNREADABLE)
			sends(pair.server, "!");
		else
			(turn % 3 == BREAKS ? resets : ends)(pair.server);
		EXPECT_TEXT(got(pair.job), "%s",
			    turn % 3 == CLOSES   ? "(last)<end>"
			    : turn % 3 == BREAKS ? "<reset>"
						 : "!<end>");
	}
}
