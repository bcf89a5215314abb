#include "tests/support/bytes.h"
#include "tests/support/exact.h"
#include "wire/socks.h"

#include <signal.h>

static err_t greeting(struct cursor *in)
{
	return socks_read_greeting(in, &(struct socks_greeting){ 0 });
}

static err_t login(struct cursor *in)
{
	return socks_read_login(in, &(struct socks_login){ 0 });
}

static err_t request(struct cursor *in)
{
	return socks_read_request(in, &(struct socks_request){ 0 });
}

static err_t method(struct cursor *in)
{
	return socks_read_method(in, &(uint8_t){ 0 });
}

static err_t login_status(struct cursor *in)
{
	return socks_read_login_status(in, &(bool){ false });
}

static err_t reply(struct cursor *in)
{
	return socks_read_reply(in, &(uint8_t){ 0 });
}

struct message_row {
	err_t (*read)(struct cursor *in);
	struct cursor wire;
};

Test(socks, every_prefix_is_short_and_what_follows_is_left)
{
	const struct message_row rows[] = {
		{ greeting, BYTES("\5\2\0\2+") },
		{ greeting, BYTES("\5\0+") },
		{ login, BYTES("\1\2me\3pwd+") },
		{ login, BYTES("\1\0\0+") },
		{ request, BYTES("\5\1\0\1abcd\0P+") },
		{ request, BYTES("\5\1\0\4abcdefghijklmnop\0P+") },
		{ request, BYTES("\5\1\0\3\6a.test\0P+") },
		{ method, BYTES("\5\2+") },
		{ login_status, BYTES("\1\0+") },
		{ reply, BYTES("\5\0\0\3\1a\0\0+") },
	};

	for (size_t i = 0; i < COUNT_OF(rows); i++) {
		struct cursor in = rows[i].wire;

		for (size_t len = 0; len + 1 < in.left; len++) {
			struct cursor prefix = cursor_of(in.at, len);

			cr_assert_eq(rows[i].read(&prefix), ERR_SHORT, "row %zu at %zu", i, len);
			cr_assert(prefix.at == in.at && prefix.left == len);
		}
		cr_assert_eq(rows[i].read(&in), ERR_NONE, "row %zu", i);
		cr_assert(cursor_is(in, "+"), "row %zu", i);
	}
}

Test(socks, a_wrong_byte_is_refused_as_soon_as_it_comes)
{
	const struct message_row rows[] = {
		{ greeting, BYTES("\4") },      { greeting, BYTES("G") },
		{ login, BYTES("\5") },         { request, BYTES("\4") },
		{ request, BYTES("\5\1\1") },   { request, BYTES("\5\1\0\0") },
		{ request, BYTES("\5\1\0\2") }, { request, BYTES("\5\1\0\5") },
		{ method, BYTES("H") },         { login_status, BYTES("\2") },
		{ reply, BYTES("\0") },
	};

	for (size_t i = 0; i < COUNT_OF(rows); i++) {
		struct cursor in = rows[i].wire;

		cr_assert_eq(rows[i].read(&in), ERR_SYNTAX, "row %zu", i);
		cr_assert_eq(in.left, rows[i].wire.left);
	}
}

Test(socks, greetings_list_their_methods)
{
	const struct cursor wires[] = { BYTES("\5\0"), BYTES("\5\1\0"), BYTES("\5\1\2"),
					BYTES("\5\2\0\2") };

	for (size_t i = 0; i < COUNT_OF(wires); i++) {
		const struct socks_greeting wanted = { .no_auth = i & 1, .password = i & 2 };
		struct socks_greeting got = { !wanted.no_auth, !wanted.password };
		struct cursor in = wires[i];
		struct buf out = { 0 };

		cr_assert_eq(socks_read_greeting(&in, &got), ERR_NONE);
		cr_assert(got.no_auth == wanted.no_auth && got.password == wanted.password);
		socks_write_greeting(&wanted, &out);
		cr_assert(drained(&out, wires[i]));
	}
}

Test(socks, requests_are_read_and_written_in_each_address_form)
{
	const struct {
		struct cursor wire;
		struct socks_request request;
	} rows[] = {
		{ BYTES("\5\1\0\1abcd\1\273"), { 1, false, BYTES("abcd"), 443 } },
		{ BYTES("\5\2\0\4abcdefghijklmnop\0P"),
		  { 2, false, BYTES("abcdefghijklmnop"), 80 } },
		{ BYTES("\5\3\0\3\4a\0cd\377\377"), { 3, true, BYTES("a\0cd"), 65535 } },
	};

	for (size_t i = 0; i < COUNT_OF(rows); i++) {
		const struct socks_request *wanted = &rows[i].request;
		struct socks_request got = { 0 };
		struct cursor in = rows[i].wire;
		struct buf out = { 0 };

		cr_assert_eq(socks_read_request(&in, &got), ERR_NONE);
		cr_assert(got.command == wanted->command && got.is_name == wanted->is_name);
		cr_assert(cursor_equal(got.host, wanted->host) && got.port == wanted->port);
		socks_write_request(wanted, &out);
		cr_assert(drained(&out, rows[i].wire));
	}
}

Test(socks, the_longest_login_reads_back)
{
	AUTO_BUF struct buf user = { 0 }, out = { 0 };
	struct socks_login got = { 0 };

	add_repeated(&user, "u", 255);
	socks_write_login(&(struct socks_login){ buf_view(&user), BYTES("pwd") }, &out);

	struct cursor in = buf_view(&out);

	cr_assert_eq(socks_read_login(&in, &got), ERR_NONE);
	cr_assert(cursor_equal(got.user, buf_view(&user)) && cursor_is(got.password, "pwd"));
}

Test(socks, a_name_too_long_for_its_length_byte_is_never_written, .signal = SIGABRT)
{
	static const char name[256];

	socks_write_request(&(struct socks_request){ 1, true, cursor_of(name, sizeof name), 80 },
			    &(struct buf){ 0 });
}

Test(socks, an_address_of_neither_size_is_never_written, .signal = SIGABRT)
{
	socks_write_request(&(struct socks_request){ 1, false, BYTES("abcde"), 80 },
			    &(struct buf){ 0 });
}

Test(socks, the_servers_answers_read_back)
{
	AUTO_BUF struct buf out = { 0 };
	bool first = false, second = true;
	uint8_t chosen = 0, status = 0;

	socks_write_method(SOCKS_NO_METHOD, &out);
	socks_write_login_status(true, &out);
	socks_write_login_status(false, &out);
	socks_write_reply(SOCKS_NOT_ALLOWED, &out);

	struct cursor in = buf_view(&out);

	cr_assert(cursor_equal(in, BYTES("\5\377\1\0\1\1\5\2\0\1\0\0\0\0\0\0")));
	cr_assert(socks_read_method(&in, &chosen) == ERR_NONE && chosen == SOCKS_NO_METHOD);
	cr_assert(socks_read_login_status(&in, &first) == ERR_NONE && first);
	cr_assert(socks_read_login_status(&in, &second) == ERR_NONE && !second);
	cr_assert(socks_read_reply(&in, &status) == ERR_NONE && status == SOCKS_NOT_ALLOWED);
}

Test(socks, every_status_has_a_text)
{
	static const char *const words[] = { "succeeded",    "general", "not allowed", "network",
					     "host",         "refused", "timed out",   "command",
					     "address type", "unknown" };

	for (size_t status = 0; status < COUNT_OF(words); status++)
		expect_part("a status", socks_status_text((uint8_t)status), words[status]);
}
