/* From a greeting to an open connection, and each way in which that can fail. */
#include "path/handover.h"
#include "tests/doors/rig.h"

#include <sys/socket.h>

#define SOCKS_NAME "%05%01%00%03%06a.test%00%16"
#define BLOCKED(what) "wall.blocked what=" what " count=1\n"

static void sends_bytewise(int fd, const char *text)
{
	for (struct cursor bytes = bytes_of(text); bytes.left > 0; bytes.at++, bytes.left--)
		sends(fd, text_of(cursor_of(bytes.at, 1)));
}

Test(greeting, each_is_read_whole_or_byte_by_byte, .init = start)
{
	static const struct {
		enum listener_kind kind;
		const char *sent, *ask, *reply;
	} rows[] = {
		{ LISTENER_HTTP, "CONNECT A.test.:22 HTTP/1.1\r\n\r\n", "connect a.test:22",
		  CONNECTED },
		{ LISTENER_SOCKS, "%05%01%00" SOCKS_NAME, "socks a.test:22",
		  "%05%00%05%00%00%01*" },
		{ LISTENER_SOCKS, "%05%02%02%00%05%01%00%03%04abcd%ff%ff", "socks abcd:65535",
		  "%05%00%05%00%00%01*" },
		{ LISTENER_SOCKS, "%05%01%02%01%01u%01p%05%01%00%01abcd%00%01",
		  "socks 97.98.99.100:1", "%05%02%01%00%05%00%00%01*" },
		{ LISTENER_CAPTURE, "", "capture 127.0.0.2:* own=127.0.0.2", "" },
		{ LISTENER_FORWARD, "", "forward 127.0.0.1:*", "" },
		{ LISTENER_PUBLISH, "", "publish 127.0.0.1:*", "" },
	};

	for (size_t i = 0; i < 2 * COUNT_OF(rows); i++) {
		const int job = job_at(rows[i / 2].kind);

		in_row(rows[i / 2].ask);
		(i % 2 ? sends_bytewise : sends)(job, spelt("%searly", rows[i / 2].sent));

		const char *ask = signer_heard_at_once();

		EXPECT_TEXT(ask, "ask %zu %s\n", i + 1, rows[i / 2].ask);
		EXPECT_NUMBER(strstr(ask, "own") != NULL, rows[i / 2].kind == LISTENER_CAPTURE);

		const int server = ALLOW();

		EXPECT_TEXT(got(job), "%s", rows[i / 2].reply);
		EXPECT_TEXT(got(server), "early");
		leaves(job);
		leaves(server);
		EXPECT_TEXT(signer_heard(), "open %zu\nclose %zu up=5 down=0\n", i + 1, i + 1);
		EXPECT_NUMBER(sockets_held(), 0);
	}
	listen_at(LISTENER_CAPTURE, 1);
	order(DOORS_HOLD, "%01tick");

	const int straight = job_at(LISTENER_CAPTURE);

	order(DOORS_HOLD, "%00tock");
	EXPECT_TEXT(got(straight), "<reset>");
	EXPECT_NOTHING(signer_heard_later());
}

struct refusal {
	enum listener_kind kind;
	const char *sent, *reply, *recorded;
};

static void expect_each(const struct refusal *rows, size_t count)
{
	for (const struct refusal *row = rows; row < rows + count; row++) {
		const int job = job_at(row->kind);

		in_row(row->sent);
		sends(job, row->sent);
		EXPECT_TEXT(got(job), "%s", row->reply);
		EXPECT_TEXT(signer_heard_later(), "%s", row->recorded);
	}
}

#define GET(target) "GET " target " HTTP/1.1\r\nHost: a.test\r\n\r\n"
#define BAD_REQUEST(text) \
	"HTTP/1.1 400 Bad Request\r\n*" text "*<end>", BLOCKED("malformed_request")
#define BAD_HOST(shown)                                                               \
	"HTTP/1.1 403 Forbidden\r\n*denied " shown ": * (rule: invalid_host)\n<end>", \
		"refuse * " shown " invalid_host: * []\n"
