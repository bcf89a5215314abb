/* HTTP/2, frame by frame. What an end hears is spelt as "STREAM what" and a | for each frame. */
#include "tests/inspect/rig.h"

#include <nghttp2/nghttp2.h>
#include <sys/param.h>

#define PREFACE "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"
#define TO(host) ":method=POST :scheme=https :authority=" host " :path=/"
#define REQUEST TO("api.test")
#define ADDED " accept-encoding=identity"
#define OK ":status=200"

enum { MORE = 0, LAST = NGHTTP2_FLAG_END_STREAM, FRAME_BYTES = 16384, WINDOW_BYTES = 65535 };

static struct peer {
	struct inspect_end *end;
	nghttp2_hd_inflater *inflater;
	size_t data_bytes, credit[2]; /* for the connection, and for all streams */
	const char *ping;
} job = { .end = &rig.ends.job }, server = { .end = &rig.ends.server };

static void queue(struct peer *from, uint8_t type, uint8_t flags, uint32_t id,
		  struct cursor payload)
{
	buf_add_u32(&from->end->in, (uint32_t)payload.left << 8 | type);
	buf_add_u8(&from->end->in, flags);
	buf_add_u32(&from->end->in, id);
	buf_add_cursor(&from->end->in, payload);
}

static void frame(struct peer *from, uint8_t type, uint8_t flags, uint32_t id, const char *payload)
{
	queue(from, type, flags, id, bytes_of(payload));
	step();
}

/* RFC 7541 sections 5.1 and 5.2. */
static void add_literal(struct buf *block, struct cursor text)
{
	size_t rest = text.left - 127;

	buf_add_u8(block, (uint8_t)MIN(text.left, 127));
	for (; text.left >= 127 && rest >= 128; rest >>= 7)
		buf_add_u8(block, (uint8_t)(rest | 128));
	if (text.left >= 127)
		buf_add_u8(block, (uint8_t)rest);
	buf_add_cursor(block, text);
}

static void queue_head(struct peer *from, uint32_t id, uint8_t flags, const char *fields)
{
	AUTO_BUF struct buf block = { 0 };
	uint8_t type = NGHTTP2_HEADERS;

	for (struct cursor rest = cursor_of_text(fields); rest.left > 0;) {
		buf_add_u8(&block, 0);
		add_literal(&block, cursor_field(&rest, '='));
		add_literal(&block, cursor_field(&rest, ' '));
	}
	for (; block.len > FRAME_BYTES; type = NGHTTP2_CONTINUATION, flags = 0) {
		queue(from, type, flags, id, cursor_of(buf_text(&block), FRAME_BYTES));
		buf_consume(&block, FRAME_BYTES);
	}
	queue(from, type, flags | NGHTTP2_FLAG_END_HEADERS, id, buf_view(&block));
}

static void head(struct peer *from, uint32_t id, uint8_t flags, const char *fields)
{
	queue_head(from, id, flags, fields);
	step();
}

static void data(struct peer *from, uint32_t id, uint8_t flags, const char *text)
{
	frame(from, NGHTTP2_DATA, flags, id, text);
}

static void bulk(struct peer *from, uint32_t id, size_t frames)
{
	static const uint8_t zeros[FRAME_BYTES];

	for (; frames > 0; frames--, step())
		queue(from, NGHTTP2_DATA, 0, id, cursor_of(zeros, sizeof zeros));
}

static void reset(struct peer *from, uint32_t id, unsigned code)
{
	frame(from, NGHTTP2_RST_STREAM, 0, id, spelt("%%00%%00%%00%%%02x", code));
}

static void describe_fields(struct peer *peer, struct cursor block, struct buf *out)
{
	for (int flags = 0; !(flags & NGHTTP2_HD_INFLATE_FINAL);) {
		nghttp2_nv field;
		const ssize_t used = nghttp2_hd_inflate_hd2(peer->inflater, &field, &flags,
							    block.at, block.left, 1);

		REQUIRE(used >= 0 && cursor_skip(&block, (size_t)used) == ERR_NONE);
		if (flags & NGHTTP2_HD_INFLATE_EMIT)
			buf_addf(out, " %s=%s", field.name, field.value);
	}
	nghttp2_hd_inflate_end_headers(peer->inflater);
}

