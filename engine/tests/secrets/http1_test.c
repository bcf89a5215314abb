#include "tests/secrets/rig.h"

#define GET "GET / HTTP/1.1\r\nHost: api.test\r\n"
#define POST "POST / HTTP/1.1\r\nHost: api.test\r\n"
#define CHUNKED "Transfer-Encoding: chunked\r\n\r\n"
#define BEARER "Authorization: Bearer " PLACEHOLDER "\r\n"
#define ADDED "accept-encoding: identity\r\n\r\n"
#define OK "HTTP/1.1 200 OK\r\n"
#define EMPTY_OK OK "Content-Length: 0\r\n\r\n"
#define BASIC_PLACEHOLDER                              \
	"eC1hY2Nlc3MtdG9rZW46cG9zdGVybi1wbGFjZWhvbGRl" \
	"ci0wMDExMjIzMzQ0NTU2Njc3ODg5OWFhYmJjY2RkZWVmZg=="
#define BASIC_VALUE "eC1hY2Nlc3MtdG9rZW46c2stWnE4L1ZiKzNtTl94Nz9McjJUeX5IZDU="
#define UPGRADE "Connection: Upgrade\r\nUpgrade: websocket\r\n"

Test(http1, no_byte_goes_before_the_use_is_written)
{
	AUTO_RIG struct rig *rig = rig_new((struct rig_options){ .slow_record = true });

	rig_job_says(rig, GET BEARER "\r\n");
	assert_text(&rig->types, "secret.use ");
	assert_text(&rig->ends.server.out, "");
	rig_confirm(rig);
	assert_text(&rig->ends.server.out, GET "Authorization: Bearer " VALUE "\r\n" ADDED);
	cr_assert(holds(&rig->fields, "KEY") && !holds(&rig->fields, VALUE));
}

Test(http1, basic_is_decoded_swapped_and_encoded_again)
{
	AUTO_RIG struct rig *rig = rig_new((struct rig_options){ 0 });

	rig_job_says(rig, GET "AUTHORIZATION: basic " BASIC_PLACEHOLDER "\r\n\r\n");
	assert_text(&rig->ends.server.out, GET "AUTHORIZATION: basic " BASIC_VALUE "\r\n" ADDED);
	rig_server_says(rig, OK "X-Echo: " BASIC_VALUE "\r\nContent-Length: 0\r\n\r\n");
	cr_assert(holds(&rig->ends.job.out, "eC1hY2Nlc3MtdG9rZW46" MASKED));
}

static const struct {
	const char *request, *status, *event;
} refusals[] = {
	{ "GET /?k=" PLACEHOLDER " HTTP/1.1\r\nHost: api.test\r\n\r\n", "403", "secret.leak " },
	{ GET "X-Key: " PLACEHOLDER "\r\n\r\n", "403", "secret.leak " },
	{ GET PLACEHOLDER ": x\r\n\r\n", "403", "secret.leak " },
	{ GET "Cookie: " BASIC_PLACEHOLDER "\r\n\r\n", "403", "secret.leak " },
	{ GET "X-Key: " OTHER_PLACEHOLDER "\r\n\r\n", "403", "secret.leak " },
	{ GET "Authorization: " OTHER_PLACEHOLDER "\r\n\r\n", "403", "secret.leak " },
	{ GET "Authorization: " PLACEHOLDER PLACEHOLDER "\r\n\r\n", "403", "secret.leak " },
	{ GET "Authorization: Bearer " VALUE "\r\n\r\n", "403", "secret.leak " },
	{ POST BEARER "Content-Length: 52\r\n\r\n" PLACEHOLDER, "403", "secret.leak " },
	{ POST BEARER "Content-Length: 26\r\n\r\n" VALUE, "403", "secret.leak " },
	{ "GET / HTTP/1.1\r\nHost: other.test\r\n" BEARER "\r\n", "421", "request.deny " },
	{ "GET / HTTP/1.1\r\nHost: api.test:8443\r\n" BEARER "\r\n", "421", "request.deny " },
	{ "GET https://other.test/ HTTP/1.1\r\nHost: api.test\r\n\r\n", "421", "request.deny " },
	{ "GET http://api.test/ HTTP/1.1\r\nHost: api.test\r\n\r\n", "400", "request.deny " },
	{ "GET / HTTP/1.0\r\n" BEARER "\r\n", "421", "request.deny " },
	{ GET "Host: other.test\r\n\r\n", "4", "request.deny " },
	{ "CONNECT api.test:443 HTTP/1.1\r\nHost: api.test\r\n\r\n", "405", "request.deny " },
	{ POST "Content-Length: 5\r\n" CHUNKED "0\r\n\r\n", "400", "request.deny " },
	{ POST "Content-Length: 1\r\nContent-Length: 2\r\n\r\nab", "400", "request.deny " },
	{ POST "Transfer-Encoding: gzip, chunked\r\n\r\n0\r\n\r\n", "400", "request.deny " },
	{ GET "X-Folded: a\r\n b\r\n\r\n", "400", "request.deny " },
	{ GET "X-Bare: a\nX-Next: b\r\n\r\n", "400", "request.deny " },
};

