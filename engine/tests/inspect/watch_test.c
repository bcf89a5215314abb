/* Connections without TLS. */
#include "secrets/inspect/replies.h"
#include "tests/inspect/rig.h"

#define HEAD_OF(line, fields) line " HTTP/1.1\r\nHost: api.test\r\n" fields "\r\n"
#define GET HEAD_OF("GET /", "")
#define CHUNKED "Transfer-Encoding: chunked\r\n"
#define UPGRADE(to) "Connection: Upgrade\r\nUpgrade: " to "\r\n"
#define OK "HTTP/1.1 200 OK\r\n"
#define RULES .deny = "* api.test/closed"
#define NOT_HTTP "request.deny rule=framing reason=the host has request rules, *"

Test(watch, each_request_and_what_follows_it_is_judged_however_it_is_split)
{
	static const struct {
		struct setting setting;
		const char *sent, *event;
	} rows[] = {
		{ { 0 }, "GET /" VALUE, LEAK("KEY", "value", "header") },
		{ { 0 },
		  HEAD_OF("PUT /", "Content-Length: 99\r\n") VALUE,
		  LEAK("KEY", "value", "body") },
		{ { 0 }, GET "GET /" VALUE, LEAK("KEY", "value", "header") },
		{ { 0 }, "!" PLACEHOLDER, LEAK("KEY", "placeholder", "body") },
		{ { .placeholders_in_bodies = true }, "!" PLACEHOLDER, "" },
		{ { .placeholders_in_bodies = true },
		  HEAD_OF("GET /", "Authorization: " PLACEHOLDER "\r\n"),
		  LEAK("KEY", "placeholder", "header") },
		{ { .placeholders_in_bodies = true, .host = "api.test:443" },
		  HEAD_OF("GET /", "Authorization: " PLACEHOLDER "\r\n"),
		  LEAK("KEY", "placeholder", "header") },
		{ { .placeholders_in_bodies = true },
		  HEAD_OF("PUT /", CHUNKED) "0\r\nA: " PLACEHOLDER "\r\n\r\n",
		  LEAK("KEY", "placeholder", "trailer") },
		{ { 0 }, "GET / HTTP/1.1\r\nHost: other.test\r\n\r\n", "" },
		{ { 0 }, GET "!", "request.deny rule=framing *" },
		{ { 0 }, HEAD_OF("GET /", UPGRADE("h2c")) "PRI * HTTP/2.0\r\n", NULL },
		{ { RULES }, "!", NOT_HTTP },
		{ { RULES },
		  HEAD_OF("GET /", UPGRADE("websocket")) HEAD_OF("GET /", UPGRADE("h2c")) "%00",
		  NOT_HTTP },
		{ { RULES }, HEAD_OF("GET /", UPGRADE("h2c")) "%00", NOT_HTTP },
		{ { RULES },
		  HEAD_OF("GET /", UPGRADE("websocket")) HEAD_OF("GET /closed", ""),
		  "request.deny rule=* api.test/closed *" },
		{ { RULES },
		  HEAD_OF("GET /", UPGRADE("websocket")) "%81%00",
		  "*frame is malformed\n" },
	};

	for (size_t i = 0; i < 2 * COUNT_OF(rows); i++) {
		struct setting setting = rows[i / 2].setting;
		const char *event = rows[i / 2].event;

		/* HTTP/2's preface is known only if its first word comes whole. */
		if (i % 2 && !event)
			continue;
		in_row(spelt("%zu", i));
		setting.plain = true;
		rig_open(setting);
		rig.bytewise = i % 2;
		job_says(rows[i / 2].sent);
		EXPECT_TEXT(events(), "%s", event ?: "");
		EXPECT_NUMBER(rig.next, event && *event ? INSPECT_FINISH : INSPECT_MORE);
	}
}

Test(watch, a_value_is_blocked_even_where_a_longer_one_could_still_form)
{
	enum renewed outcome;

	for (int chunked = 0; chunked < 2; chunked++) {
		OPEN(.plain = true);
		EXPECT(!vault_renew(&rig.vault, 1, cursor_of_text(VALUE "-and-more"), &outcome));
		job_says(chunked ? HEAD_OF("PUT /", CHUNKED) "3\r\nsk-\r\n17\r\n" : "!sk-");
		job_says(&VALUE[3]);
		EXPECT_TEXT(events(), LEAK("KEY", "value", "body"));
	}
}