static void describe(struct peer *peer, const uint8_t *start, uint32_t id, struct cursor payload,
		     struct buf *out)
{
	const uint8_t type = start[3], flags = start[4];
	uint32_t number;

	if (type == NGHTTP2_WINDOW_UPDATE && !cursor_u32(&payload, &number))
		peer->credit[id != 0] += number;
	if (type == NGHTTP2_DATA)
		peer->data_bytes += payload.left;
	if (type == NGHTTP2_WINDOW_UPDATE || (type == NGHTTP2_SETTINGS && flags) ||
	    (type == NGHTTP2_DATA && payload.left > 0 && payload.at[0] == 0))
		return;
	buf_addf(out, "%u", id);
	if (type == NGHTTP2_HEADERS && flags & NGHTTP2_FLAG_END_HEADERS)
		describe_fields(peer, payload, out);
	else if (type == NGHTTP2_DATA)
		buf_addf(out, " [%.*s]", CURSOR_ARGS(payload));
	else if (type == NGHTTP2_RST_STREAM)
		buf_addf(out, " %s", nghttp2_http2_strerror(payload.at[3]));
	else if (type == NGHTTP2_GOAWAY)
		buf_addf(out, " GOAWAY %d %s", payload.at[3],
			 nghttp2_http2_strerror(payload.at[7]));
	if (type == NGHTTP2_PING && !flags) {
		peer->ping = text_of(payload);
		buf_add_text(out, " PING");
	}
	for (uint16_t key; type == NGHTTP2_SETTINGS && !cursor_u16(&payload, &key) &&
			   !cursor_u32(&payload, &number);)
		buf_addf(out, " %u=%u", key, number);
	buf_add_text(out, type <= NGHTTP2_HEADERS && flags & LAST ? " END|" : "|");
}

static const char *heard(struct peer *peer)
{
	AUTO_BUF struct buf text = { 0 };
	struct cursor start, payload;
	uint32_t id;

	for (; peer->end->out.len > 0 && rig.next != INSPECT_CUT; step()) {
		struct cursor rest = buf_view(&peer->end->out);

		(void)cursor_eat(&rest, PREFACE);
		while (!cursor_take(&rest, 5, &start) && !cursor_u32(&rest, &id) &&
		       !cursor_take(&rest, (size_t)start.at[1] << 8 | start.at[2], &payload))
			describe(peer, start.at, id, payload, &text);
		buf_truncate(&peer->end->out, 0);
	}
	return taken(&text);
}

static const char *greetings;

static void open_http2(struct setting setting)
{
	setting.type = &relay_http2;
	rig_open(setting);
	buf_add_text(&job.end->in, PREFACE);
	greetings = "";
	for (struct peer *peer = &job; peer; peer = peer == &job ? &server : NULL) {
		if (peer->inflater)
			nghttp2_hd_inflate_del(peer->inflater);
		*peer = (struct peer){ .end = peer->end };
		REQUIRE(nghttp2_hd_inflate_new(&peer->inflater) == 0);
		frame(peer, NGHTTP2_SETTINGS, 0, 0, "");
		frame(peer, NGHTTP2_SETTINGS, NGHTTP2_FLAG_ACK, 0, "");
		greetings = spelt("%s%s", greetings, heard(peer));
		greetings = spelt("%s%zu ", greetings, peer->credit[0] + WINDOW_BYTES);
		peer->credit[0] = 0;
	}
}

static void open_with_request(uint8_t flags)
{
	open_http2((struct setting){ 0 });
	head(&job, 1, flags, REQUEST);
	EXPECT_TEXT(heard(&server), "1 " REQUEST ADDED "%s|", flags ? " END" : "");
}

Test(http2, both_ends_are_told_its_limits_and_no_server_may_push)
{
	open_http2((struct setting){ 0 });
	EXPECT_TEXT(greetings,
		    "0 3=100 4=1048576 6=65536|8388608 0 3=100 4=1048576 6=65536 2=0|8388608 ");
}

