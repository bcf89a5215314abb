/* The talk with a proxy, and the check of it before the job starts. */
#include "path/proxy_check.h"
#include "path/resolver.h"
#include "path/tunnel.h"
#include "tests/path/world.h"

#include <errno.h>

#define GREETING "%05%01%00"
#define GREETING_WITH_LOGIN "%05%02%00%02"
#define LOGIN "%01%02me%04word"
#define SOCKS_REPLY(status, rest) ("%05" status "%00%01%00%00%00%00%00%00" rest)
#define CONNECT(to) "CONNECT " to " HTTP/1.1\r\nHost: " to "\r\n"

Test(tunnel, each_reply_opens_it_or_names_what_is_wrong)
{
	/* What is sent, what comes back, and so on. The last is the outcome. */
	static const struct {
		enum path_kind kind;
		const char *user, *target;
		err_t err;
		const char *talk[8];
	} rows[] = {
		{ PATH_SOCKS5,
		  "",
		  "a.test",
		  ERR_NONE,
		  { GREETING, "%05%00", "%05%01%00%03%06a.test%01%bb", SOCKS_REPLY("%00", "early"),
		    "early" } },
		{ PATH_SOCKS5,
		  "me",
		  "11.0.0.1:80",
		  ERR_REFUSED,
		  { GREETING_WITH_LOGIN, "%05%02", LOGIN, "%01%00", "%05%01%00%01%0b%00%00%01%00P",
		    SOCKS_REPLY("%01", ""), "general failure" } },
		{ PATH_SOCKS5, "me", NULL, ERR_NONE, { GREETING_WITH_LOGIN, "%05%00", "" } },
		{ PATH_SOCKS5,
		  "me",
		  NULL,
		  ERR_SYS,
		  { GREETING_WITH_LOGIN, "%05%02", LOGIN, "%01%01", "it refused the user*" } },
		{ PATH_SOCKS5,
		  "me",
		  NULL,
		  ERR_SYS,
		  { GREETING_WITH_LOGIN, "%05%ff", "it refused the user*" } },
		{ PATH_SOCKS5, "", NULL, ERR_SYS, { GREETING, "%05%02", "it wants a user*" } },
		{ PATH_SOCKS5,
		  "",
		  NULL,
		  ERR_SYNTAX,
		  { GREETING, "HT", "it does not answer as a SOCKS5*" } },
		{ PATH_SOCKS5,
		  "me",
		  "a.test",
		  ERR_SHORT,
		  { GREETING_WITH_LOGIN, "%05%02", LOGIN, "%01", "" } },
		{ PATH_SOCKS5, "", "a.test", ERR_SHORT, { GREETING, "%05%00", "*", "%05%00", "" } },
		{ PATH_HTTP,
		  "",
		  "[::1]:80",
		  ERR_NONE,
		  { CONNECT("[::1]:80") "\r\n", "HTTP/1.1 199 A\r\n\r\n", "",
		    "HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\nearly", "early" } },
		{ PATH_HTTP, "", "a.test", ERR_NONE, { "*", "HTTP/1.1 299 A\r\n\r\n", "" } },
		{ PATH_HTTP,
		  "",
		  "a.test",
		  ERR_REFUSED,
		  { "*", "HTTP/1.1 300 word\r\n\r\n", "it answered with status 300" } },
		{ PATH_HTTP,
		  "me",
		  NULL,
		  ERR_NONE,
		  { CONNECT("10.0.0.200:1080") "Proxy-Authorization: Basic bWU6d29yZA==\r\n\r\n",
		    "HTTP/1.1 403 No\r\n\r\n", "" } },
		{ PATH_HTTP,
		  "me",
		  NULL,
		  ERR_SYS,
		  { "*", "HTTP/1.1 401 No\r\n\r\n", "it refused the user*" } },
		{ PATH_HTTP,
		  "",
		  NULL,
		  ERR_SYS,
		  { "*", "HTTP/1.1 407 No\r\n\r\n", "it wants a user*" } },
		{ PATH_HTTP,
		  "",
		  NULL,
		  ERR_SYNTAX,
		  { "*", "SSH-2.0\r\n", "it does not answer as an HTTP*" } },
	};

	for (size_t i = 0; i < COUNT_OF(rows); i++) {
		const struct destination target = destination_of(rows[i].target ?: "none");
		const char *const *talk = rows[i].talk;
		struct tunnel tunnel;
		struct why why = { "" };
		err_t err = ERR_SHORT;

		in_row(spelt("row %zu", i));
		world_begin();
		world_use_proxy(rows[i].kind, rows[i].user);
		tunnel_init(&tunnel, &world.path, rows[i].target ? &target : NULL);
		for (; talk[1]; talk += 2) {
			EXPECT(err == ERR_SHORT && tunnel_step(&tunnel, &why) == ERR_SHORT);
			EXPECT_TEXT(taken(&tunnel.out), "%s", talk[0]);
			buf_add_cursor(&tunnel.in, bytes_of(talk[1]));
			err = tunnel_step(&tunnel, &why);
		}
		EXPECT_NUMBER(err, rows[i].err);
		EXPECT_TEXT(err ? why.text : buf_text(&tunnel.in), "%s", *talk);
		EXPECT_NUMBER(tunnel.out.len, 0);
		tunnel_fini(&tunnel);
		tunnel_fini(&tunnel);
		world_end();
	}
}

