/* What is judged, swapped, left out and recorded in a request and its response. */
#include "secrets/inspect/websocket.h"
#include "tests/inspect/rig.h"

#define TO(host, line) line " HTTP/1.1\r\nHost: " host "\r\n"
#define GET TO("api.test", "GET /")
#define POST TO("api.test", "POST /")
#define CHUNKED "Transfer-Encoding: chunked\r\n\r\n"
#define ADDED "accept-encoding: identity\r\n\r\n"
#define OK "HTTP/1.1 200 OK\r\n"
#define EMPTY "Content-Length: 0\r\n\r\n"
#define UPGRADE "Connection: Upgrade\r\nUpgrade: websocket\r\n"
#define DENIED(rule, reason) "request.deny rule=" rule " reason=*" reason "*\n"

Test(request, each_header_is_passed_on_or_left_out_by_whether_its_host_is_bound)
{
	enum { NEVER, NO_SECRETS, UNBOUND, ALWAYS };
	static const struct {
		const char *line;
		int passes;
	} rows[] = {
		{ "Accept-Encoding: br", UNBOUND },
		{ "Range: lines=1", UNBOUND },
		{ "If-Range: x", UNBOUND },
		{ "Request-Range: bytes=1-", UNBOUND },
		{ "A-IM: gzip", UNBOUND },
		{ "Grpc-Accept-Encoding: gzip", UNBOUND },
		{ "Connect-Accept-Encoding: gzip", UNBOUND },
		{ "Sec-WebSocket-Extensions: x", NO_SECRETS },
		{ "Proxy-Authorization: x", NEVER },
		{ "Proxy-Connection: keep-alive", NEVER },
		{ "HTTP2-Settings: x", NEVER },
		{ "Upgrade: h2c", NEVER },
		{ "Upgrade: WebSocket", ALWAYS },
		{ "TE: gzip", NEVER },
		{ "TE: trailers", ALWAYS },
		{ "X-Original-URL: /", ALWAYS },
	};

	for (size_t i = 0; i < 3 * COUNT_OF(rows); i++) {
		const int level = NO_SECRETS + (int)(i % 3);
		const char *host = level == UNBOUND ? "free.test" : "api.test";
		const char *head = spelt(TO("%s", "GET /"), host), *line = rows[i / 3].line;

		in_row(line);
		OPEN(.host = host, .no_secrets = level == NO_SECRETS);
		job_says(spelt("%s%s\r\n\r\n", head, line));
		EXPECT_TEXT(server_got(), "%s%s%s", head,
			    rows[i / 3].passes >= level ? spelt("%s\r\n", line) : "",
			    level == ALWAYS ? ADDED : "\r\n");
	}
}

Test(request, each_secret_is_swapped_in_its_place_and_waits_for_its_own_event)
{
	OPEN(.slow_record = true);
	for (int turn = 0; turn < 2; turn++) {
		job_says(GET "X-Key: (" OTHER_PLACEHOLDER ")\r\nAuthorization: " PLACEHOLDER
			     "\r\n\r\n");
		EXPECT_TEXT(events(), "+secret.use name=KEY\n+secret.use name=OTHER\n");
		for (int use = 0; use < 2; use++) {
			EXPECT_NOTHING(server_got());
			rig.connection.uses_written++;
			step();
		}
		EXPECT_TEXT(server_got(),
			    GET "X-Key: (" OTHER_VALUE ")\r\nAuthorization: " VALUE "\r\n" ADDED);
		server_says(spelt("HTTP/1.1 %d No\r\n" EMPTY, turn ? 401 : 403));
		EXPECT_TEXT(events(), "%s", turn ? "secret.reject name=KEY\n" : "");
	}
	rig.setting.slow_record = false;
	job_says(GET "X-Key: " OTHER_PLACEHOLDER "\r\n\r\n");
	server_says("HTTP/1.1 401 No\r\n" EMPTY);
	EXPECT_TEXT(events(), "+secret.use name=OTHER\n");

	/* What stands around a placeholder is not taken for one text. */
	job_says(GET "Authorization: other-4Jw9Xe" PLACEHOLDER "2Kd7Qs1Pz6\r\n\r\n");
	EXPECT_TEXT(server_got(), "*other-4Jw9Xe" VALUE "2Kd7Qs1Pz6\r\n" ADDED);
}