Test(http2, streams_keep_their_own_heads_bodies_and_trailers)
{
	open_http2((struct setting){ .host = "api.openai.com" });
	head(&job, 1, MORE, TO("api.openai.com") " content-length=1");
	head(&job, 3, MORE, ":method=GET :scheme=https :path=/3 host=api.openai.com");
	EXPECT_TEXT(heard(&server),
		    "1 :method=GET :scheme=https :path=/3 host=api.openai.com" ADDED "|");
	data(&job, 3, MORE, "!");
	EXPECT_TEXT(heard(&server), "1 [!]|");
	data(&job, 1, MORE, "?");
	head(&job, 1, LAST, "a=b");
	head(&job, 3, LAST, "content-length=1 c=d");
	EXPECT_TEXT(heard(&server), "3 " TO("api.openai.com") " content-length=1" ADDED
							      "|3 [?]|3 a=b END|*1 c=d END|");
	head(&server, 3, MORE, ":status=199 early=1");
	frame(&server, NGHTTP2_WINDOW_UPDATE, LAST, 3, "%00%00%00%01");
	EXPECT_TEXT(heard(&job), "1 :status=199 early=1|");
	head(&server, 3, MORE, OK);
	head(&server, 1, LAST, ":status=999");
	data(&server, 3, MORE, "ends in sk-");
	data(&server, 3, LAST, "");
	EXPECT_TEXT(heard(&job), "1 " OK "|3 :status=999 END|1 [ends in ]|1 [sk-] END|");
	EXPECT_TEXT(events(), "model.call path=/3 status=999 bytes_up=1 bytes_down=0 complete=1\n"
			      "model.call path=/ status=200 bytes_up=1 bytes_down=11 complete=1\n");
	head(&job, 5, LAST, TO("api.openai.com"));
	rig_close();
	EXPECT_TEXT(events(), "model.call path=/ status=0 bytes_up=0 bytes_down=0 complete=0\n");
}

Test(http2, a_refusal_is_a_whole_response_and_spares_the_other_streams)
{
	static const char *const rows[][3] = {
		{ ":method=" OTHER_VALUE " :scheme=https :authority=api.test :path=/", "403",
		  "secret.leak *" },
		{ REQUEST " host=other.test", "421", "request.deny rule=host *" },
		{ TO("other.test") " host=api.test", "421", "request.deny rule=host *" },
		{ ":method=CONNECT :authority=api.test:443", "405", "request.deny rule=method *" },
		{ ":method=GET :scheme=http :authority=api.test :path=/", "421", "*not https\n" },
	};

	for (size_t i = 0; i < COUNT_OF(rows); i++) {
		in_row(rows[i][0]);
		open_with_request(LAST);
		head(&job, 3, LAST, rows[i][0]);
		EXPECT_TEXT(heard(&job),
			    "3 :status=%s content-type=text/plain content-length=*|3 [postern: "
			    "*\n] END|",
			    rows[i][1]);
		EXPECT_TEXT(events(), "%s", rows[i][2]);
		head(&server, 1, LAST, OK);
		EXPECT_TEXT(heard(&job), "1 " OK " END|");
		EXPECT_NOTHING(heard(&server));
	}
	open_with_request(LAST);
	head(&server, 1, MORE, ":status=103");
	queue_head(&server, 1, MORE, OK " content-encoding=br");
	data(&server, 1, MORE, "hidden");
	EXPECT_TEXT(heard(&job),
		    "1 :status=103|1 :status=502 content-type=text/plain content-length=79|"
		    "1 [postern: the server encoded *\n] END|");
	EXPECT_TEXT(heard(&server), "1 CANCEL|");
}

Test(http2, a_part_past_the_end_has_its_status_changed)
{
	open_http2((struct setting){ 0 });
	head(&job, 1, LAST, ":method=GET :scheme=https :authority=api.test :path=/ range=bytes=5-");
	frame(&server, NGHTTP2_HEADERS, NGHTTP2_FLAG_END_HEADERS, 1,
	      "%8a%00\rcontent-range%0bbytes 0-0/1");
	data(&server, 1, LAST, "!");
	EXPECT_TEXT(heard(&job), "1 :status=416 content-range=bytes */1|1 [] END|");
}