Test(tunnel, interim_replies_may_take_128_kib)
{
	static const char interim[] = "HTTP/1.1 100 Continue 32 byt\r\n\r\n";
	struct tunnel tunnel;
	struct why why;

	for (int is_whole = 0; is_whole < 2; is_whole++) {
		world.path.kind = PATH_HTTP;
		tunnel_init(&tunnel, &world.path, NULL);
		add_repeated(&tunnel.in, interim, 4096);
		EXPECT_NUMBER(tunnel_step(&tunnel, &why), ERR_SHORT);
		buf_add_text(&tunnel.in, is_whole ? "HTTP/1.1 200 OK\r\n\r\n" : interim);
		EXPECT_NUMBER(tunnel_step(&tunnel, &why), is_whole ? ERR_NONE : ERR_LIMIT);
		tunnel_fini(&tunnel);
	}
}

static const char *reply;

static void answer_in_time(void)
{
	const struct cursor bytes = cursor_of_text(reply);

	pretend.now_ms++;
	if (pretend.now_ms == 1010000 && world.servers[200] >= 0)
		REQUIRE(send(world.servers[200], bytes.at, bytes.left, MSG_NOSIGNAL) >= 0);
	REQUIRE(pretend.now_ms < 1020000);
}

static void answer_at_once(void)
{
	pretend.now_ms = pretend.now_ms < 1009999 ? 1009999 : pretend.now_ms;
	answer_in_time();
}

Test(proxy_check, the_proxy_has_ten_seconds)
{
	static const char *const rows[][2] = {
		{ "HTTP/1.1 403 No\r\n\r\n", "" },
		{ "HTTP/1.1 407 No\r\n\r\n", "the proxy at 10.0.0.200:1080: it wants a user*" },
		{ "", "the proxy at 10.0.0.200:1080 does not answer" },
	};

	for (size_t i = 0; i < COUNT_OF(rows); i++) {
		struct why why = { "" };

		world_begin();
		world_use_proxy(PATH_HTTP, "");
		world.route.proxy_addresses.count = 0;
		world.before_turn = answer_in_time;
		reply = rows[i][0];
		EXPECT_NUMBER(world.route.ops->check(&world.route, &why) == ERR_NONE, i == 0);
		EXPECT_TEXT(why.text, "%s", rows[i][1]);
		EXPECT(pretend.now_ms == 1010000 && world.timer_ms == 100);
		world_end();
	}
}

Test(proxy_check, whichever_call_fails_is_reported)
{
	/* The second option is best effort. */
	size_t options = 0;

	reply = "HTTP/1.1 200 OK\r\n\r\n";
	for (size_t passes = 0; passes == 0 || *pretend.failed; passes++) {
		struct why why = { "" };

		world_begin();
		world_use_proxy(PATH_HTTP, "me");
		world.before_turn = answer_at_once;
		pretend_fail("", passes);

		const err_t err = proxy_check(&world.route, &why);
		const bool is_excused = !strcmp(pretend.failed, "setsockopt") && ++options == 2;

		pretend_fail(NULL, 0);
		in_row(pretend.failed);
		EXPECT(*pretend.failed && !is_excused ? err && *why.text : !err);
		EXPECT(!strstr(why.text, "does not answer") || strstr(pretend.failed, "loop") ||
		       strstr(why.text, "as an HTTP proxy"));
		world_end();
	}
}

Test(proxy_check, its_name_is_resolved_first)
{
	static struct resolver *resolver;
	struct why why;

	world_begin();
	world_use_proxy(PATH_SOCKS5, "");
	OK(world.route.ops->open(&world.route, &why));
	resolver = world.route.resolver;
	OK(resolver_take_hosts(resolver, BYTES("10.0.0.7 proxy.test\n")));
	world.path.proxy = destination_of("proxy.test:1080");
	world.errors[7] = ECONNREFUSED;
	world.before_turn = answer_at_once;
	reply = "";
	EXPECT_NUMBER(proxy_check(&world.route, &why), ERR_SYS);
	EXPECT_TEXT(why.text,
		    "the proxy at proxy.test:1080: cannot connect to it: Connection refused");
	EXPECT_TEXT(world_dialled(), "10.0.0.7:1080 ");
	pretend_fail("malloc", 0);
	EXPECT_NUMBER(proxy_check(&world.route, &why), ERR_MEMORY);
	world.path.proxy = destination_of("silent.test:1080");
	EXPECT_NUMBER(proxy_check(&world.route, &why), ERR_LIMIT);
	EXPECT_TEXT(why.text, "the proxy at silent.test:1080 does not answer");
}
