#include "tests/secrets/rig.h"

#include <nghttp2/nghttp2.h>

#define PREFACE "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"
#define REQUEST ":method", "POST", ":scheme", "https", ":path", "/", ":authority", "api.test"
#define FIELDS(...) ((const char *const[]){ __VA_ARGS__, NULL })

enum { MORE = 0, LAST = NGHTTP2_FLAG_END_STREAM };

static void add_frame(struct buf *to, uint8_t type, uint8_t flags, uint32_t stream,
		      struct cursor payload)
{
	buf_add_u32(to, (uint32_t)payload.left << 8 | type);
	buf_add_u8(to, flags);
	buf_add_u32(to, stream);
	buf_add_cursor(to, payload);
}

/* RFC 7541 section 6.2.2: literals, each under 127 bytes. */
static void send_headers(struct rig *rig, struct inspect_end *from, uint32_t stream, uint8_t flags,
			 const char *const *fields)
{
	AUTO_BUF struct buf block = { 0 };

	for (; *fields; fields += 2)
		buf_addf(&block, "%c%c%s%c%s", 0, (char)strlen(fields[0]), fields[0],
			 (char)strlen(fields[1]), fields[1]);
	add_frame(&from->in, NGHTTP2_HEADERS, flags | NGHTTP2_FLAG_END_HEADERS, stream,
		  buf_view(&block));
	rig_step(rig);
}

static void send_data(struct rig *rig, struct inspect_end *from, uint8_t flags, const char *text)
{
	add_frame(&from->in, NGHTTP2_DATA, flags, 1, cursor_of_text(text));
	rig_step(rig);
}

static struct rig *http2_rig(bool slow_record)
{
	struct rig *rig =
		rig_new((struct rig_options){ .type = &relay_http2, .slow_record = slow_record });

	buf_add_text(&rig->ends.job.in, PREFACE);
	add_frame(&rig->ends.job.in, NGHTTP2_SETTINGS, 0, 0, cursor_of_text(""));
	add_frame(&rig->ends.server.in, NGHTTP2_SETTINGS, 0, 0, cursor_of_text(""));
	rig_step(rig);
	return rig;
}

static void describe_fields(nghttp2_hd_inflater *inflater, struct cursor block, struct buf *out)
{
	for (int flags = 0; !(flags & NGHTTP2_HD_INFLATE_FINAL);) {
		nghttp2_nv field;
		const ssize_t used =
			nghttp2_hd_inflate_hd2(inflater, &field, &flags, block.at, block.left, 1);

		cr_assert(used >= 0 && cursor_skip(&block, (size_t)used) == ERR_NONE);
		if (flags & NGHTTP2_HD_INFLATE_EMIT)
			buf_addf(out, "%s=%s%s ", field.name, field.value,
				 field.flags & NGHTTP2_NV_FLAG_NO_INDEX ? "(never indexed)" : "");
	}
	nghttp2_hd_inflate_end_headers(inflater);
}

/* All that an end has been sent, as text that starts with ^, must end in `wanted`. */
static void expect_heard(const struct inspect_end *end, const char *wanted)
{
	AUTO_BUF struct buf text = { 0 };
	struct cursor frames = buf_view(&end->out), head, payload;
	nghttp2_hd_inflater *inflater;

	cr_assert_eq(nghttp2_hd_inflate_new(&inflater), 0);
	buf_add_text(&text, "^");
	(void)cursor_eat(&frames, PREFACE);
	while (cursor_take(&frames, 9, &head) == ERR_NONE) {
		const uint8_t type = head.at[3];

		cr_assert_eq(cursor_take(&frames, (size_t)head.at[1] << 8 | head.at[2], &payload),
			     ERR_NONE);
		if (type == NGHTTP2_HEADERS)
			describe_fields(inflater, payload, &text);
		if (type == NGHTTP2_DATA && payload.left > 0)
			buf_addf(&text, "[%.*s] ", CURSOR_ARGS(payload));
		if (type == NGHTTP2_RST_STREAM)
			buf_addf(&text, "%s ", nghttp2_http2_strerror(payload.at[3]));
		if (type == NGHTTP2_GOAWAY)
			buf_add_text(&text, "GOAWAY ");
		if (type <= NGHTTP2_HEADERS && head.at[4] & LAST)
			buf_add_text(&text, "END ");
	}
	nghttp2_hd_inflate_del(inflater);
	if (text.len > strlen(wanted))
		buf_consume(&text, text.len - strlen(wanted));
	cr_expect_str_eq(buf_text(&text), wanted);
}

