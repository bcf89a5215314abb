#include "tests/support/bytes.h"
#include "wire/http.h"

#include <inttypes.h>
#include <signal.h>

#define POST "POST / HTTP/1.1\r\n"
#define OK "HTTP/1.1 200 OK\r\n"
#define CHUNKED "Transfer-Encoding: chunked\r\n\r\n"

static void add_fields(struct buf *out, const struct http_field *fields, size_t count)
{
	for (size_t i = 0; i < count; i++)
		buf_addf(out, " %.*s=%.*s", CURSOR_ARGS(fields[i].name),
			 CURSOR_ARGS(fields[i].value));
}

/* "<FIRST LINE FRAMING [close] [upgrade]>BODY</ TRAILERS>" */
static void add_piece(struct buf *out, const struct http_piece *piece)
{
	static const char *const framings[] = { "none", "sized", "chunked", "rest" };
	const struct http_head *head = piece->head;

	if (piece->kind == HTTP_BODY) {
		buf_add_cursor(out, piece->body);
		return;
	}
	if (piece->kind == HTTP_END) {
		buf_add_text(out, "</");
		add_fields(out, piece->trailers, piece->trailer_count);
	} else {
		if (head->status)
			buf_addf(out, "<%u %.*s", head->status, CURSOR_ARGS(head->phrase));
		else
			buf_addf(out, "<%.*s %.*s", CURSOR_ARGS(head->method),
				 CURSOR_ARGS(head->target));
		buf_addf(out, " 1.%u %s:%" PRIu64 "%s%s", head->minor_version,
			 framings[head->framing], head->body_bytes,
			 head->keep_alive ? "" : " close", head->upgrade ? " upgrade" : "");
	}
	buf_add_text(out, ">");
}

static err_t transcribe(struct http_reader *reader, struct cursor in, struct buf *out)
{
	struct http_piece piece;
	err_t err;

	while ((err = http_read(reader, &in, &piece)) == ERR_NONE)
		add_piece(out, &piece);
	return err == ERR_SHORT && in.left > 0 ? ERR_SYS : err;
}

static bool reads_cut_as(enum http_kind kind, const char *text, size_t cut, const char *wanted)
{
	struct http_reader *reader = http_reader_new(kind);
	struct buf seen = { 0 };
	const bool waits = transcribe(reader, cursor_of(text, cut), &seen) == ERR_SHORT &&
			   transcribe(reader, cursor_of_text(text + cut), &seen) == ERR_SHORT;

	http_reader_free(reader);
	if (!waits || strcmp(buf_text(&seen), wanted) != 0)
		cr_log_error("read as %s", buf_text(&seen));
	return drained(&seen, cursor_of_text(wanted)) && waits;
}

static void expect_at_every_cut(enum http_kind kind, const char *text, const char *wanted)
{
	size_t cut = 0;

	while (cut <= strlen(text) && reads_cut_as(kind, text, cut, wanted))
		cut++;
	cr_assert_gt(cut, strlen(text), "%s, cut at %zu", text, cut);
}

static err_t outcome(enum http_kind kind, struct cursor text, size_t step)
{
	struct http_reader *reader = http_reader_new(kind);
	AUTO_BUF struct buf seen = { 0 };
	struct cursor part;
	err_t err = ERR_SHORT;

	while (err == ERR_SHORT && text.left > 0 &&
	       cursor_take(&text, step < text.left ? step : text.left, &part) == ERR_NONE)
		err = transcribe(reader, part, &seen);
	if (err == ERR_SHORT && strstr(buf_text(&seen), "</"))
		err = ERR_NONE;
	if (err == ERR_SYNTAX || err == ERR_LIMIT) {
		cr_assert(!strstr(buf_text(&seen), "</"), "a bad message was read to its end");
		cr_assert_eq(transcribe(reader, BYTES("\r\n\r\n"), &seen), err, "errors stick");
		cr_assert_str_neq(http_reader_problem(reader), "the message is incomplete");
	}
	http_reader_free(reader);
	return err;
}

