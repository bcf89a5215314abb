#include "tests/support/exact.h"
#include "wire/dns_records.h"
#include "wire/resolv_conf.h"

#define HEAD(answers) "\0\1\x81\x80\0\1\0" answers "\0\0\0\0\2db\4test\0\0\x0f\0\1"
#define MX(length) "\xc0\x0c\0\x0f\0\1\0\0\x0e\x10\0" length "\0\5"

Test(dns_records, only_the_type_asked_for_is_kept_and_no_prefix_is_read)
{
	const struct cursor reply = BYTES(HEAD("\2") "\xc0\x0c\0\1\0\1\0\0\0\0\0\4\1\2\3\4" //
					  MX("\6") "\1m\xc0\x0f");
	AUTO_BUF struct buf out = { 0 };
	uint16_t count = 0;

	for (size_t len = 0; len < reply.left; len++)
		cr_expect_eq(dns_read_records(cursor_of(reply.at, len), DNS_TYPE_MX, &out, &count),
			     ERR_SYNTAX);
	cr_assert_eq(dns_read_records(reply, DNS_TYPE_MX, &out, &count), ERR_NONE);
	cr_expect_eq(count, 1);
	cr_expect(cursor_equal(buf_view(&out),
			       BYTES("\xc0\x0c\0\x0f\0\1\0\0\0\x3c\0\x0a\0\5\1m\4test\0")));
}

Test(dns_records, a_name_that_loops_or_leaves_bytes_is_refused)
{
	const struct cursor replies[] = {
		BYTES(HEAD("\1") MX("\4") "\xc0\x27"),
		BYTES(HEAD("\1") MX("\6") "\1m\xc0\x27"),
		BYTES(HEAD("\1") MX("\4") "\0\0"),
	};
	AUTO_BUF struct buf out = { 0 };
	uint16_t count;

	for (size_t i = 0; i < COUNT_OF(replies); i++)
		cr_expect_eq(dns_read_records(replies[i], DNS_TYPE_MX, &out, &count), ERR_SYNTAX);
}

static void add_record(struct buf *reply, uint16_t type, uint16_t class, struct cursor data)
{
	buf_add_u16(reply, 0xc00c);
	buf_add_u16(reply, type);
	buf_add_u16(reply, class);
	buf_add_u32(reply, 7);
	buf_add_u16(reply, (uint16_t)data.left);
	buf_add_cursor(reply, data);
}

/* Of a reply with one record. `kept` is the data that is written out, if any is. */
static err_t read_one(uint16_t type, uint16_t class, struct cursor data, struct buf *kept)
{
	AUTO_BUF struct buf reply = { 0 };
	uint16_t count = 9;

	buf_add_cursor(&reply, BYTES(HEAD("\1")));
	add_record(&reply, type, class, data);
	buf_truncate(kept, 0);
	TRY(dns_read_records(buf_view(&reply), type, kept, &count));
	CHECK(count == (class == DNS_CLASS_IN));
	buf_consume(kept, count ? 12 : 0);
	return ERR_NONE;
}

Test(dns_records, each_type_has_its_own_form)
{
	AUTO_BUF struct buf kept = { 0 };
	uint16_t count;

	CHECK(!read_one(DNS_TYPE_TXT, 1, BYTES("\1a\0"), &kept) &&
	      cursor_equal(buf_view(&kept), BYTES("\1a\0")));
	CHECK(read_one(DNS_TYPE_TXT, 1, BYTES("\1a\1"), &kept) == ERR_SYNTAX);
	CHECK(!read_one(DNS_TYPE_TXT, 3, BYTES("\1a"), &kept) && kept.len == 0);
	CHECK(!read_one(DNS_TYPE_SRV, 1, BYTES("pPwWnN\xc0\x0f"), &kept) &&
	      cursor_equal(buf_view(&kept), BYTES("pPwWnN\4test\0")));
	CHECK(read_one(DNS_TYPE_MX, 1, BYTES("\0"), &kept) == ERR_SYNTAX);
	CHECK(read_one(DNS_TYPE_MX, 1, BYTES("pP\xc0"), &kept) == ERR_SYNTAX);
	CHECK(read_one(DNS_TYPE_MX, 1, BYTES("pP\xc1\x0f"), &kept) == ERR_SYNTAX);
	CHECK(read_one(DNS_TYPE_MX, 1, BYTES("pP\2\0"), &kept) == ERR_SYNTAX);
	CHECK(dns_read_records(BYTES("id\x81\x80\0\2\0\0\0\0\0\0\0\0\1\0\1"), 1, &kept, &count) ==
	      ERR_SYNTAX);
	CHECK(dns_read_records(BYTES("id\x81\x80\0\1\0\0\0\0\0\0\0\0\1\0"), 1, &kept, &count) ==
	      ERR_SYNTAX);
	CHECK(dns_read_records(BYTES("id\x81\x80\0\1\0\0\0\0\0\0\x40\0\1\0\1"), 1, &kept, &count) ==
	      ERR_SYNTAX);
	expect_text("33", dns_record_type_name(33), "SRV");
	expect_text("16", dns_record_type_name(16), "TXT");
	expect_text("15", dns_record_type_name(15), "MX");
	CHECK(!dns_record_type_name(DNS_TYPE_A));
}