#define LOGIN "eDpwb3N0ZXJuLXBsYWNlaG9sZGVyLTAwMTEyMjMzNDQ1NTY2Nzc4ODk5YWFiYmNjZGRlZWZm"

Test(request, a_refusal_names_its_cause_to_the_job_and_the_record)
{
	static const struct {
		const char *host, *request, *reply, *event;
	} rows[] = {
		{ NULL, TO("api.test", "GET /" VALUE) "\r\n",
		  "403*target holds the value of the secret KEY; *over TLS\n",
		  LEAK("KEY", "value", "target") },
		{ NULL, TO("api.test", "GET https://" OTHER_VALUE "/") "\r\n", "403*",
		  LEAK("OTHER", "value", "target") },
		{ NULL, GET "Authorization: " OTHER_PLACEHOLDER " " PLACEHOLDER "\r\n\r\n",
		  "403*header holds the placeholder of the secret OTHER; *over TLS\n",
		  LEAK("OTHER", "placeholder", "header") },
		{ NULL, GET "Authorization: Bearer " LOGIN "\r\n\r\n", "403*",
		  "*where=header form=base64\n" },
		{ NULL, GET "Authorization: Basic " LOGIN "!\r\n\r\n", "403*",
		  "*where=header form=base64\n" },
		{ NULL, GET "A: 6f746865722d344a77395865324b6437517331507a36\r\n\r\n", "403*",
		  "*form=hex\n" },
		{ "api.test:8443", TO("api.test", "GET /") "Authorization: " PLACEHOLDER "\r\n\r\n",
		  "403*", LEAK("KEY", "placeholder", "header") },
		{ NULL, POST "Content-Length: 52\r\n\r\n" PLACEHOLDER,
		  "403*over TLS (see --placeholders-in-bodies)\n",
		  LEAK("KEY", "placeholder", "body") },
		{ NULL, POST "Content-Length: 26\r\n\r\n" VALUE, "403*over TLS\n",
		  LEAK("KEY", "value", "body") },
		{ NULL, POST CHUNKED "0\r\n" OTHER_VALUE ": x\r\n\r\n", "403*",
		  LEAK("OTHER", "value", "trailer") },
		{ NULL, TO("a..test", "GET /") "\r\n",
		  "421*refused: it does not name the host of its connection (host)\n",
		  DENIED("host", "does not name") },
		{ NULL, "GET https://api.test/ HTTP/1.0\r\n\r\n", "400*",
		  DENIED("host", "with a Host") },
		{ NULL, TO("api.test", "GET https://me@api.test/") "\r\n", "400*",
		  DENIED("host", "neither") },
	};

	for (size_t i = 0; i < COUNT_OF(rows); i++) {
		in_row(rows[i].request);
		OPEN(.host = rows[i].host);
		job_says(rows[i].request);
		EXPECT_TEXT(job_got(), "HTTP/1.1 %s<end>", rows[i].reply);
		EXPECT_TEXT(server_got(), "<end>");
		EXPECT_TEXT(events(), "%s", rows[i].event);
	}
}

Test(request, every_form_of_target_reaches_the_server_as_a_path)
{
	static const char *const rows[][2] = {
		{ "OPTIONS * HTTP/1.1", "OPTIONS # HTTP/1.1" },
		{ "GET HTTPS://api.test/a?b HTTP/1.1", "GET /a?b HTTP/1.1" },
		{ "GET https://api.test:443?b HTTP/1.0", "GET /?b HTTP/1.0" },
		{ "GET /a/../b HTTP/1.1", "GET /a/../b HTTP/1.1" },
	};

	for (size_t i = 0; i < COUNT_OF(rows); i++) {
		OPEN();
		job_says(spelt("%s\r\nHost: api.test\r\n\r\n", rows[i][0]));
		EXPECT_TEXT(server_got(), "%s\r\nHost: api.test\r\n" ADDED, rows[i][1]);
	}
}