static void expect_refused(enum http_kind kind, const char *first_line, const char *rest)
{
	AUTO_BUF struct buf text = { 0 };

	buf_addf(&text, "%s%s", first_line, rest);
	cr_expect_eq(outcome(kind, buf_view(&text), SIZE_MAX), ERR_SYNTAX, "%s", buf_text(&text));
	cr_expect_eq(outcome(kind, buf_view(&text), 1), ERR_SYNTAX, "%s", buf_text(&text));
}

Test(http_read, every_prefix_of_a_request_waits_and_the_rest_completes_it)
{
	static const char *const rows[][2] = {
		{ "GET http://a.test/x?y HTTP/1.1\r\nHost: a\r\n\r\n",
		  "<GET http://a.test/x?y 1.1 none:0></>" },
		{ "\r\n\r\nOPTIONS * HTTP/1.0\r\n\r\n", "<OPTIONS * 1.0 none:0 close></>" },
		{ "GET / HTTP/1.0\r\nConnection: x, Keep-Alive\r\n\r\n", "<GET / 1.0 none:0></>" },
		{ POST "Connection: x\r\nconnection: y, CLOSE , z\r\n\r\n",
		  "<POST / 1.1 none:0 close></>" },
		{ POST "Proxy-Connection: close\r\nConnection: closed\r\n\r\n",
		  "<POST / 1.1 none:0></>" },
		{ POST "Content-Length: 0\r\n\r\n", "<POST / 1.1 sized:0></>" },
		{ POST "content-length: 1\r\n\r\nx" POST "\r\n",
		  "<POST / 1.1 sized:1>x</><POST / 1.1 none:0></>" },
		{ POST "Content-Length: 9223372036854775807\r\n\r\nx",
		  "<POST / 1.1 sized:9223372036854775807>x" },
		{ POST CHUNKED
		  "1\r\nx\r\n0A;n=v\r\n0123\r\n6789\r\n0\r\nA: b\r\nC:\r\n\r\n" POST CHUNKED
		  "0\r\n\r\n",
		  "<POST / 1.1 chunked:0>x0123\r\n6789</ A=b C=><POST / 1.1 chunked:0></>" },
		{ "CONNECT a.test:443 HTTP/1.1\r\n\r\n", "<CONNECT a.test:443 1.1 none:0></>" },
		{ "CONNECT [::1]:1 HTTP/1.1\r\nContent-Length: 0\r\n\r\n",
		  "<CONNECT [::1]:1 1.1 none:0></>" },
	};

	for (size_t i = 0; i < COUNT_OF(rows); i++)
		expect_at_every_cut(HTTP_REQUESTS, rows[i][0], rows[i][1]);
}

Test(http_read, a_request_to_upgrade_still_has_its_body_read)
{
	expect_at_every_cut(
		HTTP_REQUESTS,
		POST "Connection: Upgrade\r\nUpgrade: h2c\r\nContent-Length: 2\r\n\r\nhi" POST
		     "\r\n",
		"<POST / 1.1 sized:2 upgrade>hi</><POST / 1.1 none:0></>");
	expect_at_every_cut(HTTP_REQUESTS,
			    POST "Connection: Upgrade\r\nUpgrade: h2c\r\n" CHUNKED
				 "2\r\nhi\r\n0\r\n\r\n" POST "\r\n",
			    "<POST / 1.1 chunked:0 upgrade>hi</><POST / 1.1 none:0></>");
}