Test(dns_records, labels_names_pointers_and_records_have_limits)
{
	static const uint8_t labels[][2][4] = { { { 63 }, { 64 } },
						{ { 63, 63, 63, 61 }, { 63, 63, 63, 62 } } };
	AUTO_BUF struct buf data = { 0 }, kept = { 0 };
	uint16_t count;

	for (size_t over = 0; over <= 1; over++) {
		for (size_t row = 0; row < COUNT_OF(labels); row++) {
			buf_truncate(&data, 0);
			buf_add_text(&data, "pP");
			for (size_t i = 0; i < 4 && labels[row][over][i]; i++) {
				buf_add_u8(&data, labels[row][over][i]);
				add_repeated(&data, "a", labels[row][over][i]);
			}
			buf_add_u8(&data, 0);
			CHECK(read_one(DNS_TYPE_MX, 1, buf_view(&data), &kept) ==
			      (over ? ERR_SYNTAX : ERR_NONE));
		}
		buf_truncate(&data, 0);
		while (data.len < 8000 - 12 + over)
			buf_add_u8(&data, 0);
		CHECK(read_one(DNS_TYPE_TXT, 1, buf_view(&data), &kept) ==
		      (over ? ERR_LIMIT : ERR_NONE));

		/* The question's name is a chain of pointers, each to the next. */
		buf_truncate(&data, 0);
		buf_add_cursor(&data, BYTES("id\x81\x80\0\1\0\0\0\0\0\0"));
		for (size_t i = 0; i < 127 + over; i++)
			buf_add_u16(&data, (uint16_t)(0xc000 + data.len + 2));
		buf_add_u8(&data, 0);
		CHECK(dns_read_records(buf_view(&data), 1, &kept, &count) ==
		      (over ? ERR_SYNTAX : ERR_NONE));
	}
}

static void expect_resolv_conf(struct cursor file, const char *servers, const char *domains,
			       int ndots)
{
	AUTO_STRINGS struct strings found = { 0 };
	struct search_list search = { 0 };

	CHECK(!resolv_conf_read(file, &found, &search) && search.ndots == ndots);
	expect_items("servers", &found, servers);
	expect_items("domains", &search.domains, domains);
	strings_fini(&search.domains);
}

Test(resolv_conf, what_is_past_a_limit_or_unknown_is_left)
{
	AUTO_BUF struct buf file = { 0 }, word = { 0 };

	expect_resolv_conf(BYTES("nameserver\nnameserver a\0b\nnameserver c#d\nsortlist e ndots:2"),
			   "c|", "", 1);
	expect_resolv_conf(BYTES("search a\ndomain b c\noptions a ndots:3 7 ndots:x"), "", "b|", 3);
	expect_resolv_conf(BYTES("search a b c d e f g h i j k l m n o p q"), "",
			   "a|b|c|d|e|f|g|h|i|j|k|l|m|n|o|p|", 1);
	add_repeated(&word, "a", 254);
	buf_addf(&file, "search %s %sa", buf_text(&word), buf_text(&word));
	buf_add_text(&word, "|");
	expect_resolv_conf(buf_view(&file), "", buf_text(&word), 1);
}

Test(resolv_conf, the_last_list_counts_in_a_file_as_people_save_it)
{
	AUTO_STRINGS struct strings servers = { 0 };
	struct search_list search = { 0 };

	cr_assert_eq(resolv_conf_read(BYTES("\xef\xbb\xbfnameserver\t::1 # a\r\n;nameserver b\n"
					    "domain old\nsearch a.test  b.test;c\r\n"
					    "options edns0 ndots:99"),
				      &servers, &search),
		     ERR_NONE);
	cr_assert(servers.count == 1 && search.domains.count == 2 && search.ndots == 15);
	cr_expect_str_eq(servers.items[0], "::1");
	cr_expect_str_eq(search.domains.items[1], "b.test");
	strings_fini(&search.domains);
}
