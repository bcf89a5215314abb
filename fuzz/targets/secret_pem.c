/* The certificates of --ca read back as they are written out for the job. */
#include "fuzz.h"
#include "secrets/pem.h"

void fuzz_one(struct cursor input)
{
	AUTO_BUF struct buf list = { 0 }, text = { 0 }, again = { 0 };

	if (pem_read_certificates(input, &list) != ERR_NONE)
		return;
	pem_write_certificates(buf_view(&list), &text);
	REQUIRE(pem_read_certificates(buf_view(&text), &again) == ERR_NONE);
	REQUIRE(fuzz_same(buf_view(&list), buf_view(&again)));
}
