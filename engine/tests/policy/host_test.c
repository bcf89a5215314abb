#include "tests/support/exact.h"
#include "tests/support/policy.h"

#include <arpa/inet.h>

static const char *const addresses[][2] = {
	{ "0.0.0.0", "0.0.0.0" },
	{ "255.10.9.100", "255.10.9.100" },
	{ "::", "::" },
	{ "::1", "::1" },
	{ "1::", "1::" },
	{ "ABCD:00ef:0:0:0:0:0:1", "abcd:ef::1" },
	{ "1:2:3:4:5:6:7::", "1:2:3:4:5:6:7:0" },
	{ "::2:3:4:5:6:7:8", "0:2:3:4:5:6:7:8" },
	{ "1:0:0:2:3:0:0:4", "1::2:3:0:0:4" },
	{ "1:0:0:2:0:0:0:4", "1:0:0:2::4" },
	{ "1:2:3:4:5:6:7.8.9.10", "1:2:3:4:5:6:708:90a" },
	{ "::ffff:10.0.0.1", "10.0.0.1" },
	{ "::FFFF:a00:1", "10.0.0.1" },
	{ "::fffe:a00:1", "::fffe:a00:1" },
	{ "1::ffff:a00:1", "1::ffff:a00:1" },
	{ "ffff:ffff:ffff:ffff:ffff:ffff:ffff:ffff", "ffff:ffff:ffff:ffff:ffff:ffff:ffff:ffff" },
};

Test(address, has_one_spelling)
{
	char text[ADDRESS_TEXT_SIZE];

	for (size_t i = 0; i < COUNT_OF(addresses); i++) {
		const struct address address = address_of(addresses[i][0]);

		address_format(&address, text);
		cr_expect_str_eq(text, addresses[i][1]);
	}
}

Test(address, every_prefix_is_judged_as_libc_judges_it)
{
	struct address address;
	uint8_t bytes[16];

	for (size_t i = 0; i < COUNT_OF(addresses); i++) {
		for (size_t n = 0; n <= strlen(addresses[i][0]); n++) {
			char *text = strndup(addresses[i][0], n);
			const bool valid = inet_pton(AF_INET, text, bytes) == 1 ||
					   inet_pton(AF_INET6, text, bytes) == 1;

			cr_expect_eq(address_parse(cursor_of(addresses[i][0], n), &address) ==
					     ERR_NONE,
				     valid, "%s", text);
			free(text);
		}
	}
}

Test(address, refuses_other_forms)
{
	static const char *const rows[] = {
		"256.0.0.1",
		"1.2.3.256",
		"01.2.3.4",
		"1.2.3.00",
		"1.2.3",
		"1.2.3.4.",
		"1.2.3.4.5",
		"1..2.3",
		" 1.2.3.4",
		"0x1.2.3.4",
		":::",
		":1::",
		"1::2::3",
		"::1::",
		"12345::",
		"g::",
		"1:2:3:4:5:6:7:8:9",
		"1:2:3:4:5:6:7:8::",
		"::1:2:3:4:5:6:7:8",
		"1:2:3:4:5:6:7:8:",
		"1:2:3:4:5:6:7:1.2.3.4",
		"1:2:3:4:5:1.2.3.4",
		"1.2.3.4::",
		"fe80::1%eth0",
		"[::1]",
	};
	struct address address;

	for (size_t i = 0; i < COUNT_OF(rows); i++)
		cr_expect_eq(address_parse(cursor_of_text(rows[i]), &address), ERR_SYNTAX, "%s",
			     rows[i]);
	for (size_t n = 0; n <= 17; n++)
		cr_expect_eq(address_from_bytes(cursor_of("abcdefghijklmnopq", n), &address),
			     n == 4 || n == 16 ? ERR_NONE : ERR_SYNTAX);
}

Test(address, equality_needs_the_family_and_every_byte)
{
	const struct address four = address_of("1.2.3.4"), longer = address_of("102:304::");
	const struct address other = address_of("1.2.3.5");

	cr_expect(address_equal(&four, &four));
	cr_expect(!address_equal(&four, &longer) && !address_equal(&four, &other));
}

Test(host, has_one_spelling)
{
	static const char *const rows[][2] = {
		{ "GitHub.COM.", "github.com" },
		{ "a", "a" },
		{ "_x-1.9.test", "_x-1.9.test" },
		{ "1.2.3.4a", "1.2.3.4a" },
		{ "0xg", "0xg" },
		{ "a.beef", "a.beef" },
		{ "[3000:0::1]", "3000::1" },
		{ "[::ffff:1.2.3.4]", "1.2.3.4" },
	};
	struct host host, same, other;
	struct why why;

	cr_assert_eq(host_parse(cursor_of_text("b"), &why, &other), ERR_NONE);
	for (size_t i = 0; i < COUNT_OF(rows); i++) {
		cr_assert_eq(host_parse(cursor_of_text(rows[i][0]), &why, &host), ERR_NONE);
		cr_assert_eq(host_parse(cursor_of_text(rows[i][1]), &why, &same), ERR_NONE);
		cr_expect_str_eq(host.text, rows[i][1]);
		cr_expect_eq(host.is_address, rows[i][0][0] == '[');
		cr_expect(host_equal(&host, &same) && !host_equal(&host, &other));
	}
}

