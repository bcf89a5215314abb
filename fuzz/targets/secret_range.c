/* A Range, a line end, and a Content-Range: what passes is what was wanted, within the margins. */
#include "fuzz.h"
#include "secrets/inspect/range.h"

enum { MARGIN = 600 };

void fuzz_one(struct cursor input)
{
	AUTO_BUF struct buf asked = { 0 }, granted = { 0 };
	struct range range = { 0 };
	uint64_t start;

	if (!range_widen(&range, cursor_field(&input, '\n'), MARGIN, &asked) ||
	    range_grant(&range, input, &granted) != ERR_NONE || range.keep == 0)
		return;

	struct cursor text = buf_view(&granted);

	REQUIRE(cursor_eat(&text, "bytes "));
	REQUIRE(cursor_decimal(cursor_field(&text, '-'), UINT64_MAX, &start) == ERR_NONE);
	REQUIRE(range.skip >= MARGIN || range.skip == start);
	REQUIRE(range.is_suffix ? range.keep <= range.last
				: start == range.first && start + range.keep <= range.last + 1);
}
