#include "base/text.h"
#include "changes/masked_text.h"
#include "tests/support/exact.h"

/* So many letters, then NULs, then bytes that are not text. */
static bool is_masked(size_t letters, size_t nuls, size_t others)
{
	AUTO_FREE char *bytes = calloc(letters + nuls + others, 1);
	const struct cursor file = cursor_of(bytes, letters + nuls + others), none = { 0 };

	memset(bytes, 'a', letters);
	memset(bytes + letters + nuls, 1, others);
	CHECK(masked_text_is_in(file, none) == masked_text_is_in(none, file));
	return masked_text_is_in(file, none);
}

Test(masked_text, each_bound_holds_to_the_byte)
{
	CHECK(is_masked(4, 1, 0) && !is_masked(3, 1, 0) && !is_masked(4, 0, 0));
	CHECK(is_masked(7999, 1, 0) && !is_masked(8000, 1, 0));
	CHECK(is_masked(100, 1, 10) && !is_masked(99, 1, 10));
	CHECK(is_masked(4, 7996, 0) && !is_masked(4, 7997, 0));
	CHECK(is_masked(3000, 9003, 0) && !is_masked(3000, 9004, 0));
}

Test(masked_text, one_side_may_be_binary_and_the_other_readable)
{
	CHECK(masked_text_is_in(BYTES("\0\1"), BYTES("text")));
	CHECK(masked_text_is_in(BYTES("text"), BYTES("\0\1")));
	CHECK(!masked_text_is_in(BYTES("\0\1"), BYTES("\0\2")));
	CHECK(masked_text_is_in(BYTES(""), BYTES("#!\0\1\2")));
	CHECK(masked_text_is_in(BYTES(""), BYTES("\0 ~\né")));
	CHECK(!masked_text_is_in(BYTES(""), BYTES("\0text\x7f")));
	CHECK(!masked_text_is_in(BYTES(""), BYTES("\0text\xc3")));
}

Test(masked_text, a_file_of_over_16_mib_stays_binary)
{
	AUTO_FREE char *bytes = calloc((16 << 20) + 1, 1);

	bytes[0] = '#';
	bytes[1] = '!';
	for (size_t over = 0; over < 2; over++) {
		const struct cursor script = cursor_of(bytes, (16 << 20) + over);

		CHECK(masked_text_is_in(script, BYTES("")) == !over);
		CHECK(masked_text_is_in(BYTES(""), script) == !over);
	}
}