Test(http2, a_head_has_limits_on_its_fields_and_its_bytes)
{
	/* Each field but the last counts nine bytes more than it has. */
	const size_t room = 65536 - (strlen(REQUEST) - 7 + 4 * 9 + 1);

	for (size_t over = 0; over < 2; over++) {
		open_http2((struct setting){ 0 });
		head(&job, 1, LAST, spelt(REQUEST "%s", repeated(" a=b", 196 + over)));
		EXPECT_TEXT(heard(&job), "%s", over ? "1 :status=431 *" : "");
		head(&job, 3, LAST, spelt(REQUEST " a=%s", repeated("~", room + over)));
		EXPECT_TEXT(heard(&job), "%s", over ? "3 :status=431 *" : "");
		EXPECT_TEXT(heard(&server), "%s", over ? "" : "1 *a=b" ADDED " END|3 END|3|*");
		EXPECT_TEXT(events(), "%s", over ? "request.deny rule=framing *too large\n*" : "");

		open_with_request(LAST);
		head(&server, 1, MORE, spelt(OK "%s", repeated(" a=b", 199 + over)));
		head(&server, 1, LAST, "c=d");
		EXPECT_TEXT(heard(&job), "%s", over ? "1 :status=502 *" : "1 " OK " *1 c=d END|");
		EXPECT_TEXT(events(), "%s", over ? "inspect.error error=*too large\n" : "");
	}
}

Test(http2, a_stream_that_stops_short_is_reset_at_its_other_end)
{
	open_with_request(LAST);
	reset(&server, 1, NGHTTP2_REFUSED_STREAM);
	EXPECT_TEXT(heard(&job), "1 REFUSED_STREAM|");

	open_with_request(LAST);
	head(&server, 1, MORE, OK);
	queue(&server, NGHTTP2_DATA, 0, 1, cursor_of_text("!"));
	reset(&server, 1, NGHTTP2_NO_ERROR);
	EXPECT_TEXT(heard(&job), "1 " OK "|1 [!]|1 INTERNAL_ERROR|");

	open_with_request(LAST);
	head(&server, 1, LAST, ":status=200 :status=200");
	EXPECT_TEXT(heard(&job), "1 PROTOCOL_ERROR|");
	EXPECT_TEXT(events(), "inspect.error error=the server's response is malformed\n");

	for (uint8_t flags = MORE; flags <= (uint8_t)LAST; flags++) {
		open_with_request(flags);
		queue_head(&server, 1, MORE, ":status=103");
		queue_head(&server, 1, flags == LAST ? MORE : LAST, OK);
		reset(&job, 1, NGHTTP2_INTERNAL_ERROR);
		EXPECT_TEXT(heard(&server), "1 CANCEL|");
		EXPECT_NOTHING(heard(&job));
		EXPECT_NOTHING(events());
	}

	/* A leak stops a response that has begun, but takes nothing from one that is whole. */
	for (uint8_t flags = MORE; flags <= (uint8_t)LAST; flags++) {
		open_with_request(MORE);
		head(&server, 1, flags, OK);
		queue(&job, NGHTTP2_DATA, 0, 1, cursor_of_text("first " VALUE " "));
		data(&job, 1, flags, VALUE " ");
		EXPECT_TEXT(heard(&server), "1 CANCEL|");
		EXPECT_TEXT(heard(&job), "1 " OK "%s", flags ? " END|" : "|1 INTERNAL_ERROR|");
		EXPECT_TEXT(events(), LEAK("KEY", "value", "body"));
	}
}