Test(request, under_rules_nothing_else_may_say_where_it_goes)
{
	static const char *const overrides[] = { "X-HTTP-Method-Override", "X-HTTP-Method",
						 "X-Method-Override", "X-Original-URL",
						 "X-Rewrite-URL" };

	for (size_t i = 0; i < COUNT_OF(overrides); i++) {
		OPEN(.deny = "* api.test/closed");
		job_says(spelt(GET "%s: x\r\n\r\n", overrides[i]));
		EXPECT_TEXT(events(), DENIED("path", "overrides"));
	}
	OPEN(.deny = "* api.test/closed");
	job_says(TO("api.test", "GET /%25zz") "\r\n");
	EXPECT_TEXT(events(), DENIED("path", "more than one way"));
	OPEN(.deny = "* api.test/closed");
	job_says(TO("api.test", "GET /a/sk-Zq8/./Vb+3mN_x7%253FLr2Ty~Hd5") "\r\n");
	EXPECT_TEXT(events(), LEAK("KEY", "value", "target"));
}

Test(request, only_the_job_learns_the_rule_that_would_allow_it)
{
#define NOT_ALLOWED "refused: the host's request rules do not allow "
	const char *longest = repeated("a", 256 - strlen("PUT api.test/"));
	const struct {
		struct setting setting;
		const char *path, *reply;
	} rows[] = {
		{ { .allow = "GET api.test/*" },
		  "a?b",
		  "PUT api.test/a (default); to allow it: --allow-request 'PUT api.test/a'" },
		{ { .allow = "GET api.test:8443/*", .host = "api.test:8443" },
		  "a",
		  "PUT api.test:8443/a (default); to allow it: --allow-request 'PUT "
		  "api.test:8443/a'" },
		{ { .allow = "GET api.test/*", .plain = true },
		  "a",
		  "PUT api.test/a (default); to allow it: --allow-request 'PUT api.test/a'" },
		{ { .allow = "GET api.test/*" }, "a/*", "PUT api.test/a/# (default)" },
		{ { .allow = "GET api.test/*" },
		  longest,
		  "PUT api.test/a*a (default); to allow it: *a'" },
		{ { .allow = "GET api.test/*" },
		  spelt("%sb", longest),
		  "PUT api.test/a*a (default)" },
		{ { .allow = "GET api.test/*" }, repeated("'", 200), "PUT api.test/'*' (default)" },
		{ { .deny = "PUT api.test/a" }, "a", "PUT api.test/a (PUT api.test/a)" },
	};

	for (size_t i = 0; i < COUNT_OF(rows); i++) {
		in_row(spelt("%zu", i));
		rig_open(rows[i].setting);
		job_says(spelt(TO("api.test", "PUT /%s") "\r\n", rows[i].path));
		EXPECT_TEXT(job_got(), "*" NOT_ALLOWED "%s%s<end>", rows[i].reply,
			    rows[i].setting.plain ? ")" : "\n");
		EXPECT_TEXT(events(), "request.deny rule=%s\n",
			    rows[i].setting.deny ? "PUT api.test/a reason=*do not allow it"
						 : "default reason=*--allow-request that would");
	}
}

Test(request, a_small_body_is_judged_whole_before_any_of_it_goes)
{
	static const struct {
		const char *fields;
		bool no_secrets, waits;
	} rows[] = {
		{ "Content-Length: 65536", false, true },
		{ "Content-Length: 65537", false, false },
		{ "Content-Length: 2", true, false },
		{ "Content-Length: 2\r\nExpect: x", false, false },
	};

	for (size_t i = 0; i < COUNT_OF(rows); i++) {
		in_row(rows[i].fields);
		OPEN(.no_secrets = rows[i].no_secrets);
		job_says(spelt(POST "%s\r\n\r\n!", rows[i].fields));
		EXPECT_TEXT(server_got(), "%s", rows[i].waits ? "" : "POST *!");
	}
}