Test(http_read, every_prefix_of_a_response_waits_and_the_rest_completes_it)
{
	static const char *const rows[][2] = {
		{ "HTTP/1.1 100 Go on\r\n\r\n" OK "Content-Length: 2\r\n\r\nhi",
		  "<100 Go on 1.1 none:0></><200 OK 1.1 sized:2>hi</>" },
		{ "HTTP/1.1 101 \r\nUpgrade: x\r\n\r\n", "<101  1.1 none:0 upgrade></>" },
		{ "HTTP/1.1 204 x\r\nContent-Length: 5\r\n\r\n", "<204 x 1.1 none:0></>" },
		{ "HTTP/1.1 203 x\r\n\r\n", "<203 x 1.1 rest:0 close>" },
		{ "HTTP/1.1 199 x\r\n\r\n", "<199 x 1.1 none:0></>" },
		{ "HTTP/1.1 204\r\nUpgrade: x\r\n\r\n", "<204  1.1 none:0></>" },
		{ "HTTP/1.1 304 x\r\nContent-Length: 5\r\n\r\n", "<304 x 1.1 none:0></>" },
		{ "HTTP/1.0 999 x\r\n\r\n", "<999 x 1.0 rest:0 close>" },
		{ OK "\r\n" OK, "<200 OK 1.1 rest:0 close>" OK },
		{ OK "Connection: Transfer-Encoding\r\n" CHUNKED "2\r\nhi\r\n0\r\n\r\n",
		  "<200 OK 1.1 chunked:0>hi</>" },
	};

	for (size_t i = 0; i < COUNT_OF(rows); i++)
		expect_at_every_cut(HTTP_RESPONSES, rows[i][0], rows[i][1]);
}

Test(http_read, ambiguous_framing_is_refused_in_both_directions)
{
	static const char *const rows[] = {
		"Content-Length: 5\r\n" CHUNKED,
		"Transfer-Encoding: chunked\r\nContent-Length: 5\r\n\r\n",
		"Content-Length: 1\r\nContent-Length: 1\r\n\r\n",
		"Transfer-Encoding: chunked\r\n" CHUNKED,
		"Transfer-Encoding: gzip, chunked\r\n\r\n",
		"Transfer-Encoding: identity\r\n\r\n",
		"Transfer-Encoding:\r\n\r\n",
		"Transfer-Encoding : chunked\r\n\r\n",
		"Content-Length: 1, 1\r\n\r\n",
		"Content-Length: +1\r\n\r\n",
		"Content-Length:\r\n\r\n",
		"Content-Length: 9223372036854775808\r\n\r\n",
		"A: b\r\n c\r\n\r\n",
		"A: b\r\n\tc: d\r\n\r\n",
		" A: b\r\n\r\n",
		"A b: c\r\n\r\n",
		": c\r\n\r\n",
		"A: b\nC: d\r\n\r\n",
		"A: b\rC: d\r\n\r\n",
		"A: b\r\n\n",
		"\rX\r\n\r\n",
		CHUNKED "1\nx\r\n0\r\n\r\n",
		CHUNKED "1\r\nx\n0\r\n\r\n",
		CHUNKED "1\r\nxy\r\n0\r\n\r\n",
		CHUNKED "1\r\nxyz1\r\n0\r\n\r\n",
		CHUNKED "1 \r\nx\r\n0\r\n\r\n",
		CHUNKED "0x1\r\nx\r\n0\r\n\r\n",
		CHUNKED "1;a\nb\r\nx\r\n0\r\n\r\n",
		CHUNKED "\r\n",
		CHUNKED "10000000000000000\r\n",
		CHUNKED "0\r\nA: b\r\n c\r\n\r\n",
		CHUNKED "0\r\n\n",
	};

	for (size_t i = 0; i < COUNT_OF(rows); i++) {
		expect_refused(HTTP_REQUESTS, POST, rows[i]);
		expect_refused(HTTP_RESPONSES, OK, rows[i]);
	}
	expect_refused(HTTP_REQUESTS, "POST / HTTP/1.0\r\n", CHUNKED);
	expect_refused(HTTP_RESPONSES, "HTTP/1.0 200 OK\r\n", CHUNKED);
}

