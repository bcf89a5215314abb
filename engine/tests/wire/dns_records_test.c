#include "wire/dns_records.h"
#include "wire/resolv_conf.h"

#include <criterion/criterion.h>

#define BYTES(text) cursor_of(text, sizeof(text) - 1)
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