Test(request, trailers_that_could_route_or_frame_are_left_out)
{
	static const char *const names[] = { "Host",    "Content-Encoding", "Connection", "Range",
					     "Trailer", "Accept-Encoding",  "Upgrade" };

	for (size_t i = 0; i < COUNT_OF(names); i++) {
		in_row(names[i]);
		OPEN();
		job_says(spelt(POST CHUNKED "0\r\n%s: api.test\r\nKept: 1\r\n\r\n", names[i]));
		EXPECT_TEXT(server_got(), "*" ADDED "0\r\nKept: 1\r\n\r\n");
		server_says(OK CHUNKED "0\r\nKept: " PLACEHOLDER "\r\n\r\n");
		EXPECT_TEXT(job_got(), OK CHUNKED "0\r\nKept: " PLACEHOLDER "\r\n\r\n");
	}
}

Test(request, a_model_call_is_recorded_however_far_it_got)
{
#define CALL TO("api.openai.com", "POST /v1?private") "Content-Length: 2\r\n\r\nhi"
	static const char *const rows[][3] = {
		{ CALL, OK "Content-Length: 3\r\n\r\nyes",
		  "status=200 bytes_up=2 bytes_down=3 complete=1" },
		{ CALL, OK "Content-Length: 3\r\n\r\ny",
		  "status=200 bytes_up=2 bytes_down=1 complete=0" },
		{ CALL, OK "\r\ny", "status=200 bytes_up=2 bytes_down=1 complete=1" },
		{ CALL, "HTTP/1.1 199 Wait\r\n\r\n",
		  "status=199 bytes_up=2 bytes_down=0 complete=0" },
		{ CALL, "", "status=0 bytes_up=2 bytes_down=0 complete=0" },
	};

	for (size_t i = 0; i < COUNT_OF(rows); i++) {
		OPEN(.host = "api.openai.com");
		job_says(rows[i][0]);
		server_says(rows[i][1]);
		hangs_up(&rig.ends.server);
		EXPECT_TEXT(events(), "model.call path=/v1 %s\n", rows[i][2]);
	}
	OPEN(.host = "api.openai.com");
	job_says(spelt(TO("api.openai.com", "GET /%s") "\r\n", repeated("a", 1024)));
	rig_close();
	EXPECT_TEXT(events(), "model.call path=/%s status=0 *", repeated("a", 1023));
	OPEN(.host = "api.openai.com");
	job_says(TO("api.openai.com", "POST /") "Content-Length: 2\r\n\r\n");
	rig_close();
	EXPECT_NOTHING(events());
}

Test(response, only_one_that_has_content_must_be_readable)
{
#define GZIP "Content-Encoding: gzip\r\n"
	static const struct {
		const char *request, *response;
		bool passes;
	} rows[] = {
		{ GET, OK "Content-Encoding:\r\nContent-Encoding: Identity\r\n", true },
		{ GET, OK "Content-Encoding: x\r\n", false },
		{ GET, OK "Connect-Content-Encoding: gzip\r\n", false },
		{ GET, OK "Sec-WebSocket-Extensions: x\r\n", true },
		{ TO("api.test", "HEAD /"), OK GZIP, true },
		{ GET, "HTTP/1.1 204 None\r\n" GZIP, true },
		{ GET, "HTTP/1.1 304 Same\r\n" GZIP, true },
		{ GET, "HTTP/1.1 199 Wait\r\n" GZIP, true },
		{ GET, "HTTP/1.1 206 Part\r\nContent-Range: bytes 0-0/1\r\n", false },
		{ GET UPGRADE, "HTTP/1.1 101 Go\r\n" UPGRADE "Sec-WebSocket-Extensions: x\r\n",
		  false },
		{ GET UPGRADE, "HTTP/1.1 101 Go\r\nConnection: Upgrade\r\nUpgrade: h2c\r\n",
		  false },
	};

	for (size_t i = 0; i < COUNT_OF(rows); i++) {
		in_row(rows[i].response);
		OPEN();
		job_says(spelt("%s\r\n", rows[i].request));
		server_says(spelt("%s\r\n", rows[i].response));
		EXPECT_TEXT(job_got(), "%.12s*",
			    rows[i].passes ? rows[i].response : "HTTP/1.1 502");
		EXPECT_TEXT(events(), "%s",
			    rows[i].passes ? "" : "inspect.error error=the server *");
	}
	OPEN(.host = "free.test");
	job_says(TO("free.test", "GET /") "\r\n");
	server_says("HTTP/1.1 101 Go\r\n" UPGRADE "\r\n");
	EXPECT_TEXT(job_got(), "HTTP/1.1 502 *postern: the server switched to a protocol that "
			       "cannot be read\n<end>");
}

