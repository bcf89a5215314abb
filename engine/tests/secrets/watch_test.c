#include "secrets/inspect/watch.h"
#include "tests/secrets/rig.h"

#define HEAD " HTTP/1.1\r\nHost: api.test\r\n"
#define UPGRADE "GET /open" HEAD "Connection: Upgrade\r\nUpgrade: websocket\r\n\r\n"

Test(watch, plain_http_is_blocked_at_the_byte_that_completes_a_secret)
{
	static const struct {
		const char *passes, *blocked, *event;
	} rows[] = {
		{ "GET /open" HEAD "\r\nPOST /open" HEAD "Content-Length: 2\r\n\r\nhi", "", "" },
		{ UPGRADE "GET /open" HEAD "\r\n", "", "" },
		{ "GET /open" HEAD "Authorization: sk-Zq8/Vb+3mN_x7?Lr2Ty~Hd", "5",
		  "secret.leak " },
		{ "", "GET /open" HEAD "Authorization: " PLACEHOLDER "\r\n\r\n", "secret.leak " },
		{ "", "GET  /closed HTTP/7\n\n", "request.deny " },
		{ "POST /open" HEAD "Transfer-Encoding: chunked\r\n\r\n6\r\nsk-Zq8\r\n14\r\n"
		  "/Vb+3mN_x7?Lr2Ty~Hd",
		  "5", "secret.leak " },
		/* A mask of spaces swaps the case of letters. */
		{ UPGRADE "\x81\x96    OTHER\r\x14jW\x19xE\x12kD\x17qS\x11pZ", "\x16",
		  "secret.leak " },
		{ "GET /closed" HEAD "\r", "\n", "request.deny " },
		{ "GET /closed/../open" HEAD "\r", "\n", "request.deny " },
	};

	for (size_t i = 0; i < COUNT_OF(rows); i++) {
		AUTO_RIG struct rig *rig = rig_new((struct rig_options){
			.host = "api.test:80", .deny_request = "* api.test/closed" });
		struct watch *watch = watch_new(&rig->connection);
		struct why why;

		for (const char *at = rows[i].passes; *at; at++)
			cr_assert_eq(watch_show(watch, cursor_of(at, 1), &why), ERR_NONE, "row %zu",
				     i);
		cr_expect_eq(watch_show(watch, cursor_of_text(rows[i].blocked), &why),
			     *rows[i].blocked ? ERR_REFUSED : ERR_NONE, "row %zu", i);
		cr_expect_str_eq(buf_text(&rig->types), rows[i].event, "row %zu", i);
		watch_free(watch);
	}
}

Test(watch, another_protocol_passes_and_is_still_searched)
{
	static const char *const openings[][2] = {
		{ "SSH-2.0-client\r\n", "* api.test/closed" },
		{ "*1\r\n$4\r\nPING\r\n", NULL },
	};

	for (size_t i = 0; i < COUNT_OF(openings); i++) {
		AUTO_RIG struct rig *rig = rig_new((struct rig_options){
			.host = "api.test:22", .deny_request = openings[i][1] });
		struct watch *watch = watch_new(&rig->connection);
		struct why why;

		cr_expect_eq(watch_show(watch, cursor_of_text(openings[i][0]), &why), ERR_NONE);
		cr_expect_eq(watch_show(watch, cursor_of_text(PLACEHOLDER), &why), ERR_REFUSED);
		assert_text(&rig->types, "secret.leak ");
		watch_free(watch);
	}
}