Test(http1, a_refused_request_sends_nothing_whole_or_byte_by_byte)
{
	for (size_t i = 0; i < 2 * COUNT_OF(refusals); i++) {
		AUTO_RIG struct rig *rig = rig_new((struct rig_options){ 0 });
		const char *request = refusals[i / 2].request, *status = refusals[i / 2].status;

		for (const char *at = request; i % 2 && *at; at++)
			rig_job_says(rig, (char[]){ *at, '\0' });
		rig_job_says(rig, i % 2 ? "" : request);
		cr_expect_str_eq(buf_text(&rig->ends.server.out), "", "%s", request);
		cr_expect_str_eq(buf_text(&rig->types), refusals[i / 2].event, "%s", request);
		cr_assert_gt(rig->ends.job.out.len, 12, "%s", request);
		cr_expect_arr_eq(buf_text(&rig->ends.job.out) + 9, status, strlen(status), "%s",
				 request);
		cr_expect(rig->ends.job.shut && !holds(&rig->ends.job.out, VALUE));
	}
}

Test(http1, each_request_on_a_connection_is_judged)
{
	AUTO_RIG struct rig *rig = rig_new((struct rig_options){ 0 });

	rig_job_says(rig, GET "\r\n" GET BEARER "\r\nGET / HTTP/1.1\r\nHost: other.test\r\n\r\n");
	assert_text(&rig->ends.server.out, GET ADDED);
	rig_server_says(rig, EMPTY_OK);
	rig_server_says(rig, EMPTY_OK);
	assert_text(&rig->types, "secret.use request.deny ");
	cr_assert(holds(&rig->ends.job.out, EMPTY_OK EMPTY_OK "HTTP/1.1 421"));
	cr_assert_not(holds(&rig->ends.server.out, "other.test"));
}

Test(http1, a_value_split_over_chunks_is_blocked_before_its_first_byte_goes)
{
	AUTO_RIG struct rig *rig = rig_new((struct rig_options){ .placeholders_in_bodies = true });

	rig_job_says(rig, POST CHUNKED "35\r\n" PLACEHOLDER " \r\n6\r\nsk-Zq8\r\n");
	rig_job_says(rig, "14\r\n/Vb+3mN_x7?Lr2Ty~Hd5\r\n0\r\n\r\n");
	assert_text(&rig->types, "secret.leak ");
	cr_assert(holds(&rig->ends.server.out, PLACEHOLDER) &&
		  !holds(&rig->ends.server.out, "sk-"));
	cr_assert(rig->connection.cut_server && !holds(&rig->ends.server.out, "\r\n0\r\n"));
}

Test(http1, trailers_pass_and_are_never_swapped)
{
	AUTO_RIG struct rig *good = rig_new((struct rig_options){ 0 });
	AUTO_RIG struct rig *bad = rig_new((struct rig_options){ .placeholders_in_bodies = true });

	rig_job_says(good, POST CHUNKED "2\r\n!!\r\n0\r\nX-Sum: 1\r\nRange: bytes=1-\r\n\r\n");
	cr_assert(holds(&good->ends.server.out, "\r\n\r\n2\r\n!!\r\n0\r\nX-Sum: 1\r\n\r\n"));
	rig_job_says(bad, POST CHUNKED "0\r\n" BEARER "\r\n");
	assert_text(&bad->types, "secret.leak ");
	cr_assert(holds(&bad->fields, "trailer"));
}