#define BAD_SOCKS_HOST(shown) "%05%00%05%02*<end>", "refuse * socks " shown " invalid_host: *"

Test(greeting, a_bad_one_is_answered_and_recorded_without_its_content, .init = start)
{
	const struct refusal rows[] = {
		{ LISTENER_HTTP, "%16%03%01", BAD_REQUEST("postern: ") },
		{ LISTENER_HTTP, GET("/"), BAD_REQUEST("takes CONNECT") },
		{ LISTENER_HTTP, GET("https://a.test/"), BAD_REQUEST("takes CONNECT") },
		{ LISTENER_HTTP, GET("http://me@a.test/"), BAD_REQUEST("no user name") },
		{ LISTENER_HTTP, spelt("%sG", repeated("\n", 65536)), BAD_REQUEST("") },
		{ LISTENER_HTTP, GET("http://a..test/private"), BAD_HOST("a..test:80") },
		{ LISTENER_HTTP, GET("http://a..test:65535/"), BAD_HOST("a..test:65535") },
		{ LISTENER_HTTP, GET("http://a.test:65536/"), BAD_HOST("a.test:65536:80") },
		{ LISTENER_HTTP, "CONNECT a.test HTTP/1.1\r\n\r\n", BAD_HOST("a.test:0") },
		{ LISTENER_SOCKS, "%04%01", "<end>", BLOCKED("malformed_request") },
		{ LISTENER_SOCKS, "%05%01%01", "%05%ff<end>", BLOCKED("proxy_login") },
		{ LISTENER_SOCKS, "%05%01%02%02", "%05%02<end>", BLOCKED("malformed_request") },
		{ LISTENER_SOCKS, "%05%01%00%04%01%00%01", "%05%00<end>",
		  BLOCKED("malformed_request") },
		{ LISTENER_SOCKS, "%05%01%00%05%02%00%01abcd%00%01", "%05%00%05%07*<end>",
		  BLOCKED("malformed_request") },
		{ LISTENER_SOCKS, "%05%01%00%05%01%00%03%05a/key%00%01", BAD_SOCKS_HOST("a:1") },
		{ LISTENER_SOCKS, "%05%01%00%05%01%00%03%05a?key%00%01", BAD_SOCKS_HOST("a:1") },
		{ LISTENER_SOCKS, "%05%01%00%05%01%00%03%05a#key%00%01", BAD_SOCKS_HOST("a:1") },
		{ LISTENER_SOCKS, "%05%01%00%05%01%00%03%07u@key@a%00%01", BAD_SOCKS_HOST("@a:1") },
		{ LISTENER_SOCKS, "%05%01%00%05%01%00%03%03a%00b%00%01", BAD_SOCKS_HOST("a?b:1") },
		{ LISTENER_SOCKS,
		  spelt("%%05%%01%%00%%05%%01%%00%%03%%ff%s%%00%%01", repeated("a", 255)),
		  "%05%00%05%02*<end>", spelt("refuse 10 socks %s:1 *", repeated("a", 253)) },
	};

	expect_each(rows, COUNT_OF(rows));
	(void)asks_for("a..test:1");
	EXPECT_TEXT(signer_heard_at_once(), "refuse 11 connect *");
}

#define LOGIN(fields) LISTENER_HTTP, "CONNECT a.test:22 HTTP/1.1\r\n" fields "\r\n"
#define WITH(value) "Proxy-Authorization: " value "\r\n"
#define TOKEN "cG9zdGVybjp0b2tlbg=="
#define NO_ENTRY "HTTP/1.1 407 *\r\nProxy-Authenticate: Basic *<end>", BLOCKED("proxy_login")
#define PASSWORD(counted) LISTENER_SOCKS, "%05%02%00%02%01%01u" counted SOCKS_NAME
#define NO_SOCKS_ENTRY "%05%02%01%01<end>", BLOCKED("proxy_login")