Test(host, refuses_names_that_read_as_numbers)
{
	static const char *const rows[] = { "2130706433", "0x7f.1",   "127.1", "0177.0.0.1",
					    "0X7F000001", "1.2.3.4.", "a.0x",  "a.test.1" };
	struct host host;

	for (size_t i = 0; i < COUNT_OF(rows); i++) {
		struct why why = { 0 };

		cr_expect_eq(host_parse(cursor_of_text(rows[i]), &why, &host), ERR_SYNTAX, "%s",
			     rows[i]);
		EXPECT_HAS(why.text, "as a number");
	}
}

Test(host, says_what_is_wrong)
{
	static const char *const rows[][2] = {
		{ "", "empty" },
		{ ".", "empty" },
		{ ".a", "dot" },
		{ "a..b", "dot" },
		{ "a..", "dot" },
		{ "-a.test", "start with '-'" },
		{ "a b", "only letters" },
		{ "a.b\x7f", "only letters" },
		{ "\x80", "xn--" },
		{ "1::2::3", "neither" },
		{ "[1.2.3.4]", "brackets" },
		{ "[", "brackets" },
		{ "[::1", "brackets" },
		{ "[::1]x", "brackets" },
		{ "[fe80::1%1]", "brackets" },
	};
	struct host host;
	struct why why;

	for (size_t i = 0; i < COUNT_OF(rows); i++) {
		cr_assert_eq(host_parse(cursor_of_text(rows[i][0]), &why, &host), ERR_SYNTAX, "%s",
			     rows[i][0]);
		EXPECT_HAS(why.text, rows[i][1]);
	}
	cr_expect_eq(host_parse(cursor_of("a.test\0.b", 9), &why, &host), ERR_SYNTAX);
}

Test(host, labels_and_names_have_limits)
{
	for (size_t extra = 0; extra < 2; extra++) {
		AUTO_BUF struct buf label = { 0 }, name = { 0 };
		struct host host;
		struct why why;

		add_repeated(&label, "a", 63 + extra);
		add_repeated(&name, "a.", 126);
		buf_add_text(&name, extra ? "aa." : "a.");
		cr_expect_eq(host_parse(buf_view(&label), &why, &host),
			     extra ? ERR_LIMIT : ERR_NONE);
		cr_expect_eq(host_parse(buf_view(&name), &why, &host),
			     extra ? ERR_LIMIT : ERR_NONE);
	}
}

Test(host, destinations_carry_a_port)
{
	static const struct {
		const char *text;
		uint16_t usual;
		const char *want;
	} rows[] = {
		{ "A.test:1", 0, "a.test:1" },
		{ "a.test:65535", 80, "a.test:65535" },
		{ "a.test", 80, "a.test:80" },
		{ "1.2.3.4:5", 0, "1.2.3.4:5" },
		{ "[::1]:22", 0, "[::1]:22" },
		{ "[::1]", 80, "[::1]:80" },
		{ "::1:22", 80, "[::1:22]:80" },
		{ "a.test", 0, NULL },
		{ "a.test:0", 80, NULL },
		{ "a.test:65536", 80, NULL },
		{ "a.test:", 80, NULL },
		{ "a.test:+1", 80, NULL },
		{ ":80", 80, NULL },
		{ "[::1:80", 80, NULL },
		{ "a:b:80", 80, NULL },
		{ "::1]:80", 80, NULL },
	};
	char text[DESTINATION_TEXT_SIZE];
	struct destination destination;
	struct why why;

	for (size_t i = 0; i < COUNT_OF(rows); i++) {
		cr_assert_eq(destination_parse(cursor_of_text(rows[i].text), rows[i].usual, &why,
					       &destination),
			     rows[i].want ? ERR_NONE : ERR_SYNTAX, "%s", rows[i].text);
		if (!rows[i].want)
			continue;
		destination_format(&destination, text);
		cr_expect_str_eq(text, rows[i].want);
	}
}

Test(host, a_port_is_split_off_only_where_it_cannot_be_part_of_an_address)
{
	static const char *const rows[][3] = {
		{ "a:1", "a", "1" },  { "[::]:1", "[::]", "1" }, { "[:]:1", "[:]", "1" },
		{ "a", "a" },         { "a::1", "a::1" },        { "[::1", "[::1" },
		{ "::]:1", "::]:1" },
	};
	const struct destination a = { .host.text = "a", .port = 1 },
				 b = { .host.text = "b", .port = 1 },
				 a2 = { .host.text = "a", .port = 2 };
	struct cursor host, port;

	for (size_t i = 0; i < COUNT_OF(rows); i++)
		expect_true(host_split_port(cursor_of_text(rows[i][0]), &host, &port) ==
					    !!rows[i][2] &&
				    cursor_is(host, rows[i][1]) &&
				    (!rows[i][2] || cursor_is(port, rows[i][2])),
			    rows[i][0]);
	CHECK(destination_equal(&a, &a) && !destination_equal(&a, &b) &&
	      !destination_equal(&a, &a2));
}