Test(watch, a_greeting_of_ssh_may_be_as_long_as_its_standard_says)
{
	for (size_t len = 254; len <= 255; len++) {
		OPEN(.plain = true, .host = "api.test:22", RULES);
		job_says("SSH-2.0-");
		job_says(spelt("%s\n", repeated("x", len - 8)));
		job_says(repeated("x", 300));
		EXPECT_TEXT(events(), "%s", len == 255 ? NOT_HTTP : "");
	}
	OPEN(.plain = true, .host = "api.test:22");
	job_says("SSH-2.0-x / HTTP/1.1\r\n");
	EXPECT_NOTHING(events());
}

Test(watch, only_so_many_requests_may_wait_for_an_answer)
{
	struct replies unread = { 0 };

	OPEN(.plain = true, .host = "free.test");
	job_says(repeated("GET / HTTP/1.1\r\nHost: a\r\n\r\n", 65536));
	EXPECT_NOTHING(events());
	job_says(GET);
	EXPECT_TEXT(events(), "request.deny rule=framing *too many*");
	for (size_t i = 0; i <= 65536; i++)
		EXPECT_NUMBER(replies_await(&unread, false), ERR_NONE);
}

Test(watch, each_response_is_followed_to_its_end_and_anything_else_passes)
{
#define SIZED OK "Content-Length: 26\r\n\r\n"
	static const struct {
		const char *host, *request, *response, *passed, *events;
	} rows[] = {
		{ NULL, GET HEAD_OF("HEAD /", "") GET,
		  "HTTP/1.1 199 Wait\r\n\r\n" SIZED VALUE SIZED SIZED VALUE,
		  "HTTP/1.1 199 Wait\r\n\r\n" SIZED MASKED SIZED SIZED MASKED, REDACTED REDACTED },
		{ NULL, HEAD_OF("HEAD /", ""),
		  "HTTP/1.1 199 Wait\r\n\r\n" SIZED SIZED VALUE SIZED VALUE,
		  "*Wait\r\n\r\n" SIZED SIZED MASKED SIZED MASKED, REDACTED REDACTED },
		{ NULL, GET, SIZED "sk-", SIZED, "" },
		{ NULL, GET, OK CHUNKED "\r\n!", OK CHUNKED "\r\n<end>", "inspect.error *" },
		{ NULL, GET, "HTTP/x", "HTTP/1.1 502 *malformed\n<end>", "inspect.error *" },
		{ NULL, GET, "HTTP sk-", "HTTP sk-", "" },
		{ "free.test", GET, "HTTP/x sk-", "HTTP/x sk-", "" },
		{ "free.test", GET, "HTTP/1.1 101 Go\r\n" UPGRADE("h2c") "\r\n%ffsk-",
		  "*\r\n\r\n%ffsk-", "" },
		{ NULL, GET, "HTTP/1.1 101 Go\r\n" UPGRADE("h2c") "\r\n", "HTTP/1.1 502 *",
		  "inspect.error *" },
	};

	for (size_t i = 0; i < 2 * COUNT_OF(rows); i++) {
		in_row(spelt("%zu", i));
		OPEN(.plain = true, .host = rows[i / 2].host);
		rig.bytewise = i % 2;
		job_says(rows[i / 2].request);
		server_says(rows[i / 2].response);
		hangs_up(&rig.ends.server);
		EXPECT_TEXT(job_got(), "%s", rows[i / 2].passed);
		EXPECT_TEXT(events(), "%s", rows[i / 2].events);
	}
	OPEN(.plain = true);
	server_says("220 " VALUE);
	EXPECT_TEXT(job_got(), "220 " MASKED);
	OPEN(.plain = true, .no_secrets = true);
	server_says("HTTP/1.1 2");
	EXPECT_TEXT(job_got(), "HTTP/1.1 2");
}
