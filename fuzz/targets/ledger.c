/* A ledger that is read is written back the same, and folding it twice is folding it once. */
#include "changes/apply/ledger.h"
#include "fuzz.h"

enum { CONTENTS_BYTES = 1000 };

void fuzz_one(struct cursor input)
{
	AUTO_LEDGER struct ledger ledger = { 0 };
	AUTO_BUF struct buf again = { 0 };

	if (ledger_read(input, CONTENTS_BYTES, &ledger) != ERR_NONE)
		return;
	ledger_write(&ledger, &again);
	REQUIRE(fuzz_same(input, buf_view(&again)));
	REQUIRE(ledger_contents_end(&ledger) <= CONTENTS_BYTES);
	REQUIRE(ledger_fold(&ledger) == ERR_NONE);

	const size_t count = ledger.count;

	REQUIRE(ledger_fold(&ledger) == ERR_NONE && ledger.count == count);
	for (size_t i = 0; i < count; i++)
		REQUIRE(ledger_latest(&ledger, ledger.entries[i].path) >= &ledger.entries[i]);
}
