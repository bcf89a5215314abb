/* Plain HTTP, through the proxy port and within a tunnel to port 80. */
#include "tests/doors/rig.h"

#define CHECKED .check = NAME_CHECK_HTTP, .check_enforced = true
#define HEAD_OF(line, fields) line " HTTP/1.1\r\nHost: a.test\r\n" fields "\r\n"
#define GET HEAD_OF("GET /", "")
#define PROXY_GET HEAD_OF("GET http://a.test/", "")
#define OK "HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok"
#define UPGRADE(to) "Connection: Upgrade\r\nUpgrade: " to "\r\n"
#define SWITCHED "HTTP/1.1 101 Switching\r\n" UPGRADE("websocket") "\r\n"
#define FOREIGN "GET / HTTP/1.1\r\nHost: b.test\r\n\r\n"

enum { PLENTY = 32 << 20 };

static struct pair checked_tunnel(void)
{
	return TUNNEL("a.test:80", CHECKED);
}

static void expect_exchange(struct pair pair, const char *request, const char *response)
{
	sends(pair.job, request);
	EXPECT_TEXT(got(pair.server), "%s", request);
	sends(pair.server, response);
	EXPECT_TEXT(got(pair.job), "%s", response);
}

static struct pair proxied(const char *request, struct signer_answer answer)
{
	const int job = job_at(LISTENER_HTTP);

	sends(job, request);
	EXPECT_TEXT(signer_heard(), "*ask * http a.test:80\n");
	answer.answer = ANSWER_ALLOW;
	return (struct pair){ job, allow(answer) };
}

Test(plain_http, a_request_must_name_the_allowed_host_wherever_it_names_one, .init = start)
{
	static const struct {
		const char *request, *passed, *reason;
	} rows[] = {
		{ GET, GET, NULL },
		{ HEAD_OF("OPTIONS *", ""), HEAD_OF("OPTIONS *", ""), NULL },
		{ PROXY_GET, GET, NULL },
		{ "GET http://a.test/ HTTP/1.0\r\n\r\n", "GET / HTTP/1.0\r\nHost: a.test\r\n\r\n",
		  NULL },
		{ "GET / HTTP/1.1\r\nHost: A.test.corp:80\r\n\r\n", "*Host: A.test.corp:80\r\n\r\n",
		  NULL },
		{ FOREIGN, NULL, "Host names b.test" },
		{ HEAD_OF("GET http://b.test/", ""), NULL, "Host names b.test" },
		{ "GET http://a.test/ HTTP/1.1\r\nHost: b.test\r\n\r\n", NULL,
		  "Host names b.test" },
		{ HEAD_OF("GET http://me@a.test/", ""), NULL, "Host names no valid host" },
		{ "GET / HTTP/1.0\r\n\r\n", NULL, "Host names no valid host" },
		{ "GET / HTTP/1.1\r\nHost: a..test\r\n\r\n", NULL, "Host names no valid host" },
		{ HEAD_OF("CONNECT a.test:80", ""), NULL, "Host names no valid host" },
		{ HEAD_OF("CONNECT /", ""), NULL, "" },
		{ "SSH-2.0-x\r\n", NULL,
		  "lets only HTTP through this port, and this is no request that can be read" },
	};

	for (size_t i = 0; i < COUNT_OF(rows); i++) {
		const struct pair pair = TUNNEL("a.test:80", CHECKED, .text = "a.test.corp");

		in_row(rows[i].request);
		sends(pair.job, rows[i].request);
		EXPECT_TEXT(got(pair.server), "%s", rows[i].passed ?: "<end>");
		if (rows[i].passed) {
			EXPECT_TEXT(signer_heard(), "open %zu\n", i + 1);
			continue;
		}
		EXPECT_TEXT(got(pair.job),
			    "HTTP/1.1 403 *%s (rule: name_check); to allow it: --allow "
			    "a.test.corp:80\n<end>",
			    rows[i].reason);
		EXPECT_TEXT(signer_heard_at_once(),
			    "refuse %zu connect a.test.corp:80 name_check: *%s [--allow "
			    "a.test.corp:80]\n",
			    i + 1, rows[i].reason);
	}
}