Test(http2, an_upload_is_stopped_only_once_its_answer_has_gone)
{
	open_with_request(MORE);
	head(&server, 1, MORE, OK);
	bulk(&server, 1, 4);
	data(&server, 1, LAST, "");
	reset(&server, 1, NGHTTP2_NO_ERROR);
	frame(&job, NGHTTP2_PING, NGHTTP2_FLAG_ACK, 0, text_of(cursor_of((int32_t[]){ 1, 0 }, 8)));
	EXPECT_TEXT(heard(&job), "1 " OK "|");
	frame(&job, NGHTTP2_WINDOW_UPDATE, 0, 0, "%00%00%00%09");
	frame(&job, NGHTTP2_WINDOW_UPDATE, 0, 1, "%00%00%00%09");
	EXPECT_TEXT(heard(&job), "1 NO_ERROR|");
	EXPECT_NUMBER(job.data_bytes, 4 * FRAME_BYTES);

	/* While the server still reads, it goes on. */
	open_with_request(MORE);
	head(&server, 1, LAST, OK);
	data(&job, 1, LAST, "!");
	EXPECT_TEXT(heard(&job), "1 " OK " END|");
	EXPECT_TEXT(heard(&server), "1 [!] END|");

	open_http2((struct setting){ 0 });
	head(&job, 1, MORE, TO("other.test"));
	EXPECT_TEXT(heard(&job), "1 :status=421 * END|0 PING|");
	frame(&server, NGHTTP2_PING, NGHTTP2_FLAG_ACK, 0, job.ping);
	frame(&job, NGHTTP2_PING, 0, 0, job.ping);
	frame(&job, NGHTTP2_PING, NGHTTP2_FLAG_ACK, 0, "no token");
	EXPECT_TEXT(heard(&job), "0|");
	frame(&job, NGHTTP2_PING, NGHTTP2_FLAG_ACK, 0, job.ping);
	EXPECT_TEXT(heard(&job), "1 NO_ERROR|");
}

Test(http2, a_sender_gets_its_window_back_only_as_its_bytes_leave_or_are_dropped)
{
	enum { FRAMES = 64, MIB = FRAMES * FRAME_BYTES };

	for (int up = 0; up < 2; up++) {
		struct peer *from = up ? &job : &server, *to = up ? &server : &job;

		open_with_request(MORE);
		head(&server, 1, MORE, OK);
		bulk(from, 1, FRAMES);
		(void)heard(to);
		(void)heard(from);
		EXPECT(to->data_bytes == WINDOW_BYTES && from->credit[1] == 0);
		frame(to, NGHTTP2_WINDOW_UPDATE, 0, 0, "%00%10%00%00");
		frame(to, NGHTTP2_WINDOW_UPDATE, 0, 1, "%00%10%00%00");
		EXPECT(to->end->out.len < INSPECT_BUFFER_BYTES + 2 * FRAME_BYTES);
		(void)heard(to);
		(void)heard(from);
		EXPECT(to->data_bytes == MIB && from->credit[1] >= MIB / 2 &&
		       from->credit[1] <= MIB);

		/* The connection's window comes back at half its size, 4 MiB. */
		for (uint32_t id = 3; id <= 7; id += 2) {
			head(&job, id, MORE, REQUEST);
			head(&server, id, MORE, OK);
			bulk(from, id, FRAMES / 2);
			EXPECT_NUMBER(from->credit[0], 0);
			reset(id == 3 ? from : to, id, NGHTTP2_CANCEL);
			if (id == 3)
				reset(to, id, NGHTTP2_CANCEL);
			bulk(from, id, FRAMES / 2);
			(void)heard(from);
		}
		EXPECT_NUMBER(from->credit[0], 4 * MIB);
	}
	open_http2((struct setting){ 0 });
	head(&job, 1, MORE, TO("other.test"));
	bulk(&job, 1, FRAMES);
	(void)heard(&job);
	EXPECT_NUMBER(job.credit[1], MIB);
}

Test(http2, a_server_that_leaves_is_announced_once_and_its_streams_may_finish)
{
	open_with_request(LAST);
	head(&job, 3, MORE, REQUEST " content-length=1");
	for (int twice = 0; twice < 2; twice++)
		frame(&server, NGHTTP2_GOAWAY, 0, 0, "%00%00%00%01%00%00%00%00");
	data(&job, 3, LAST, "!");
	EXPECT_TEXT(heard(&job), "0 GOAWAY 3 NO_ERROR|3 REFUSED_STREAM|");
	EXPECT_NUMBER(rig.next, INSPECT_MORE);
	head(&server, 1, LAST, OK);
	EXPECT_TEXT(heard(&job), "1 " OK " END|");
	EXPECT(rig.next == INSPECT_FINISH && job.end->shut && server.end->shut);

	/* No secret is recorded as used for a request that cannot go. */
	open_http2((struct setting){ 0 });
	queue_head(&job, 1, LAST, REQUEST " authorization=" PLACEHOLDER);
	hangs_up(server.end);
	EXPECT_TEXT(heard(&job), "*1 REFUSED_STREAM|*");
	EXPECT_NOTHING(events());

	open_with_request(LAST);
	data(&server, 0, MORE, "no stream");
	EXPECT_TEXT(heard(&job), "*1 INTERNAL_ERROR|*");
	EXPECT_NUMBER(rig.next, INSPECT_FINISH);
}