Test(response, ranges_are_offered_only_where_they_would_be_served)
{
	static const struct {
		const char *request, *unit;
		bool offered;
	} rows[] = {
		{ GET, "bytes", true },
		{ GET, "lines", false },
		{ GET "Range: bytes=1-\r\n", "bytes", true },
		{ GET "Range: x\r\n", "bytes", false },
		{ POST "Range: bytes=1-\r\n", "bytes", false },
		{ TO("api.test", "HEAD /") "Range: bytes=1-\r\n", "bytes", true },
	};

	for (size_t i = 0; i < COUNT_OF(rows); i++) {
		in_row(rows[i].request);
		OPEN();
		job_says(spelt("%s\r\n", rows[i].request));
		EXPECT(!strstr(server_got(), "if-range"));
		server_says(spelt(OK "Accept-Ranges: %s\r\n" EMPTY, rows[i].unit));
		EXPECT_TEXT(job_got(), OK "%s" EMPTY,
			    rows[i].offered ? "Accept-Ranges: bytes\r\n" : "");
	}
}

Test(response, a_value_across_the_edge_of_a_part_is_masked)
{
	for (int turn = 0; turn < 2; turn++) {
		OPEN();
		rig.bytewise = turn;
		job_says(GET "Range: bytes=25-29\r\n\r\n");
		server_says(
			"HTTP/1.1 206 Part\r\nContent-MD5: x\r\nContent-Digest: x\r\nKept: 1\r\n"
			"Content-Type: application/grpc\r\nContent-Length: 55\r\n"
			"Content-Range: bytes 0-54/55\r\n\r\n(" VALUE "-)" VALUE);
		EXPECT_TEXT(job_got(),
			    "HTTP/1.1 206 Part\r\nKept: 1\r\nContent-Type: application/grpc\r\n"
			    "Content-Length: 5\r\nContent-Range: bytes 25-29/55\r\n\r\n##-)#");
		EXPECT_TEXT(events(), REDACTED);
	}
}

