/* An open connection: its bytes, its ends and its limits. */
#include "tests/doors/rig.h"

#include <sys/socket.h>

enum { PLENTY = 32 << 20, MOST_HELD = 3 << 20 };

static struct flow flow_of(struct pair pair, bool up)
{
	return (struct flow){ .from = up ? pair.job : pair.server,
			      .to = up ? pair.server : pair.job };
}

Test(relay, a_stalled_reader_stops_the_writer_and_gets_every_byte_before_the_end, .init = start)
{
	for (int up = 0; up < 2; up++) {
		struct flow flow = flow_of(TUNNEL("a.test:22"), up);

		fill(&flow, PLENTY);
		EXPECT(flow.sent < MOST_HELD);
		pass_ms(5 * (uint64_t)HANDSHAKE_MS);
		sends(flow.to, "back");
		EXPECT_TEXT(got(flow.from), "back");
		pour(&flow, 2 << 20);
		fill(&flow, PLENTY);
		ends(flow.from);
		pour(&flow, flow.sent);
		EXPECT_TEXT(got(flow.to), "<end>");
		sends(flow.to, "!");
		EXPECT_TEXT(got(flow.from), "!");
		ends(flow.to);
		EXPECT_TEXT(got(flow.from), "<end>");
		EXPECT_NUMBER(sockets_held(), 0);
		EXPECT_TEXT(signer_heard(), "open *\nclose * up=%zu down=%zu\n", up ? flow.sent : 5,
			    up ? 5 : flow.sent);
	}
}

Test(relay, a_reset_is_passed_on_as_one_after_what_came_before_it, .init = start)
{
	for (int turn = 0; turn < 6; turn++) {
		struct flow flow = flow_of(TUNNEL("a.test:22"), turn % 2);
		struct flow back = { .from = flow.to };

		in_row(spelt("%d", turn));
		if (turn / 2 == 1)
			fill(&back, PLENTY);
		if (turn / 2 == 2)
			pour(&flow, 200000);
		order(DOORS_HOLD, "%01tick");
		sends(flow.from, "last");
		resets(flow.from);
		order(DOORS_HOLD, "%00tock");
		EXPECT_TEXT(got(flow.to), "last<reset>");
		EXPECT_NUMBER(sockets_held(), 0);
	}
}

Test(relay, both_ends_may_break_with_bytes_on_their_way, .init = start)
{
	const struct pair pair = TUNNEL("a.test:22");
	struct flow up = flow_of(pair, true), down = flow_of(pair, false);

	fill(&up, PLENTY);
	fill(&down, PLENTY);
	resets(pair.job);
	EXPECT_NUMBER(sockets_held(), 2);
	resets(pair.server);
	EXPECT_NUMBER(sockets_held(), 0);

	/* What they left in their pipes reaches nobody else. */
	EXPECT_NUMBER(pipes_held(), 0);
	up = flow_of(TUNNEL("b.test:22"), true);
	pour(&up, 1 << 20);
	EXPECT_NOTHING(got(up.to));
}

Test(relay, more_streams_than_pipes_keep_their_own_bytes, .init = start)
{
	struct flow flows[18];

	for (size_t i = 0; i < COUNT_OF(flows); i++) {
		flows[i] = flow_of(TUNNEL("a.test:22"), i % 2);
		flows[i].sent = flows[i].received = i;
		fill(&flows[i], PLENTY);
	}
	EXPECT_NUMBER(pipes_held(), 16);
	for (size_t i = COUNT_OF(flows); i-- > 0;)
		pour(&flows[i], flows[i].sent);
	fill(&flows[0], PLENTY);
	pour(&flows[1], flows[1].sent + (1 << 20));
	pour(&flows[0], flows[0].sent);
	EXPECT_NUMBER(pipes_held(), 16);
}

Test(relay, urgent_data_is_not_taken_for_the_end, .init = start)
{
	struct flow flow = flow_of(TUNNEL("a.test:22"), true);

	pour(&flow, 60000);
	EXPECT_NUMBER(send(flow.from, "!", 1, MSG_OOB), 1);
	pour(&flow, 120000);
	EXPECT_NOTHING(got(flow.to));
}

Test(upload, each_limit_that_applies_counts_and_the_first_used_up_cuts)
{
	enum { LAST = POLICY_MAX_UPLOAD_LIMITS - 1 };
	const uint64_t last = (uint64_t)1 << LAST;

	rig.setup.upload_limits[0] = (struct upload_limit){ "first", 300000 };
	rig.setup.upload_limits[1] = (struct upload_limit){ "second", 0 };
	rig.setup.upload_limits[LAST] = (struct upload_limit){ "last", 10 };
	start();

	const struct pair both = TUNNEL("a.test:22", .upload_limits = 1 | last);
	const struct pair other = TUNNEL("b.test:22", .upload_limits = last);
	struct flow large = flow_of(TUNNEL("c.test:22", .upload_limits = 1), true);

	sends(both.server, "downloads are free");
	EXPECT_TEXT(got(both.job), "downloads are free");
	sends(other.job, "123");
	sends(both.job, "456789");
	EXPECT_TEXT(signer_heard(), "open 3\n");
	sends(both.job, "0cut");
	EXPECT_TEXT(got(both.server), "4567890<end>");
	EXPECT_TEXT(got(both.job), "<reset>");
	EXPECT_TEXT(signer_heard(),
		    "upload.cut conn=1 rule=last limit_bytes=10\nclose 1 up=7 down=18\n");
	pour(&large, 300000 - 7);
	EXPECT_NOTHING(signer_heard());
	sends(large.from, "x");
	EXPECT_TEXT(got(large.to), "<end>");
	EXPECT_TEXT(signer_heard(), "upload.cut conn=3 rule=first limit_bytes=300000\nclose 3 *");
}