Test(http_read, a_request_that_could_be_routed_in_two_ways_is_refused)
{
	expect_refused(HTTP_REQUESTS, POST, "Host: a\r\nhost: a\r\n\r\n");
	expect_refused(HTTP_REQUESTS, POST, "Connection: x, Host\r\n\r\n");
	expect_refused(HTTP_REQUESTS, POST, "Connection: Content-Length\r\n\r\n");
	expect_refused(HTTP_REQUESTS, POST, "Connection: Transfer-Encoding\r\n\r\n");
	expect_refused(HTTP_REQUESTS, "CONNECT a:1 HTTP/1.1\r\n", "Content-Length: 1\r\n\r\n");
	expect_refused(HTTP_REQUESTS, "CONNECT a:1 HTTP/1.1\r\n", CHUNKED);
}

Test(http_read, another_protocol_is_refused_without_waiting_for_more)
{
	static const char *const requests[] = {
		"\x16",
		"SSH-2",
		"GET /\r\n",
		"GET / HTTP/2.0\r\n",
		"PRI * HTTP/2.0\r\n",
		"OPTIONS * RTSP/1.0\r\n",
		"GET  / HTTP/1.1\r\n",
		"GET /\ta HTTP/1.1\r\n",
		"GET / HTTP/1.1\n",
		"\n",
		"\rGET / HTTP/1.1\r\n",
	};
	static const char *const responses[] = { "\5", "HTTP/2.0 200 OK\r\n", "HTTP/1.1 099 x\r\n",
						 "HTTP/1.1 20 x\r\n", "HTTP/1.1 2000 x\r\n" };

	for (size_t i = 0; i < COUNT_OF(requests); i++)
		expect_refused(HTTP_REQUESTS, requests[i], "");
	for (size_t i = 0; i < COUNT_OF(responses); i++)
		expect_refused(HTTP_RESPONSES, responses[i], "");
}

Test(http_read, heads_chunk_lines_and_trailers_have_limits)
{
	static const struct {
		const char *start, *repeated, *end;
		size_t most;
	} rows[] = {
		{ POST "A: ", "a", "\r\n\r\n", 65536 - 24 },
		{ "", "\r\n", "GET / HTTP/1.1\r\n\r\n", (65536 - 18) / 2 },
		{ POST, "A: b\r\n", "\r\n", 200 },
		{ POST CHUNKED "1;", "a", "\r\nx\r\n0\r\n\r\n", 65536 - 4 },
		{ POST CHUNKED "0\r\nA: ", "a", "\r\n\r\n", 65536 - 7 },
		{ POST CHUNKED "0\r\n", "A: b\r\n", "\r\n", 200 },
	};

	for (size_t i = 0; i < COUNT_OF(rows); i++) {
		for (size_t over = 0; over <= 1; over++) {
			AUTO_BUF struct buf text = { 0 };
			const err_t want = over ? ERR_LIMIT : ERR_NONE;

			buf_add_text(&text, rows[i].start);
			add_repeated(&text, rows[i].repeated, rows[i].most + over);
			buf_add_text(&text, rows[i].end);
			cr_assert_eq(outcome(HTTP_REQUESTS, buf_view(&text), SIZE_MAX), want,
				     "row %zu", i);
			cr_assert_eq(outcome(HTTP_REQUESTS, buf_view(&text), 1), want, "row %zu",
				     i);
		}
	}
}

Test(http_read, a_piece_takes_no_byte_of_the_next_and_the_head_lasts)
{
	struct http_reader *reader = http_reader_new(HTTP_REQUESTS);
	struct cursor in =
		BYTES(POST "X-a:\t b\tc \r\nEmpty:\r\n" CHUNKED "1\r\nx\r\n0\r\n\r\nnext");
	struct cursor nothing = { 0 };
	struct http_piece piece;
	struct buf seen = { 0 };

	cr_assert(http_read(reader, &in, &piece) == ERR_NONE &&
		  cursor_is(in, "1\r\nx\r\n0\r\n\r\nnext"));
	cr_assert(http_read(reader, &in, &piece) == ERR_NONE && cursor_is(in, "\r\n0\r\n\r\nnext"));
	cr_assert(http_read(reader, &in, &piece) == ERR_NONE && cursor_is(in, "next"));
	cr_assert_eq(http_read(reader, &nothing, &piece), ERR_SHORT);
	add_fields(&seen, piece.head->fields, piece.head->field_count);
	cr_assert(drained(&seen, BYTES(" X-a=b\tc Empty= Transfer-Encoding=chunked")));
	http_reader_free(reader);
	http_reader_free(NULL);
}