Test(watch, only_a_true_ssh_greeting_is_free_of_the_request_rules)
{
	static const struct {
		const char *host, *first, *next;
		bool passes;
	} rows[] = {
		{ "api.test:22", "SSH-2.0-client a comment\r\n", "GET /closed" HEAD, true },
		{ "api.test:22", "SSH-1.99-cli", "ent\n HTTP/", true },
		{ "api.test:8443", "\x16\x03\x01", "", true },
		{ "api.test:80", "SSH-2.0-client\r\n", "", false },
		{ "api.test:80", "\x16\x03\x01", "", false },
		{ "api.test:8080", "SSH-X /closed\r\n", "", false },
		{ "api.test:8080", "SSH-2.0-x /closed" HEAD "\r\n", "", false },
		{ "api.test:8080", "SSH-2.0-x /closed HT", "TP/1.1\r\n", false },
		{ "api.test:8080", "SSH-2.0-x\t/closed\thttp/1.1\r\n", "", false },
		{ "api.test:8080", "SSH-2.0-x /closed?",
		  MASKED MASKED MASKED MASKED MASKED MASKED MASKED MASKED MASKED MASKED, false },
	};

	for (size_t i = 0; i < COUNT_OF(rows); i++) {
		AUTO_RIG struct rig *rig = rig_new((struct rig_options){
			.host = rows[i].host, .deny_request = "* api.test/closed" });
		struct watch *watch = watch_new(&rig->connection);
		struct why why;
		const bool passed =
			watch_show(watch, cursor_of_text(rows[i].first), &why) == ERR_NONE &&
			watch_show(watch, cursor_of_text(rows[i].next), &why) == ERR_NONE;

		cr_expect_eq(passed, rows[i].passes, "row %zu", i);
		cr_expect_str_eq(buf_text(&rig->types), rows[i].passes ? "" : "request.deny ",
				 "row %zu", i);
		watch_free(watch);
	}
}

Test(watch, a_clear_response_is_redacted_however_it_is_split)
{
#define OK "HTTP/1.1 200 OK\r\n"
#define GET "GET /" HEAD "\r\n"
#define SWITCHED "HTTP/1.1 101 Go\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n"
	static const struct {
		const char *host, *request, *response, *passed;
	} rows[] = {
		{ "free.test:80", GET, OK "X: " VALUE "\r\n\r\n" VALUE " sk",
		  OK "X: " MASKED "\r\n\r\n" MASKED " sk" },
		{ "free.test:80", "HEAD /" HEAD "\r\n" GET,
		  OK "Content-Length: 9\r\n\r\n" OK "Transfer-Encoding: chunked\r\n\r\n"
		     "6\r\nsk-Zq8\r\n14\r\n/Vb+3mN_x7?Lr2Ty~Hd5\r\n0\r\n\r\n",
		  "\r\n1a\r\n" MASKED "\r\n0\r\n\r\n" },
		{ "free.test:80", UPGRADE, SWITCHED "\x81\x1a" VALUE, SWITCHED "\x81\x1a" MASKED },
		{ "free.test:80", GET, OK "Content-Encoding: br\r\n\r\n!!", "br\r\n\r\n!!" },
		{ "free.test:25", "", "Hello s", "Hello s" },
		{ "api.test:80", GET, OK "Content-Encoding: br\r\n\r\n!!", "502 Stopped" },
		{ "api.test:80", GET, "HTTP/1.1 206 Part\r\n\r\n!!", "502 Stopped" },
		{ "api.test:80", GET, OK "Accept-Ranges: bytes\r\n\r\n!!", OK "\r\n!!" },
	};

	for (size_t i = 0; i < 2 * COUNT_OF(rows); i++) {
		AUTO_RIG struct rig *rig =
			rig_new((struct rig_options){ .host = rows[i / 2].host });
		struct watch *watch = watch_new(&rig->connection);
		struct cursor rest = cursor_of_text(rows[i / 2].response), piece;
		struct buf *out = &rig->ends.job.out;
		struct why why;
		err_t err = watch_show(watch, cursor_of_text(rows[i / 2].request), &why);

		while (err == ERR_NONE && rest.left > 0) {
			cr_assert_eq(cursor_take(&rest, i % 2 ? 1 : rest.left, &piece), ERR_NONE);
			err = watch_redact(watch, piece, rest.left == 0, out);
		}
		cr_expect(holds(out, rows[i / 2].passed), "row %zu: %s", i / 2, buf_text(out));
		watch_free(watch);
	}
}