Test(http2, no_byte_goes_before_the_use_is_written)
{
	AUTO_RIG struct rig *rig = http2_rig(true);

	send_headers(rig, &rig->ends.job, 1, MORE, FIELDS(REQUEST, "authorization", PLACEHOLDER));
	send_data(rig, &rig->ends.job, MORE, "hi!");
	send_headers(rig, &rig->ends.job, 1, LAST, FIELDS("x-sum", "1"));
	expect_heard(&rig->ends.server, "^");
	rig_confirm(rig);
	expect_heard(&rig->ends.server, "authorization=" VALUE "(never indexed) "
					"accept-encoding=identity [hi!] x-sum=1 END ");
}

Test(http2, a_request_that_the_job_cancels_while_it_waits_never_goes)
{
	AUTO_RIG struct rig *rig = http2_rig(true);

	send_headers(rig, &rig->ends.job, 1, LAST, FIELDS(REQUEST, "authorization", PLACEHOLDER));
	add_frame(&rig->ends.job.in, NGHTTP2_RST_STREAM, 0, 1, cursor_of("\0\0\0\x08", 4));
	rig_confirm(rig);
	expect_heard(&rig->ends.server, "^");
}

Test(http2, a_leak_in_a_trailer_leaves_the_request_unfinished)
{
	AUTO_RIG struct rig *rig = http2_rig(false);

	send_headers(rig, &rig->ends.job, 1, MORE, FIELDS(REQUEST));
	send_headers(rig, &rig->ends.job, 1, LAST, FIELDS("authorization", PLACEHOLDER));
	expect_heard(&rig->ends.server, "identity CANCEL ");
	assert_text(&rig->types, "secret.leak ");
}

Test(http2, a_malformed_or_oversized_request_is_refused_and_recorded)
{
	const char *crowd[2 * 202 + 1] = { REQUEST };
	const char *const *const requests[] = {
		FIELDS(REQUEST, "transfer-encoding", "chunked"),
		FIELDS(REQUEST, "x-split", "a\r\nb: c"),
		FIELDS(REQUEST, ":path", "/other"),
		FIELDS(":method", "GET", ":scheme", "http", ":path", "/", ":authority", "api.test"),
		crowd,
	};

	for (size_t i = 8; i + 1 < COUNT_OF(crowd); i++)
		crowd[i] = "x";
	for (size_t i = 0; i < COUNT_OF(requests); i++) {
		AUTO_RIG struct rig *rig = http2_rig(false);

		send_headers(rig, &rig->ends.job, 1, LAST, requests[i]);
		expect_heard(&rig->ends.server, "^");
		cr_expect_str_eq(buf_text(&rig->types), "request.deny ", "row %zu", i);
	}
}

Test(http2, a_value_across_frames_is_redacted)
{
	AUTO_RIG struct rig *rig = http2_rig(false);

	send_headers(rig, &rig->ends.job, 1, LAST, FIELDS(REQUEST));
	send_headers(rig, &rig->ends.server, 1, MORE, FIELDS(":status", "200"));
	send_data(rig, &rig->ends.server, MORE, "(sk-Zq8");
	send_data(rig, &rig->ends.server, MORE, &VALUE[6]);
	send_headers(rig, &rig->ends.server, 1, LAST, FIELDS("echo", VALUE));
	expect_heard(&rig->ends.job, "^:status=200 [(] [" MASKED "] echo=" MASKED " END ");
}

Test(http2, a_compressed_grpc_message_is_not_passed_on)
{
	AUTO_RIG struct rig *rig = http2_rig(false);

	send_headers(rig, &rig->ends.job, 1, LAST, FIELDS(REQUEST));
	send_headers(rig, &rig->ends.server, 1, MORE,
		     FIELDS(":status", "200", "content-type", "application/grpc+proto"));
	send_data(rig, &rig->ends.server, LAST, "\x01hidden");
	expect_heard(&rig->ends.job, "proto INTERNAL_ERROR ");
	assert_text(&rig->types, "inspect.error ");
}

Test(http2, a_server_that_hangs_up_resets_what_it_left_unfinished)
{
	AUTO_RIG struct rig *rig = http2_rig(false);

	send_headers(rig, &rig->ends.job, 1, LAST, FIELDS(REQUEST));
	send_headers(rig, &rig->ends.server, 1, MORE, FIELDS(":status", "200"));
	rig->ends.server.ended = true;
	send_data(rig, &rig->ends.server, MORE, "half sk-Zq8");
	expect_heard(&rig->ends.job, "GOAWAY [half ] INTERNAL_ERROR ");
	cr_expect_eq(rig->next, INSPECT_FINISH);
}

