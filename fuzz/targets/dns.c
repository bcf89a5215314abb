/* A name that is read has one form on the wire, and no reply is ever read or answered. */
#include "wire/dns.h"
#include "fuzz.h"

enum { HEADER_BYTES = 12, ANSWER_BYTES = 12 };

static void check_one_form(const struct dns_query *query)
{
	AUTO_BUF struct buf dotted = { 0 }, question = { 0 };
	struct cursor label;

	buf_addf(&dotted, "%s%s", query->name, query->name[0] ? ".." : ".");
	for (struct cursor in = buf_view(&dotted); cursor_until(&in, '.', &label) == ERR_NONE;) {
		buf_add_u8(&question, (uint8_t)label.left);
		buf_add_cursor(&question, label);
	}
	buf_add_u16(&question, query->type);
	buf_add_u16(&question, 1);
	REQUIRE(fuzz_same(buf_view(&question), query->question));
}

static void check_is_reply(struct cursor reply, struct cursor input)
{
	AUTO_BUF struct buf again = { 0 };
	struct dns_query query;

	REQUIRE(memcmp(reply.at, input.at, sizeof query.id) == 0);
	REQUIRE(dns_read_query(reply, &query) == ERR_SYNTAX);
	dns_write_format_error(reply, &again);
	REQUIRE(again.len == 0);
}

void fuzz_one(struct cursor input)
{
	static const uint8_t address[16] = { 0 };
	AUTO_BUF struct buf reply = { 0 };
	struct dns_query query;

	if (dns_read_query(input, &query) == ERR_NONE) {
		const size_t len = query.type == DNS_TYPE_A ? 4 : sizeof address;

		check_one_form(&query);
		dns_write_answer(&query, DNS_OK, cursor_of(address, len), &reply);
		REQUIRE(reply.len == HEADER_BYTES + query.question.left + ANSWER_BYTES + len);
	} else {
		dns_write_format_error(input, &reply);
		REQUIRE(reply.len <= input.left);
	}
	if (reply.len > 0)
		check_is_reply(buf_view(&reply), input);
}
