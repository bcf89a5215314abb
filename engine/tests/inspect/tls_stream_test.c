/* What the inspector passes on after the handshakes, and how each stream ends. */
#include "tests/inspect/meeting.h"

#define GET "GET / HTTP/1.1\r\nHost: api.test\r\n"
#define UNFRAMED "HTTP/1.1 200 OK\r\n\r\n"

Test(tls, only_a_stream_that_was_closed_well_is_passed_on_as_whole)
{
	enum { CLOSE_NOTIFY, HANG_UP, GARBAGE };

	for (int turn = 0; turn < 6; turn++) {
		const bool by_job = turn >= 3;

		in_row(spelt("%d", turn));
		MEET();

		SSL *from = by_job ? tls.job : tls.server, *to = by_job ? tls.server : tls.job;
		struct inspect_end *end = by_job ? &tls.ends.job : &tls.ends.server;

		writes(tls.job, GET "Authorization: " PLACEHOLDER "\r\n\r\n");
		EXPECT_NOTHING(reads(tls.server));
		door->written(tls.inspection, 1);
		step_door();
		EXPECT_TEXT(reads(tls.server), GET "Authorization: " VALUE "*");
		writes(tls.server, UNFRAMED "so far");
		EXPECT_TEXT(reads(tls.job), UNFRAMED "so far");
		if (turn % 3 == CLOSE_NOTIFY)
			(void)SSL_shutdown(from);
		if (turn % 3 == GARBAGE)
			buf_add_text(&end->in, "no record");
		end->ended = turn % 3 == HANG_UP;
		step_door();
		EXPECT_TEXT(reads(to), "%s<shut>",
			    turn % 3 == CLOSE_NOTIFY ? "<close_notify>" : "");
		EXPECT_NUMBER(tls.next, by_job ? INSPECT_MORE : INSPECT_FINISH);
		if (!by_job)
			continue;

		/* The job has only finished sending, unless it broke its own stream. */
		buf_add_text(&end->in, "dropped");
		writes(tls.server, "more");
		EXPECT_TEXT(reads(tls.job), "%s", turn % 3 == GARBAGE ? "" : "more");
		EXPECT_NUMBER(end->in.len, 0);
	}
}

Test(tls, a_slow_reader_leaves_the_rest_unread_and_still_gets_all_of_it)
{
	const char *body = repeated("0123456789", 100000);

	for (int up = 0; up < 2; up++) {
		MEET();

		struct inspect_end *from = up ? &tls.ends.job : &tls.ends.server;
		struct inspect_end *to = up ? &tls.ends.server : &tls.ends.job;
		const char *all = "";

		writes(tls.job, spelt(GET "Content-Length: %d\r\n\r\n", up ? 1000000 : 0));
		EXPECT_TEXT(reads(tls.server), "GET *");
		writes(tls.server, UNFRAMED);
		EXPECT_TEXT(reads(tls.job), UNFRAMED);
		writes(up ? tls.job : tls.server, body);
		EXPECT(to->out.len >= INSPECT_BUFFER_BYTES &&
		       to->out.len < INSPECT_BUFFER_BYTES + 70000);
		EXPECT(from->in.len > 200000);
		(void)SSL_shutdown(up ? tls.job : tls.server);
		for (int turn = 0; turn < 4; turn++) {
			all = spelt("%s%s", all, reads(up ? tls.server : tls.job));
			step_door();
		}
		EXPECT_TEXT(all, "%s<close_notify><shut>", body);
	}
}

Test(tls, a_connection_that_runs_out_of_memory_is_cut)
{
	MEET();
	tls.ends.server.out.failed = true;
	writes(tls.job, GET "\r\n");
	EXPECT_TEXT(reads(tls.job), "<shut>");
}