Test(range, each_is_widened_and_granted_to_the_byte)
{
	static const char *const rows[][4] = {
		{ "Bytes=20-20", "10-30", "bytes 10-30/99", "bytes 20-20/99 skip 10 keep 1" },
		{ "bytes=11- 12", "1-22", "bytes 1-22/*", "bytes 11-12/* skip 10 keep 2" },
		{ "bytes=10-12", "0-22", "bytes 1-22/99", "refused" },
		{ "bytes=20-29", "10-39", "bytes 10-30/99", "bytes 20-20/99 skip 10 keep 1" },
		{ "bytes=20-29", "10-39", "bytes 10-29/99", "refused" },
		{ "bytes=0-", "0-", "bytes 0-0/1", "bytes 0-0/1 skip 0 keep 1" },
		{ "bytes=0-1", "0-11", "bytes 0-8/99", "refused" },
		{ "bytes=9-", "0-", "bytes 0-8/9", "bytes */9 skip 0 keep 0" },
		{ "bytes=-3", "-13", "bytes 86-98/99", "bytes 96-98/99 skip 10 keep 3" },
		{ "bytes=-9", "-19", "bytes 0-4/5", "bytes 0-4/5 skip 0 keep 5" },
		{ "bytes=-0", "-10", "bytes 0-4/*", "refused" },
		{ "bytes=0-1", "0-11", "lines 0-11/12", "malformed" },
		{ "bytes=0-1", "0-11", "bytes x-11/12", "malformed" },
		{ "bytes=0-1", "0-11", "bytes 0-x/12", "malformed" },
		{ "bytes=0-1", "0-11", "bytes 0-11/x", "malformed" },
		{ "bytes=0-1", "0-11", "bytes 0-11/11", "malformed" },
		{ "bytes=0-1", "0-11", "bytes 2-1/12", "malformed" },
		{ "lines=0-1" },
		{ "bytes=1" },
		{ "bytes=-" },
		{ "bytes=x-1" },
		{ "bytes=1-x" },
		{ "bytes=2-1" },
		{ "bytes=4611686018427387905-" },
	};

	for (size_t i = 0; i < COUNT_OF(rows); i++) {
		AUTO_BUF struct buf out = { 0 };
		struct range range = { 0 };

		in_row(spelt("%zu", i));
		EXPECT_NUMBER(range_widen(&range, cursor_of_text(rows[i][0]), 10, &out),
			      !!rows[i][1]);
		if (!rows[i][1])
			continue;
		EXPECT_TEXT(taken(&out), "bytes=%s", rows[i][1]);

		const err_t err = range_grant(&range, cursor_of_text(rows[i][2]), &out);

		buf_addf(&out, " skip %d keep %d", (int)range.skip, (int)range.keep);
		EXPECT_NUMBER(range.granted, err == ERR_NONE);
		cr_expect_str_eq(err == ERR_NONE      ? buf_text(&out)
				 : err == ERR_REFUSED ? "refused"
						      : "malformed",
				 rows[i][3], "row %zu", i);
	}
}

#define MESSAGE(flags) flags "%00%00%00%03sk-"

Test(grpc, only_its_own_types_are_read_as_messages)
{
	static const struct {
		const char *type;
		bool is_grpc;
	} rows[] = { { "application/grpc", true },           { "application/grpc;x", true },
		     { "application/grpc-web+proto", true }, { "application/grpc-web-text", false },
		     { "application/grpcx", false },         { "+", false } };

	for (size_t i = 0; i < COUNT_OF(rows); i++) {
		in_row(rows[i].type);
		OPEN();
		job_says(GET "\r\n");
		server_says(spelt(OK "Content-Type: %s\r\n\r\n%s", rows[i].type, MESSAGE("%00")));
		EXPECT_TEXT(job_got(), "*%%03%s", rows[i].is_grpc ? "sk-" : "");
	}
}

Test(grpc, no_byte_of_a_message_waits_for_the_next)
{
#define GRPC "Content-Type: application/grpc\r\n"
	const char *body = spelt("%s%%00%%00%%00%%00%%00%%80%%00%%00%%01%%02%ssk-", MESSAGE("%00"),
				 repeated("!", 255));

	for (int turn = 0; turn < 2; turn++) {
		OPEN();
		rig.bytewise = turn;
		job_says(
			spelt(POST GRPC "Content-Length: 99999\r\n\r\n%s%s", body, MESSAGE("%01")));
		EXPECT_TEXT(server_got(), "*" ADDED "%s%s", body, MESSAGE("%01"));
		server_says(spelt(OK GRPC "\r\n%s", body));
		EXPECT_TEXT(job_got(), OK GRPC "\r\n%s", body);
		server_says("%00%00%00%00%1a" VALUE);
		EXPECT_TEXT(job_got(), "%%00%%00%%00%%00%%1a" MASKED);
		job_says("%02");
		EXPECT_TEXT(events(), REDACTED DENIED("framing", "gRPC"));
	}
	OPEN(.host = "free.test");
	job_says(TO("free.test", "GET /") "\r\n");
	server_says(OK GRPC "\r\n" MESSAGE("%02"));
	EXPECT_TEXT(job_got(), "*%s", MESSAGE("%02"));
	OPEN(.host = "free.test");
	job_says(TO("free.test", "GET /") "\r\n");
	server_says("HTTP/1.1 206 Part\r\n" GRPC "\r\n" MESSAGE("%00") "Zq8/Vb+3mN_x7?Lr2Ty~Hd5 ");
	EXPECT_TEXT(job_got(), "*" MASKED " ");
	OPEN(.no_secrets = true);
	job_says(POST GRPC "Content-Length: 1\r\n\r\n!");
	EXPECT_TEXT(server_got(), "*!");
}