Test(greeting, only_the_whole_token_opens_a_door_that_has_one)
{
	static const struct refusal rows[] = {
		{ LOGIN(""), NO_ENTRY },
		{ LOGIN(WITH(TOKEN)), NO_ENTRY },
		{ LOGIN(WITH("Bearer " TOKEN)), NO_ENTRY },
		{ LOGIN(WITH("Basic cG9zdGVybjp0b2tlbg=")), NO_ENTRY },
		{ LOGIN(WITH("Basic " TOKEN "=")), NO_ENTRY },
		{ LOGIN(WITH("Basic bG9zdGVybjp0b2tlbg==")), NO_ENTRY },
		{ LOGIN(WITH("Basic x") WITH("Basic " TOKEN)), NO_ENTRY },
		{ LOGIN(WITH("basic  " TOKEN)), "", "ask 1 connect a.test:22\n" },
		{ LISTENER_SOCKS, "%05%01%00" SOCKS_NAME, "%05%ff<end>", BLOCKED("proxy_login") },
		{ PASSWORD("%04toke"), NO_SOCKS_ENTRY },
		{ PASSWORD("%06tokens"), NO_SOCKS_ENTRY },
		{ PASSWORD("%05Token"), NO_SOCKS_ENTRY },
		{ PASSWORD("%05tokeN"), NO_SOCKS_ENTRY },
		{ PASSWORD("%05token"), "%05%02%01%00", "ask 2 socks a.test:22\n" },
	};

	memcpy(rig.setup.token, "token", 6);
	start();
	expect_each(rows, COUNT_OF(rows));
}

Test(greeting, one_that_stalls_or_is_given_up_is_ended, .init = start)
{
	const int spare = job_at(LISTENER_HTTP), http = job_at(LISTENER_HTTP);
	const int socks = job_at(LISTENER_SOCKS), given_up = job_at(LISTENER_HTTP);

	sends(given_up, "GET ");
	ends(given_up);
	EXPECT_TEXT(got(given_up), "<end>");
	pass_ms(HANDSHAKE_MS - 1);
	sends(http, "G");
	sends(socks, "%05");
	EXPECT_NUMBER(sockets_held(), 3);
	EXPECT_NOTHING(got(http));
	pass_ms(1);
	EXPECT_TEXT(got(spare), "<end>");
	EXPECT_TEXT(got(http),
		    "HTTP/1.1 503 Service Unavailable\r\n*took too long to arrive\n<end>");
	EXPECT_TEXT(got(socks), SOCKS_STATUS("01") "<end>");

	/* Whatever else they send is read, so that no reset takes the reply from them. */
	struct flow rest = { .from = http };

	fill(&rest, 1 << 20);
	EXPECT_NUMBER(rest.sent, 1 << 20);
	resets(socks);
	pass_ms(HANDSHAKE_MS - 1);
	EXPECT_NUMBER(sockets_held(), 1);
	pass_ms(1);
	EXPECT_NUMBER(sockets_held(), 0);
	EXPECT_TEXT(signer_heard(), "wall.blocked what=handshake_limit count=2\n");
}

Test(greeting, a_head_may_be_as_long_as_the_limit, .init = start)
{
	const int job = job_at(LISTENER_HTTP);

	sends(job, spelt("CONNECT a.test:22 HTTP/1.1\r\nA: %s\r\n\r\n", repeated("a", 65536 - 35)));
	EXPECT_TEXT(signer_heard(), "ask 1 connect a.test:22\n");
}