Test(http2, it_ends_when_the_job_leaves_or_speaks_nonsense)
{
	open_with_request(LAST);
	frame(&job, NGHTTP2_GOAWAY, 0, 0, "%00%00%00%00%00%00%00%00");
	EXPECT_NOTHING(heard(&job));
	EXPECT_NUMBER(rig.next, INSPECT_MORE);
	hangs_up(job.end);
	EXPECT_NUMBER(rig.next, INSPECT_FINISH);

	OPEN(.type = &relay_http2);
	job_says("G");
	EXPECT_NUMBER(rig.next, INSPECT_FINISH);

	/* Each malformed request is owed a reset, and this job reads none. */
	open_http2((struct setting){ 0 });
	buf_add_text(&job.end->out, repeated(".", INSPECT_BUFFER_BYTES));
	for (uint32_t id = 1; id < 20000 && rig.next == INSPECT_MORE; id += 2) {
		queue_head(&job, id, LAST, "a=b");
		reset(&job, id, NGHTTP2_CANCEL);
	}
	EXPECT_NUMBER(rig.next, INSPECT_FINISH);
}

Test(http2, streams_that_are_opened_and_reset_at_once_have_a_limit)
{
	uint32_t id = 1;

	open_http2((struct setting){ 0 });
	for (int count = 399; count <= 400; count++, id += 2) {
		for (int i = 0; i < count; i++, id += 2) {
			queue_head(&job, id, LAST, REQUEST);
			queue(&job, NGHTTP2_RST_STREAM, 0, id, cursor_of("\0\0\0\x08", 4));
		}
		head(&job, id, LAST, REQUEST);
		EXPECT_TEXT(heard(&server), "%s", count == 400 ? "" : "1 " REQUEST ADDED " END|");
		EXPECT_TEXT(heard(&job), "%s", count == 400 ? "* REFUSED_STREAM|" : "");
		reset(&job, id, NGHTTP2_CANCEL);
		(void)heard(&server);
	}
	EXPECT_NOTHING(events());
}

Test(http2, the_runs_budget_counts_every_buffer_and_cuts_only_past_it)
{
	const char *field = spelt("a=%s", repeated("a", 20000));
	size_t held = 0, needed = 0;

	for (size_t turn = 0; turn < 3; turn++) {
		open_http2((struct setting){ .slow_record = true });
		held = turn ? CONNECTION_MAX_HTTP2_BYTES - needed + turn - 1 : 0;
		rig.connection.http2_bytes = &held;
		queue_head(&job, 1, MORE,
			   spelt(REQUEST " authorization=" PLACEHOLDER " %s", field));
		queue(&job, NGHTTP2_DATA, 0, 1, cursor_of(field, 16000));
		head(&job, 1, LAST, field);
		needed = needed ?: held;
		EXPECT(needed > 76000);
		EXPECT_NUMBER(rig.next, turn == 2 ? INSPECT_CUT : INSPECT_MORE);
	}
	rig_close();
}

static const char *conversation(void)
{
	open_http2((struct setting){ 0 });
	head(&job, 1, MORE, REQUEST " authorization=" PLACEHOLDER);
	data(&job, 1, MORE, "hi!");
	head(&job, 1, LAST, "a=b");

	const char *request = heard(&server);

	if (!*request)
		return heard(&job);
	head(&server, 1, MORE, OK " echo=" VALUE);
	data(&server, 1, MORE, "ho!");
	head(&server, 1, LAST, "c=d");
	return spelt("%s%s%s", request, heard(&job), events());
}

Test(http2, a_failed_allocation_cuts_it_or_changes_nothing)
{
	expect_cut_or_unharmed(conversation);
}