/* The parsers refuse these too, so they are put to the exchange directly. */
Test(exchange, it_trusts_no_parser_with_a_second_host_or_a_framing_trailer)
{
	AUTO_BUF struct buf fields = { 0 }, target = { 0 }, out = { .secret = true };
	struct exchange exchange = { .connection = &rig.connection };
	struct request request = { bytes_of("GET"), bytes_of("/"), bytes_of(""), bytes_of("") };

	OPEN();
	for (int hosts = 0; hosts <= 2; hosts++) {
		request.headers = buf_view(&fields);
		EXPECT_NUMBER(exchange_request(&exchange, &request, &target, &out),
			      hosts == 1 ? ERR_NONE : ERR_REFUSED);
		headers_add_text(&fields, "host", "api.test");
	}
	headers_add_text(&fields, "content-length", "1");
	headers_add_text(&fields, "transfer-encoding", "chunked");
	buf_fini(&out);
	EXPECT(!exchange_trailers(&exchange, UP, buf_view(&fields), &out) && out.len == 0);
	exchange_finish(&exchange);
}

Test(exchange, each_step_says_that_its_output_was_lost)
{
	struct exchange exchange = { .connection = &rig.connection };
	const struct request request = { bytes_of("GET"), bytes_of("/"), bytes_of("api.test"),
					 bytes_of("") };
	struct buf lost = { .failed = true };
	struct websocket socket = { 0 };
	struct cursor none = bytes_of("");

	for (int ruled = 0; ruled < 2; ruled++) {
		AUTO_BUF struct buf kept = { 0 }, other = { 0 };

		OPEN(.deny = ruled ? "* api.test/closed" : NULL);
		EXPECT(exchange_request(&exchange, &request, &lost, &kept));
		EXPECT_NUMBER(exchange_request(&exchange, &request, &other, &lost), ERR_MEMORY);
	}
	EXPECT_NUMBER(exchange_response(&exchange, 200, none, &lost), ERR_MEMORY);
	EXPECT_NUMBER(exchange_body(&exchange, DOWN, none, true, &lost), ERR_MEMORY);
	EXPECT_NUMBER(exchange_trailers(&exchange, DOWN, none, &lost), ERR_MEMORY);
	EXPECT_NUMBER(websocket_pass(&socket, &exchange, DOWN, &none, &lost), ERR_MEMORY);
	for (int turn = 0; turn < 4; turn++) {
		OPEN(.type = turn < 2 ? &relay_http1 : &relay_http2);
		(turn % 2 ? &rig.ends.job : &rig.ends.server)->out.failed = true;
		step();
		EXPECT_NUMBER(rig.next, INSPECT_CUT);
	}
}

Test(exchange, a_value_stays_masked_where_another_begins_or_lies_within_it)
{
	static const char *const rows[][2] = {
		{ "Zq8/Vb+3mN_x7?Lr", "!" },
		{ "Ty~Hd5-and-more-of-it", "-and-less!" },
		{ "5-and-more-of-it", "-and-less!" },
	};
	enum renewed outcome;

	for (size_t i = 0; i < 2 * COUNT_OF(rows); i++) {
		OPEN();
		EXPECT(!vault_renew(&rig.vault, 1, cursor_of_text(rows[i / 2][0]), &outcome));
		EXPECT(!vault_renew(&rig.vault, 1, cursor_of_text(rows[0][0]), &outcome));
		job_says(GET "\r\n");
		rig.bytewise = i % 2;
		server_says(OK "\r\n(" VALUE);
		server_says(rows[i / 2][1]);
		EXPECT_TEXT(job_got(), OK "\r\n(" MASKED "%s", rows[i / 2][1]);
		EXPECT_TEXT(events(), REDACTED);
	}
}
