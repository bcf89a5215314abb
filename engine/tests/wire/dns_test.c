#include "tests/support/bytes.h"
#include "tests/support/exact.h"
#include "wire/dns.h"

#define ONE_QUESTION "\0\1\0\0\0\0\0\0"
#define HEADER "id\1\0" ONE_QUESTION
#define QUESTION "\1a\4Test\0\0\1\0\1"

Test(dns, a_query_keeps_its_case_and_drops_what_follows)
{
	struct dns_query query = { 0 };

	cr_assert_eq(dns_read_query(BYTES("id\1\x20\0\1\0\0\0\0\0\1" QUESTION "\0\0\x29"), &query),
		     ERR_NONE);
	cr_assert(query.id == 0x6964 && query.type == DNS_TYPE_A && query.recursion_desired);
	cr_assert_str_eq(query.name, "a.Test");
	cr_assert(cursor_equal(query.question, BYTES(QUESTION)));
	cr_assert_eq(dns_read_query(BYTES("id\6\xff" ONE_QUESTION "\0\0\x1c\0\1"), &query),
		     ERR_NONE);
	cr_assert(query.type == DNS_TYPE_AAAA && !query.recursion_desired && !query.name[0]);
}

Test(dns, every_prefix_is_refused_and_changes_nothing)
{
	const struct cursor whole = BYTES(HEADER QUESTION);
	struct dns_query query = { .id = 7 };

	for (size_t len = 0; len < whole.left; len++)
		cr_assert_eq(dns_read_query(cursor_of(whole.at, len), &query), ERR_SYNTAX);
	cr_assert_eq(query.id, 7);
}

Test(dns, all_but_one_plain_question_is_refused)
{
	const struct cursor rows[] = {
		BYTES("id\x80\0" ONE_QUESTION QUESTION),
		BYTES("id\x08\0" ONE_QUESTION QUESTION),
		BYTES(HEADER "\1a\0\0\1\0\0"),
		BYTES("id\x40\0" ONE_QUESTION QUESTION),
		BYTES("id\1\0\0\0\0\0\0\0\0\0" QUESTION),
		BYTES("id\1\0\0\2\0\0\0\0\0\0" QUESTION QUESTION),
		BYTES(HEADER "\1a\0\0\1\0\3"),
		BYTES(HEADER "\1a\xc0\x0c\0\1\0\1"),
		BYTES(HEADER "\3a.b\0\0\1\0\1"),
		BYTES(HEADER "\3a\0b\0\0\1\0\1"),
	};
	struct dns_query query;

	for (size_t i = 0; i < COUNT_OF(rows); i++)
		cr_assert_eq(dns_read_query(rows[i], &query), ERR_SYNTAX, "row %zu", i);
}

Test(dns, labels_names_and_messages_have_limits)
{
	static const struct {
		uint8_t labels[6];
		size_t message_bytes;
		err_t want;
	} rows[] = {
		{ { 63 }, 0, ERR_NONE },
		{ { 64 }, 0, ERR_SYNTAX },
		{ { 63, 63, 63, 61 }, 0, ERR_NONE },
		{ { 63, 63, 63, 62 }, 0, ERR_SYNTAX },
		{ { 63, 63, 63, 59, 1 }, 0, ERR_NONE },
		{ { 63, 63, 63, 61, 1 }, 0, ERR_SYNTAX },
		{ { 1 }, 4096, ERR_NONE },
		{ { 1 }, 4097, ERR_SYNTAX },
	};

	for (size_t i = 0; i < COUNT_OF(rows); i++) {
		AUTO_BUF struct buf message = { 0 };
		struct dns_query query;

		buf_add_cursor(&message, BYTES(HEADER));
		for (const uint8_t *len = rows[i].labels; *len; len++) {
			buf_add_u8(&message, *len);
			add_repeated(&message, "a", *len);
		}
		buf_add_cursor(&message, BYTES("\0\0\1\0\1"));
		while (message.len < rows[i].message_bytes)
			buf_add_u8(&message, 0);
		cr_assert_eq(dns_read_query(buf_view(&message), &query), rows[i].want, "row %zu",
			     i);
	}
}

Test(dns, answers_echo_the_question)
{
	struct dns_query query;
	struct buf out = { 0 };

	cr_assert_eq(dns_read_query(BYTES(HEADER QUESTION), &query), ERR_NONE);
	dns_write_answer(&query, DNS_OK, BYTES("wxyz"), &out);
	cr_assert(drained(&out, BYTES("id\x81\x80\0\1\0\1\0\0\0\0" QUESTION
				      "\xc0\x0c\0\1\0\1\0\0\0\x3c\0\4wxyz")));
	dns_write_answer(&query, DNS_OK, BYTES("ghijklmnopqrstuv"), &out);
	cr_assert(drained(&out, BYTES("id\x81\x80\0\1\0\1\0\0\0\0" QUESTION
				      "\xc0\x0c\0\x1c\0\1\0\0\0\x3c\0\x10ghijklmnopqrstuv")));
	query.recursion_desired = false;
	dns_write_answer(&query, DNS_NO_SUCH_NAME, BYTES(""), &out);
	cr_assert(drained(&out, BYTES("id\x80\x83" ONE_QUESTION QUESTION)));
}

Test(dns, only_a_query_with_a_header_gets_a_format_error)
{
	struct buf out = { 0 };

	dns_write_format_error(BYTES("id\x2f\xff" ONE_QUESTION), &out);
	cr_assert(drained(&out, BYTES("id\xa9\x81\0\0\0\0\0\0\0\0")));
	dns_write_format_error(cursor_of(HEADER, 11), &out);
	dns_write_format_error(BYTES("id\x80\0" ONE_QUESTION), &out);
	cr_assert(drained(&out, BYTES("")));
}

Test(dns, records_that_do_not_fit_give_way_to_the_mark_for_tcp)
{
	struct dns_query query;
	struct buf out = { 0 };

	CHECK(!dns_read_query(BYTES(HEADER QUESTION), &query));
	dns_write_records(&query, 2, BYTES("rr"), 26, &out);
	CHECK(drained(&out, BYTES("id\x81\x80\0\1\0\2\0\0\0\0" QUESTION "rr")));
	dns_write_records(&query, 2, BYTES("rr"), 25, &out);
	CHECK(drained(&out, BYTES("id\x83\x80" ONE_QUESTION QUESTION)));
	CHECK(!dns_read_query(BYTES("id\0\1" ONE_QUESTION QUESTION), &query));
}