Test(plain_http, the_signers_answer_says_what_a_foreign_host_means, .init = start)
{
	static const struct {
		enum name_check check;
		bool enforced;
		const char *host, *recorded;
	} rows[] = {
		{ NAME_CHECK_NONE, true, "b.test", "open *down=0\n" },
		{ NAME_CHECK_HTTP, false, "a.test", "open *down=0\n" },
		{ NAME_CHECK_HTTP, false, "b.test", "open *down=0 mismatch\n" },
		{ NAME_CHECK_TLS, false, "a.test", "open *down=0 mismatch\n" },
		{ NAME_CHECK_HTTP, true, "b.test", "refuse * http *Host names b.test *" },
		{ NAME_CHECK_TLS, true, "a.test", "refuse *only TLS *this is plain HTTP *" },
	};

	for (size_t i = 0; i < COUNT_OF(rows); i++) {
		const struct pair pair = proxied(
			spelt("GET http://a.test/ HTTP/1.1\r\nHost: %s\r\n\r\n", rows[i].host),
			(struct signer_answer){ .check = rows[i].check,
						.check_enforced = rows[i].enforced });

		in_row(spelt("%zu", i));
		EXPECT_TEXT(got(pair.server), "%s", *rows[i].recorded == 'o' ? GET : "<end>");
		leaves(pair.server);
		EXPECT_TEXT(signer_heard(), "%s", rows[i].recorded);
	}
}

Test(plain_http, a_connection_is_used_again_only_for_the_same_place, .init = start)
{
	static const struct {
		const char *server_says, *next, *recorded;
	} rows[] = {
		{ "", HEAD_OF("GET http://A.test:80/", ""), "" },
		{ "", HEAD_OF("GET http://a.test:81/", ""), "close *\nask * http a.test:81\n" },
		{ "", HEAD_OF("GET http://b.test/", ""), "close *\nask * http b.test:80\n" },
		{ "", HEAD_OF("GET http://a..test/", ""), "close *\nrefuse * http a..test:80 *" },
		{ "", HEAD_OF("CONNECT a.test:80", ""), "close *\nask * connect a.test:80\n" },
		{ "", GET, "close *\n" },
		{ "x", PROXY_GET, "close *\nask * http a.test:80\n" },
		{ NULL, PROXY_GET, "close *\nask * http a.test:80\n" },
	};

	for (size_t i = 0; i < COUNT_OF(rows); i++) {
		const struct pair pair = proxied(
			PROXY_GET, (struct signer_answer){ CHECKED, .text = "a.test.corp" });

		in_row(spelt("%zu", i));
		EXPECT_TEXT(got(pair.server), GET);
		sends(pair.server, OK);
		EXPECT_TEXT(got(pair.job), OK);
		pass_ms(5 * (uint64_t)HANDSHAKE_MS);
		EXPECT_TEXT(signer_heard(), "open *\n");
		if (rows[i].server_says)
			sends(pair.server, rows[i].server_says);
		else
			ends(pair.server);
		sends(pair.job, rows[i].next);
		EXPECT_TEXT(got(pair.server), "%s", i == 0 ? "GET / HTTP/1.1\r\n*\r\n" : "<end>");
		EXPECT_TEXT(signer_heard(), "%s", rows[i].recorded);
	}
}

/* A foreign request follows each exchange. It must never reach the server. */
Test(plain_http, an_exchange_ends_where_its_framing_says_however_it_is_split, .init = start)
{
	static const struct {
		const char *request, *response;
		enum { JUDGED, CLOSED, WAITS } next;
	} rows[] = {
		{ GET, OK, JUDGED },
		{ HEAD_OF("HEAD /", ""), "HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\n", JUDGED },
		{ HEAD_OF("PUT /", "Content-Length: 3\r\n") "abc", "HTTP/1.1 100 Go\r\n\r\n" OK,
		  JUDGED },
		{ GET, "HTTP/1.0 199 Wait\r\n\r\n" OK, JUDGED },
		{ HEAD_OF("PUT /", "Transfer-Encoding: chunked\r\n") "1\r\na\r\n0\r\n\r\n",
		  "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nok\r\n0\r\n\r\n",
		  JUDGED },
		{ HEAD_OF("GET /", UPGRADE("websocket")), OK, JUDGED },
		{ HEAD_OF("GET /", "Connection: close\r\n"), OK, CLOSED },
		{ GET, "HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: 1\r\n\r\na",
		  CLOSED },
		{ GET, "HTTP/1.1 200 OK\r\n\r\nuntil it closes", WAITS },
		{ GET, "no response at all\r\n\r\n" OK, WAITS },
		{ GET, SWITCHED, WAITS },
	};

	for (size_t i = 0; i < 2 * COUNT_OF(rows); i++) {
		const char *request = rows[i / 2].request, *response = rows[i / 2].response;
		const struct pair pair = checked_tunnel();
		const int step = i % 2 ? 1 : 1000;

		in_row(spelt("%zu", i));
		for (size_t at = 0; at < strlen(request); at += (size_t)step)
			sends(pair.job, spelt("%.*s", step, request + at));
		sends(pair.job, FOREIGN);
		pass_ms(5 * (uint64_t)HANDSHAKE_MS);
		for (size_t at = 0; at < strlen(response); at += (size_t)step)
			sends(pair.server, spelt("%.*s", step, response + at));
		EXPECT_TEXT(got(pair.server), "%s%s", request,
			    rows[i / 2].next == WAITS ? "" : "<*>");
		if (rows[i / 2].next == WAITS)
			ends(pair.server);
		EXPECT_TEXT(got(pair.job), "%s%s<end>", response,
			    rows[i / 2].next == JUDGED ? "HTTP/1.1 403 *names b.test*" : "");
		EXPECT_TEXT(signer_heard(), "open *close * up=%zu down=%zu\n", strlen(request),
			    strlen(response));
	}
}

