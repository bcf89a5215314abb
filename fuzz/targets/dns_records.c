/* What is taken from a server's reply stands alone: as an answer of ours, it reads the same. */
#include "wire/dns_records.h"
#include "fuzz.h"

static void check(struct cursor reply, uint16_t type)
{
	const struct dns_query query = { .question = cursor_of("\1a\0\0\0\0\1", 7) };
	AUTO_BUF struct buf records = { 0 }, ours = { 0 }, again = { 0 };
	uint16_t count, count_again;

	if (dns_read_records(reply, type, &records, &count) != ERR_NONE) {
		REQUIRE(records.len == 0);
		return;
	}
	REQUIRE(records.len <= DNS_MAX_RECORD_BYTES);
	dns_write_records(&query, count, buf_view(&records), UINT16_MAX, &ours);
	REQUIRE(dns_read_records(buf_view(&ours), type, &again, &count_again) == ERR_NONE);
	REQUIRE(count == count_again && fuzz_same(buf_view(&records), buf_view(&again)));
}

void fuzz_one(struct cursor input)
{
	check(input, DNS_TYPE_SRV);
	check(input, DNS_TYPE_TXT);
	check(input, DNS_TYPE_MX);
}