Test(http_read, a_message_ends_only_with_its_last_byte)
{
	const struct cursor text = BYTES("\r\n" POST "Content-Length: 1\r\n\r\nx");

	for (size_t len = 0; len <= text.left; len++)
		cr_assert_eq(outcome(HTTP_REQUESTS, cursor_of(text.at, len), SIZE_MAX),
			     len == text.left ? ERR_NONE : ERR_SHORT);
}

Test(http_read, an_answer_to_head_has_no_body)
{
	struct http_reader *reader = http_reader_new(HTTP_RESPONSES);
	struct buf seen = { 0 };

	http_reader_expect_no_body(reader, true);
	cr_assert_eq(transcribe(reader, BYTES(OK "Content-Length: 5\r\n\r\n" OK CHUNKED), &seen),
		     ERR_SHORT);
	cr_assert(drained(&seen, BYTES("<200 OK 1.1 none:0></><200 OK 1.1 none:0></>")));
	http_reader_expect_no_body(reader, false);
	cr_assert_eq(transcribe(reader, BYTES(OK "\r\nx"), &seen), ERR_SHORT);
	cr_assert(drained(&seen, BYTES("<200 OK 1.1 rest:0 close>x")));
	cr_assert_str_eq(http_reader_problem(reader), "the message is incomplete");
	http_reader_free(reader);
}

Test(http_read, only_sized_and_endless_bodies_may_go_past_it)
{
	struct http_reader *reader = http_reader_new(HTTP_RESPONSES);
	AUTO_BUF struct buf seen = { 0 };

	cr_assert_eq(transcribe(reader, BYTES(OK "Content-Length: 5\r\n\r\nx"), &seen), ERR_SHORT);
	http_reader_skip(reader, 3);
	cr_assert_eq(http_reader_opaque_bytes(reader), 1);
	http_reader_skip(reader, 1);
	cr_assert_eq(transcribe(reader, BYTES(""), &seen), ERR_SHORT);
	http_reader_skip(reader, 0);
	cr_assert(drained(&seen, BYTES("<200 OK 1.1 sized:5>x</>")));
	cr_assert_eq(transcribe(reader, BYTES(OK CHUNKED "2\r\nx"), &seen), ERR_SHORT);
	cr_assert_eq(http_reader_opaque_bytes(reader), 0);
	cr_assert_eq(transcribe(reader, BYTES("y\r\n0\r\n\r\n" OK "\r\nz"), &seen), ERR_SHORT);
	http_reader_skip(reader, 1000);
	cr_assert_eq(http_reader_opaque_bytes(reader), UINT64_MAX);
	http_reader_free(reader);
}

Test(http_read, skipping_what_must_be_seen_aborts, .signal = SIGABRT)
{
	http_reader_skip(http_reader_new(HTTP_REQUESTS), 1);
}

Test(http_read, the_first_line_is_still_there_after_the_head_has_grown)
{
	AUTO_BUF struct buf text = { 0 };

	buf_add_text(&text, POST);
	add_repeated(&text, "Name: value\r\n", 100);
	buf_add_text(&text, "\r\n");
	cr_assert(reads_cut_as(HTTP_REQUESTS, buf_text(&text), 0, "<POST / 1.1 none:0></>"));
}

/* Versions of llhttp differ on this spelling. Either answer is safe, but a lost chunk is not. */
Test(http_read, chunked_before_a_tab_is_chunked_or_refused)
{
	static const char text[] = OK "Transfer-Encoding: chunked\t\r\n\r\n1\r\nx\r\n0\r\n\r\n";

	cr_assert(outcome(HTTP_RESPONSES, BYTES(text), SIZE_MAX) == ERR_SYNTAX ||
		  reads_cut_as(HTTP_RESPONSES, text, 0, "<200 OK 1.1 chunked:0>x</>"));
}