Test(attempt, a_refusal_comes_in_the_protocol_that_the_job_spoke, .init = start)
{
	static const struct {
		enum listener_kind kind;
		const char *sent, *denied, *failed;
	} rows[] = {
		{ LISTENER_HTTP, "CONNECT a.test:22 HTTP/1.1\r\n\r\n",
		  "HTTP/1.1 403 Forbidden\r\n*nosniff\r\n*\r\n\r\npostern: because\n<end>",
		  "HTTP/1.1 502 Bad Gateway\r\n*\r\n\r\npostern: because\n<end>" },
		{ LISTENER_HTTP, GET("http://a.test:81/"), "HTTP/1.1 403 *<end>",
		  "HTTP/1.1 502 *<end>" },
		{ LISTENER_SOCKS, "%05%01%00" SOCKS_NAME, "%05%00%05%02*<end>",
		  "%05%00%05%04*<end>" },
		{ LISTENER_CAPTURE, "", "<reset>", "<reset>" },
		{ LISTENER_FORWARD, "", "<reset>", "<reset>" },
		{ LISTENER_PUBLISH, "", "<reset>", "<reset>" },
	};

	for (size_t i = 0; i < 3 * COUNT_OF(rows); i++) {
		const int job = job_at(rows[i / 3].kind);

		in_row(spelt("%zu", i));
		sends(job, rows[i / 3].sent);
		EXPECT_TEXT(signer_heard(), "ask %zu *", i + 1);
		if (i % 3 < 2) {
			ANSWER(.answer = i % 3 ? ANSWER_FAIL : ANSWER_DENY, .text = "because");
			EXPECT_NOTHING(signer_heard());
		} else {
			ANSWER(.answer = ANSWER_ALLOW);
			path_fails(i + 1, "because");
			EXPECT_TEXT(signer_heard_at_once(), "error %zu because\n", i + 1);
		}
		EXPECT_TEXT(got(job), "%s", i % 3 ? rows[i / 3].failed : rows[i / 3].denied);

		/* What comes for an attempt that has ended is dropped. */
		EXPECT_TEXT(got(ALLOW()), "<end>");
		leaves(job);
		EXPECT_NUMBER(sockets_held(), 0);
	}
}

Test(attempt, a_socket_carries_nothing_before_the_signers_answer, .init = start)
{
	for (uint64_t conn = 1; conn <= 2; conn++) {
		const int job = asks_for("a.test:22"), server = path_connects(conn, "h");

		sends(job, "early");
		EXPECT_TEXT(got(path_connects(conn, "second")), "<end>");
		pass_ms(5 * (uint64_t)HANDSHAKE_MS);
		EXPECT_TEXT(signer_heard(), "ask %d *22\n", (int)conn);
		ANSWER(.answer = ANSWER_RESOLVE);
		EXPECT_NOTHING(got(job));
		EXPECT_NOTHING(got(server));
		ANSWER(.answer = conn == 1 ? ANSWER_DENY : ANSWER_OWN);
		EXPECT_TEXT(got(job), "%s", conn == 1 ? "HTTP/1.1 403 *<end>" : CONNECTED "h");
		EXPECT_TEXT(got(server), "%s", conn == 1 ? "<end>" : "early");
		if (conn == 1)
			continue;
		ANSWER(.answer = ANSWER_DENY);
		leaves(job);
		leaves(server);
		EXPECT_TEXT(signer_heard(), "open 2\nclose 2 up=5 down=1\n");
	}
}

Test(attempt, the_lookup_and_the_dial_each_have_the_whole_time, .init = start)
{
	const int unresolved = asks_for("a.test:22"), unreached = asks_for("b.test:22");

	EXPECT_TEXT(signer_heard(), "ask 1 *ask 2 *");
	ANSWER(.conn = 1, .answer = ANSWER_RESOLVE);
	ANSWER(.conn = 2, .answer = ANSWER_RESOLVE);
	pass_ms(HANDSHAKE_MS - 1);
	ANSWER(.conn = 2, .answer = ANSWER_ALLOW);
	EXPECT_NOTHING(got(unresolved));
	pass_ms(1);
	EXPECT_TEXT(got(unresolved), "HTTP/1.1 502 *the lookup timed out\n<end>");
	EXPECT_TEXT(signer_heard_at_once(), "error 1 the lookup timed out\n");
	pass_ms(HANDSHAKE_MS - 2);
	EXPECT_NOTHING(got(unreached));
	pass_ms(1);
	EXPECT_TEXT(got(unreached), "HTTP/1.1 502 *no answer in time\n<end>");
	EXPECT_TEXT(signer_heard_at_once(), "error 2 cannot connect: no answer in time\n");
}

Test(attempt, a_socket_that_was_lost_on_the_way_fails_its_attempt, .init = start)
{
	const int job = asks_for("a.test:22");

	sends(rig.path_fd, "%00%00%00%00%00%00%00%01%01");
	EXPECT_TEXT(got(job), "HTTP/1.1 502 *cannot connect: Too many open files\n<end>");
}
