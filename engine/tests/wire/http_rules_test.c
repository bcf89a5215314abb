/* These rules must hold by themselves, whatever the installed llhttp catches first. */
#include "tests/support/bytes.h"
#include "wire/http_rules.h"

struct line_row {
	const char *line;
	bool passes;
};

Test(http_rules, a_request_line_has_three_words)
{
	static const struct line_row rows[] = {
		{ "M-1 / HTTP/1.1", true },
		{ "HTTP/1.1", false },
		{ "GET HTTP/1.1", false },
		{ "GET", false },
		{ "GET /", false },
		{ " / HTTP/1.1", false },
		{ "G(T / HTTP/1.1", false },
		{ "GET  HTTP/1.1", false },
		{ "GET /\1 HTTP/1.1", false },
		{ "GET /\t HTTP/1.1", false },
		{ "GET / HTTP/1.2", false },
		{ "GET / HTTP/1.1 ", false },
	};

	for (size_t i = 0; i < COUNT_OF(rows); i++)
		cr_expect_eq(!http_split_request_line(cursor_of_text(rows[i].line),
						      &(struct http_head){ 0 }),
			     rows[i].passes, "%s", rows[i].line);
}

Test(http_rules, a_status_has_three_digits)
{
	static const struct line_row rows[] = {
		{ "HTTP/1.0 100", true },   { "HTTP/1.1 999 a\tb", true },
		{ "HTTP/1.1", false },      { "HTTP/1.1 20", false },
		{ "HTTP/1.1 099", false },  { "HTTP/1.1 2x0", false },
		{ "HTTP/1.1 2000", false }, { "HTTP/1.1 200 \1", false },
		{ "200", false },           { "HTTP/1.1 200x", false },
		{ "HTTP/1.1  200", false }, { "HTTP/1.1 200 ", true },
		{ "ICE/1.0 200", false },
	};

	for (size_t i = 0; i < COUNT_OF(rows); i++)
		cr_expect_eq(!http_split_status_line(cursor_of_text(rows[i].line),
						     &(struct http_head){ 0 }),
			     rows[i].passes, "%s", rows[i].line);
}

Test(http_rules, a_chunk_line_is_hex_and_then_extensions)
{
	static const struct line_row rows[] = {
		{ "0", true },   { "aF09;x=y", true }, { "", false },     { ";x", false },
		{ "1 ", false }, { "1g", false },      { "1;\r", false },
	};

	for (size_t i = 0; i < COUNT_OF(rows); i++)
		cr_expect_eq(!http_check_chunk_line(cursor_of_text(rows[i].line)), rows[i].passes,
			     "%s", rows[i].line);
	cr_expect_null(http_check_chunk_line(cursor_of("1ag", 1)));
}

Test(http_rules, each_byte_is_judged_in_names_and_values)
{
	static const char token[] = "!#$%&'*+-.^_`|~0123456789abcdefghijklmnopqrstuvwxyz"
				    "ABCDEFGHIJKLMNOPQRSTUVWXYZ";
	struct http_field field;

	for (int c = 0; c <= UINT8_MAX; c++) {
		const uint8_t in_name[] = { (uint8_t)c, ':' },
			      in_value[] = { 'a', ':', (uint8_t)c };

		cr_assert_eq(!http_split_field(cursor_of(in_name, 2), &field),
			     c && strchr(token, c), "byte %d", c);
		cr_assert_eq(!http_split_field(cursor_of(in_value, 3), &field),
			     c == '\t' || (c >= ' ' && c != 0x7f), "byte %d", c);
	}
	cr_assert_not_null(http_split_field(BYTES("name"), &field));
}

Test(http_rules, the_length_is_stated_once)
{
	const struct http_field length = { BYTES("Content-Length"), BYTES("1") };
	const struct http_field coding = { BYTES("Transfer-Encoding"), BYTES("Chunked") };
	const struct http_field rows[][2] = {
		{ length, length },
		{ length, coding },
		{ coding, coding },
		{ { coding.name, BYTES("gzip") }, { BYTES("A"), BYTES("b") } },
		{ { length.name, BYTES("0x1") }, { BYTES("A"), BYTES("b") } },
	};

	for (size_t i = 0; i < COUNT_OF(rows); i++) {
		struct http_head head = { .minor_version = 1, .field_count = 2, .fields = rows[i] };

		cr_expect_not_null(http_frame_request(&head), "row %zu", i);
		cr_expect_not_null(http_frame_response(&head, false), "row %zu", i);
	}
}

Test(http_rules, fields_are_counted_and_the_last_is_given)
{
	const struct http_field fields[] = { { BYTES("A"), BYTES("1") },
					     { BYTES("a"), BYTES("2") },
					     { BYTES("ab"), BYTES("3") } };
	const struct http_head head = { .field_count = COUNT_OF(fields), .fields = fields };
	struct cursor value = { 0 };

	cr_assert(http_field_find(&head, "a", &value) == 2 && cursor_is(value, "2"));
	cr_assert(http_field_find(&head, "b", &value) == 0 && cursor_is(value, "2"));
}