Test(http1, the_value_is_redacted_from_every_part_of_a_response)
{
	AUTO_RIG struct rig *rig = rig_new((struct rig_options){ 0 });

	rig_job_says(rig, GET "\r\n");
	rig_server_says(rig, "HTTP/1.1 103 Hints\r\nLink: " VALUE "\r\n\r\nHTTP/1.1 401 " VALUE
			     "\r\nX-Echo: " VALUE "\r\n" CHUNKED "6\r\nsk-Zq8\r\n");
	rig_server_says(rig, "14\r\n/Vb+3mN_x7?Lr2Ty~Hd5\r\n0\r\nX-Last: " VALUE "\r\n\r\n");
	assert_text(&rig->ends.job.out,
		    "HTTP/1.1 103 Hints\r\nLink: " MASKED "\r\n\r\nHTTP/1.1 401 " MASKED
		    "\r\nX-Echo: " MASKED "\r\n" CHUNKED "1a\r\n" MASKED "\r\n0\r\nX-Last: " MASKED
		    "\r\n\r\n");
	assert_text(&rig->types, "secret.redact ");
}

Test(http1, only_a_bound_host_is_asked_for_unencoded_responses)
{
#define ASKING "Accept-Encoding: br\r\nRange: bytes=3-9,20-\r\n\r\n"
	static const char request[] = "GET / HTTP/1.1\r\nHost: free.test\r\n" ASKING;
	static const char response[] = "HTTP/1.1 206 Part\r\nContent-Encoding: br\r\n"
				       "Accept-Ranges: bytes\r\nContent-Length: 2\r\n\r\n!!";
	AUTO_RIG struct rig *bound = rig_new((struct rig_options){ 0 });
	AUTO_RIG struct rig *unbound = rig_new((struct rig_options){ .host = "free.test" });

	rig_job_says(bound, GET ASKING);
	assert_text(&bound->ends.server.out, GET ADDED);
	rig_server_says(bound, OK "Accept-Ranges: bytes\r\nContent-Length: 0\r\n\r\n");
	assert_text(&bound->ends.job.out, EMPTY_OK);
	rig_job_says(unbound, request);
	assert_text(&unbound->ends.server.out, request);
	rig_server_says(unbound, response);
	assert_text(&unbound->ends.job.out, response);
}

Test(http1, a_part_passes_only_with_its_margins)
{
	/* The margin is 936 bytes: 36 for each of the longest value's. */
	static const struct {
		const char *wanted, *asked, *sent, *answer;
	} rows[] = {
		{ "2000-2009", "1064-2945", "1064-2945/9000",
		  "bytes 2000-2009/9000\r\nContent-Length: 10" },
		{ "2000-2009", "1064-2945", "1064-2940/*",
		  "bytes 2000-2004/*\r\nContent-Length: 5" },
		{ "2000-", "1064-", "1064-2002/2003", "bytes 2000-2002/2003\r\nContent-Length: 3" },
		{ "5-6", "0-942", "0-9/10", "bytes 5-6/10\r\nContent-Length: 2" },
		{ "-4", "-940", "60-999/1000", "bytes 996-999/1000\r\nContent-Length: 4" },
		{ "10-", "0-", "0-9/10", "416 \r\nContent-Range: bytes */10\r\nContent-Length: 0" },
		{ "2000-2009", "1064-2945", "1065-2945/9000", "502" },
		{ "2000-2009", "1064-2945", "1064-2935/9000", "502" },
		{ "2000-2009", "1064-2945", "1064-2945/2945", "502" },
		{ "-4", "-940", "60-999/*", "502" },
	};

	for (size_t i = 0; i < COUNT_OF(rows); i++) {
		AUTO_RIG struct rig *rig = rig_new((struct rig_options){ 0 });
		AUTO_BUF struct buf asked = { 0 };

		buf_addf(&rig->ends.job.in, GET "Range: bytes=%s\r\nIf-Range: x\r\n\r\n",
			 rows[i].wanted);
		rig_step(rig);
		buf_addf(&asked, GET "range: bytes=%s\r\nif-range: x\r\n" ADDED, rows[i].asked);
		assert_text(&rig->ends.server.out, buf_text(&asked));
		buf_addf(&rig->ends.server.in,
			 "HTTP/1.1 206 Part\r\nContent-Range: bytes %s\r\nContent-Length: "
			 "99\r\n\r\n",
			 rows[i].sent);
		rig_step(rig);
		cr_expect(holds(&rig->ends.job.out, rows[i].answer), "row %zu", i);
	}
}