Test(plain_http, only_an_agreed_websocket_leaves_the_checks_behind, .init = start)
{
	struct pair pair = checked_tunnel();

	sends(pair.job,
	      HEAD_OF("GET /", UPGRADE("h2c") "Upgrade: WebSocket\r\nLast: 1\r\n") "first");
	EXPECT_TEXT(got(pair.server), HEAD_OF("GET /", UPGRADE("WebSocket") "Last: 1\r\n"));
	sends(pair.server, SWITCHED "hello");
	EXPECT_TEXT(got(pair.job), SWITCHED "hello");
	EXPECT_TEXT(got(pair.server), "first");
	expect_exchange(pair, "any", "thing");

	pair = checked_tunnel();
	sends(pair.job, HEAD_OF("GET /", UPGRADE("h2c")) "PRI");
	sends(pair.server, SWITCHED);
	EXPECT_TEXT(got(pair.server), HEAD_OF("GET /", "Connection: Upgrade\r\n"));

	pair = checked_tunnel();
	expect_exchange(pair, HEAD_OF("PUT /", UPGRADE("websocket") "Content-Length: 2\r\n") "a",
			SWITCHED);
	sends(pair.job, "b" FOREIGN);
	EXPECT_TEXT(got(pair.server), "b");

	/* Under default allow there is no other host to keep it from. */
	pair = proxied(HEAD_OF("GET http://a.test/", UPGRADE("h2c")), (struct signer_answer){ 0 });
	EXPECT_TEXT(got(pair.server), HEAD_OF("GET /", UPGRADE("h2c")));
}

Test(plain_http, long_bodies_wait_for_their_readers_and_keep_their_ends, .init = start)
{
	enum { BODY = 3000000 };
	const struct pair pair = checked_tunnel();

	for (int turn = 0; turn < 2; turn++) {
		struct flow up = { .from = pair.job, .to = pair.server };
		struct flow down = { .from = pair.server, .to = pair.job };

		expect_exchange(pair, HEAD_OF("PUT /", "Content-Length: 3000000\r\n"),
				"HTTP/1.1 200 OK\r\nContent-Length: 3000000\r\n\r\n");
		fill(&up, BODY);
		fill(&down, BODY);
		EXPECT(up.sent < BODY && down.sent < BODY);
		pour(turn ? &up : &down, BODY);
		pour(turn ? &down : &up, BODY);
	}

	struct flow up = { .from = pair.job }, down = { .from = pair.server };

	sends(pair.job, HEAD_OF("PUT /", "Transfer-Encoding: chunked\r\n") "fffffff\r\n");
	fill(&up, PLENTY);
	sends(pair.server, "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\nfffffff\r\n");
	EXPECT_TEXT(got(pair.job), "HTTP/1.1 200 *fffffff\r\n");
	down.to = pair.job;
	fill(&down, PLENTY);
	EXPECT(up.sent < BODY && down.sent < BODY);
	pour(&down, down.sent);
}

Test(plain_http, each_end_may_leave_at_each_point, .init = start)
{
	static const struct {
		const char *request, *response;
		bool by_job, reset;
		const char *other_gets, *recorded;
	} rows[] = {
		{ "", "", true, false, "<end>", "open *close *" },
		{ "GE", "", true, false, "<end>", "error * the job closed the connection first\n" },
		{ "", "", false, false, "HTTP/1.1 502 *<end>",
		  "error * the server closed before *" },
		{ GET, "", true, false, GET "<end>", "open *" },
		{ GET, "", true, true, GET "<reset>", "open *close *" },
		{ GET, "", false, false, "<end>", "open *close *" },
		{ GET, "HTTP/1.1 2", false, true, "HTTP/1.1 2<reset>", "open *close *" },
		{ GET, OK, true, false, GET "<end>", "open *close *" },
		{ GET "GE", OK, true, false, GET "<end>", "open *close *" },
		{ GET, OK, false, false, OK "<end>", "open *close *" },
		{ HEAD_OF("PUT /", "Content-Length: 9\r\n"), OK, false, true, OK "<end>",
		  "open *close *" },
	};

	for (size_t i = 0; i < COUNT_OF(rows); i++) {
		const struct pair pair = checked_tunnel();

		in_row(spelt("%zu", i));
		sends(pair.job, rows[i].request);
		sends(pair.server, rows[i].response);
		(rows[i].reset ? resets : ends)(rows[i].by_job ? pair.job : pair.server);
		EXPECT_TEXT(got(rows[i].by_job ? pair.server : pair.job), "%s", rows[i].other_gets);
		EXPECT_TEXT(signer_heard(), "%s", rows[i].recorded);
	}
}