Test(http2, an_early_response_is_delivered_and_then_the_upload_is_stopped)
{
	AUTO_RIG struct rig *rig = http2_rig(false);

	send_headers(rig, &rig->ends.job, 1, MORE, FIELDS(REQUEST));
	send_headers(rig, &rig->ends.server, 1, LAST, FIELDS(":status", "413"));
	add_frame(&rig->ends.server.in, NGHTTP2_RST_STREAM, 0, 1, cursor_of("\0\0\0\0", 4));
	rig_step(rig);
	expect_heard(&rig->ends.job, "^:status=413 END NO_ERROR ");
}

/* Requests whose bodies stay one byte short, so that all of it is held. */
static void gather_bodies(struct rig *rig, uint32_t count)
{
	static const uint8_t part[15000];

	for (uint32_t stream = 1; stream < 2 * count; stream += 2) {
		send_headers(rig, &rig->ends.job, stream, MORE,
			     FIELDS(REQUEST, "content-length", "60001"));
		for (int i = 0; i < 4; i++)
			add_frame(&rig->ends.job.in, NGHTTP2_DATA, 0, stream,
				  cursor_of(part, sizeof part));
		rig_step(rig);
	}
}

Test(http2, connections_share_one_budget_and_give_their_part_back)
{
	enum { RIGS = 3 };
	const size_t others = CONNECTION_MAX_HTTP2_BYTES - (3 << 20);
	size_t held = others;
	struct rig *rigs[RIGS] = { http2_rig(false), http2_rig(false), http2_rig(false) };

	for (size_t i = 0; i < RIGS; i++) {
		rigs[i]->connection.http2_bytes = &held;
		add_frame(&rigs[i]->ends.job.in, NGHTTP2_SETTINGS, NGHTTP2_FLAG_ACK, 0,
			  cursor_of_text(""));
	}
	gather_bodies(rigs[0], 20);
	gather_bodies(rigs[1], 20);
	send_headers(rigs[2], &rigs[2]->ends.job, 1, LAST, FIELDS(REQUEST));
	rig_step(rigs[0]);
	cr_expect_eq(rigs[0]->next, INSPECT_MORE);
	cr_expect_eq(rigs[1]->next, INSPECT_CUT);
	cr_expect_str_eq(buf_text(&rigs[1]->types), "inspect.error ");
	cr_expect_eq(rigs[2]->next, INSPECT_MORE, "a small one is never cut");
	for (size_t i = 0; i < RIGS; i++)
		rig_drop(&rigs[i]);
	cr_expect_eq(held, others);
}

Test(http2, the_refusal_of_a_head_request_has_no_body)
{
	AUTO_RIG struct rig *rig = http2_rig(false);

	send_headers(rig, &rig->ends.job, 1, LAST,
		     FIELDS(":method", "HEAD", ":scheme", "https", ":path", "/", ":authority",
			    "other.test"));
	expect_heard(&rig->ends.job, "^:status=421 content-type=text/plain END ");
}

Test(http2, a_refused_upload_is_reset_once_the_job_has_read_its_answer)
{
	AUTO_RIG struct rig *rig = http2_rig(false);

	send_headers(rig, &rig->ends.job, 1, MORE, FIELDS(REQUEST));
	send_data(rig, &rig->ends.job, MORE, VALUE " ");
	expect_heard(&rig->ends.job, "] END ");

	const struct cursor out = buf_view(&rig->ends.job.out);
	const uint8_t *ping = out.at + out.left - 17;

	cr_assert_eq(ping[3], NGHTTP2_PING);
	add_frame(&rig->ends.job.in, NGHTTP2_PING, NGHTTP2_FLAG_ACK, 0, cursor_of(ping + 9, 8));
	rig_step(rig);
	expect_heard(&rig->ends.job, "] END NO_ERROR ");
}

Test(http2, spaces_around_a_value_are_trimmed_both_ways)
{
	AUTO_RIG struct rig *rig = http2_rig(false);

	send_headers(rig, &rig->ends.job, 1, LAST, FIELDS(REQUEST, "x-up", " a b\t"));
	expect_heard(&rig->ends.server, "x-up=a b accept-encoding=identity END ");
	send_headers(rig, &rig->ends.server, 1, LAST, FIELDS(":status", "200", "server", "old "));
	expect_heard(&rig->ends.job, "^:status=200 server=old END ");
}