Test(http1, a_response_that_cannot_be_read_is_not_passed_on)
{
	static const char *const responses[] = {
		OK "Content-Encoding: gzip\r\nContent-Length: 6\r\n\r\nhidden",
		OK "Content-Encoding: identity\r\nContent-Encoding: br\r\n\r\nhidden",
		OK "Transfer-Encoding: gzip, chunked\r\n\r\n6\r\nhidden\r\n0\r\n\r\n",
		OK "Content-Length: 6\r\n" CHUNKED "hidden",
		"HTTP/1.1 206 Partial\r\nContent-Length: 6\r\n\r\nhidden",
		"HTTP/1.1 101 Switching\r\n" UPGRADE "\r\nhidden",
		"hidden\r\n\r\n",
	};

	for (size_t i = 0; i < COUNT_OF(responses); i++) {
		AUTO_RIG struct rig *rig = rig_new((struct rig_options){ 0 });

		rig_job_says(rig, GET "\r\n");
		rig_server_says(rig, responses[i]);
		cr_expect(holds(&rig->ends.job.out, "HTTP/1.1 502") &&
				  !holds(&rig->ends.job.out, "hidden"),
			  "%s", responses[i]);
		cr_expect_str_eq(buf_text(&rig->types), "inspect.error ", "%s", responses[i]);
	}
}

Test(http1, a_response_cut_at_any_byte_looks_cut)
{
	static const char response[] = OK CHUNKED "1c\r\n(" VALUE ")\r\n0\r\n\r\n";

	for (size_t len = 0; len < sizeof response; len++) {
		AUTO_RIG struct rig *rig = rig_new((struct rig_options){ 0 });
		const bool whole = len == sizeof response - 1;

		rig_job_says(rig, GET "\r\n");
		buf_add(&rig->ends.server.in, response, len);
		rig->ends.server.ended = true;
		rig_step(rig);
		cr_expect_eq(rig->next, INSPECT_FINISH);
		cr_expect_eq(holds(&rig->ends.job.out, "\r\n0\r\n\r\n"), whole);
		cr_expect_eq(rig->connection.cut_job, !whole && rig->ends.job.out.len > 0);
		cr_expect_not(holds(&rig->ends.job.out, "sk"));
	}
}

Test(http1, expect_gets_its_answer_before_the_body_is_sent)
{
	AUTO_RIG struct rig *rig = rig_new((struct rig_options){ 0 });

	rig_job_says(rig, POST "Expect: 100-continue\r\nContent-Length: 2\r\n\r\n");
	rig_server_says(rig, "HTTP/1.1 100 Continue\r\n\r\n");
	rig_job_says(rig, "hi");
	rig_server_says(rig, EMPTY_OK);
	cr_assert(holds(&rig->ends.server.out, ADDED "hi"));
	assert_text(&rig->ends.job.out, "HTTP/1.1 100 Continue\r\n\r\n" EMPTY_OK);
}

Test(http1, head_has_no_body_and_an_unframed_body_ends_with_the_connection)
{
	AUTO_RIG struct rig *rig = rig_new((struct rig_options){ 0 });

	rig_job_says(rig, "HEAD / HTTP/1.1\r\nHost: API.test.:443\r\n\r\n" GET "\r\n");
	rig_server_says(rig, OK "Content-Length: 9\r\n\r\n");
	rig_server_says(rig, OK "\r\nends in sk");
	rig->ends.server.ended = true;
	rig_step(rig);
	assert_text(&rig->ends.job.out, OK "Content-Length: 9\r\n\r\n" OK "\r\nends in sk");
	cr_assert(rig->next == INSPECT_FINISH && !rig->connection.cut_job);
}

Test(http1, a_slow_reader_stops_the_flow)
{
	static const char block[16384];
	AUTO_RIG struct rig *rig = rig_new((struct rig_options){ 0 });

	rig_job_says(rig, GET "\r\n");
	rig_server_says(rig, OK "\r\n");
	for (int i = 0; i < 100; i++) {
		buf_add(&rig->ends.server.in, block, sizeof block);
		rig_step(rig);
	}
	cr_assert_leq(rig->ends.job.out.len, INSPECT_BUFFER_BYTES + sizeof block);
}

Test(http1, rules_judge_the_normalised_path_and_the_server_gets_that_path)
{
	const struct rig_options options = { .allow_request = "GET api.test/repos/app/*" };
	AUTO_RIG struct rig *rig = rig_new(options), *overridden = rig_new(options);

	rig_job_says(rig,
		     "GET /repos/x/..//%61pp/issues?q=/../ HTTP/1.1\r\nHost: api.test\r\n\r\n");
	cr_assert(holds(&rig->ends.server.out, "GET /repos/app/issues?q=/../ HTTP/1.1"));
	rig_server_says(rig, EMPTY_OK);
	rig_job_says(rig, "GET /repos/app/%2e%2e/private HTTP/1.1\r\nHost: api.test\r\n\r\n");
	cr_assert(holds(&rig->ends.job.out, " 403 ") && !holds(&rig->ends.server.out, "private"));
	rig_job_says(overridden, "GET /repos/app HTTP/1.1\r\nHost: api.test\r\n"
				 "X-HTTP-Method-Override: DELETE\r\n\r\n");
	assert_text(&overridden->types, "request.deny ");
}