Test(plain_http, a_server_speaks_only_when_it_is_asked, .init = start)
{
	struct pair pair = checked_tunnel();

	sends(pair.server, "2");
	EXPECT_TEXT(got(pair.job), "HTTP/1.1 403 *this server speaks first*<end>");
	pair = checked_tunnel();
	expect_exchange(pair, GET, OK);
	sends(pair.server, "H");
	EXPECT_TEXT(got(pair.job), "<end>");

	/* At the proxy port the request has come already. */
	pair.job = job_at(LISTENER_HTTP);
	sends(pair.job, PROXY_GET);
	EXPECT_TEXT(signer_heard(), "*ask 3 *");
	ANSWER(.answer = ANSWER_ALLOW, CHECKED);
	EXPECT_TEXT(got(path_connects(3, "HTTP/1.1 2")), GET);
	EXPECT_TEXT(got(pair.job), "HTTP/1.1 2");
}

Test(plain_http, a_later_head_has_the_same_time_and_size_as_the_first, .init = start)
{
	const struct pair slow = checked_tunnel(), large = checked_tunnel();
	const struct pair direct = proxied(PROXY_GET, (struct signer_answer){ CHECKED });

	expect_exchange(slow, GET, OK);
	expect_exchange(large, GET, OK);
	sends(direct.server, OK);
	pass_ms(5 * (uint64_t)HANDSHAKE_MS);
	expect_exchange(large, spelt(HEAD_OF("GET /", "A: %s\r\n"), repeated("a", 65536 - 37)), OK);
	sends(large.job, repeated("\n", 65537));
	EXPECT_TEXT(got(large.job), "HTTP/1.1 403 *");
	sends(slow.job, "G");
	sends(direct.job, "G");
	pass_ms(HANDSHAKE_MS);
	EXPECT_TEXT(got(slow.job), "HTTP/1.1 502 *the handshake took too long\n<end>");
	EXPECT_TEXT(got(direct.job), OK "HTTP/1.1 503 *<end>");
}

Test(plain_http, a_bad_body_is_refused_but_never_inside_a_response, .init = start)
{
	for (int begun = 0; begun < 2; begun++) {
		const struct pair pair = checked_tunnel();

		expect_exchange(pair, HEAD_OF("PUT /", "Transfer-Encoding: chunked\r\n"),
				begun ? "H" : "");
		sends(pair.job, "no size\r\n");
		EXPECT_TEXT(got(pair.server), "<end>");
		EXPECT_TEXT(got(pair.job), "%s", begun ? "<reset>" : "HTTP/1.1 400 *<end>");
		EXPECT_TEXT(signer_heard_later(), "open *close *what=malformed_request count=1\n");
	}
}

Test(plain_http, a_response_is_delivered_whole_before_anything_follows_it, .init = start)
{
	static const char *const heads[] = {
		"HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: 600000\r\n\r\n",
		"HTTP/1.1 200 OK\r\n\r\n",
	};

	for (size_t i = 0; i < COUNT_OF(heads); i++) {
		const struct pair pair = checked_tunnel();
		struct flow down = { .from = pair.server, .to = pair.job };

		expect_exchange(pair, GET, heads[i]);
		for (fill(&down, 600000); down.sent < 600000; fill(&down, 600000))
			pour(&down, down.received + 20000);
		ends(pair.server);
		pour(&down, 600000);
		EXPECT_TEXT(got(pair.job), "<end>");
	}

	/* The end of the job's stream waits behind its next request. */
	const struct pair pair = checked_tunnel();

	order(DOORS_HOLD, "%01tick");
	sends(pair.job, GET GET);
	ends(pair.job);
	order(DOORS_HOLD, "%00tock");
	EXPECT_TEXT(got(pair.server), GET);
	sends(pair.server, OK);
	EXPECT_TEXT(got(pair.server), GET "<end>");
}