Test(http1, a_model_call_is_recorded_without_its_query)
{
	AUTO_RIG struct rig *rig = rig_new((struct rig_options){ .host = "api.openai.com" });

	rig_job_says(rig, "GET /v1/models?private HTTP/1.1\r\nHost: api.openai.com\r\n\r\n");
	rig_server_says(rig, EMPTY_OK);
	assert_text(&rig->types, "model.call ");
	cr_assert(holds(&rig->fields, "/v1/models") && !holds(&rig->fields, "private"));
}

static struct rig *websocket_rig(void)
{
	struct rig *rig = rig_new((struct rig_options){ 0 });

	rig_job_says(rig, GET UPGRADE "Sec-WebSocket-Extensions: permessage-deflate\r\n\r\n");
	assert_text(&rig->ends.server.out, GET UPGRADE ADDED);
	rig_server_says(rig, "HTTP/1.1 101 Switching\r\n" UPGRADE "\r\n");
	buf_truncate(&rig->ends.server.out, 0);
	buf_truncate(&rig->ends.job.out, 0);
	return rig;
}

static void add_masked_frame(struct buf *out, uint8_t first, const char *text)
{
	static const char mask[] = "\x11\x22\x33\x44";

	buf_addf(out, "%c%c%s", first, (char)(0x80 | strlen(text)), mask);
	for (size_t i = 0; text[i]; i++)
		buf_add_u8(out, (uint8_t)(text[i] ^ mask[i % 4]));
}

Test(websocket, frames_pass_unchanged_byte_by_byte)
{
	AUTO_RIG struct rig *rig = websocket_rig();
	AUTO_BUF struct buf frames = { 0 };

	add_masked_frame(&frames, 0x81, "this ends in sk");
	add_masked_frame(&frames, 0x89, "ping");
	add_masked_frame(&frames, 0x82, "");
	for (size_t i = 0; i < frames.len; i++) {
		buf_add(&rig->ends.job.in, buf_text(&frames) + i, 1);
		rig_step(rig);
	}
	cr_assert_eq(rig->ends.server.out.len, frames.len);
	cr_assert_arr_eq(buf_text(&rig->ends.server.out), buf_text(&frames), frames.len);
}

Test(websocket, a_value_across_fragments_is_redacted_and_a_ping_goes_between)
{
	AUTO_RIG struct rig *rig = websocket_rig();

	rig_server_says(rig, "\x01\x07(sk-Zq8\x89\x01!\x80\x14/Vb+3mN_x7?Lr2Ty~Hd5");
	assert_text(&rig->ends.job.out, "\x01\x01(\x89\x01!\x80\x1a" MASKED);
}

Test(websocket, a_masked_placeholder_is_blocked_in_data_and_control_frames)
{
	for (uint8_t first = 0x81; first <= 0x89; first += 8) {
		AUTO_RIG struct rig *rig = websocket_rig();

		add_masked_frame(&rig->ends.job.in, first, PLACEHOLDER);
		rig_step(rig);
		assert_text(&rig->types, "secret.leak ");
		cr_assert(rig->ends.server.out.len <= 6 && rig->connection.cut_server);
	}
}

Test(websocket, a_compressed_frame_is_not_passed_on)
{
	AUTO_RIG struct rig *rig = websocket_rig();

	rig_server_says(rig, "\xc1\x06hidden");
	assert_text(&rig->ends.job.out, "");
	cr_assert(rig->connection.cut_job && rig->ends.job.shut);
}

Test(http1, a_value_cannot_lie_across_the_end_of_a_grpc_message)
{
	AUTO_RIG struct rig *rig = rig_new((struct rig_options){ 0 });
	static const char body[] = "\0\0\0\0\3" VALUE "\0\0\0\0\0";

	buf_addf(&rig->ends.job.in,
		 POST "Content-Type: application/grpc-web\r\nContent-Length: %zu\r\n\r\n",
		 sizeof body - 1);
	buf_add(&rig->ends.job.in, body, sizeof body - 1);
	rig_step(rig);
	cr_expect(!holds(&rig->ends.server.out, VALUE + 3));
	cr_expect(holds(&rig->ends.job.out, "HTTP/1.1 400 "));
	cr_expect(holds(&rig->fields, "framing"));
}
