/* The text found in any binary part is marked lines of plain ASCII, and stops at its limit. */
#include "changes/binary_text.h"
#include "changes/masked_text.h"
#include "fuzz.h"

void fuzz_one(struct cursor input)
{
	AUTO_BUF struct buf out = { 0 };
	struct cursor rest = input;
	const bool whole = binary_text_add(&rest, 4096, &out);

	REQUIRE(rest.at + rest.left == input.at + input.left);
	REQUIRE(whole == (out.len < 4096));
	for (struct cursor lines = buf_view(&out); lines.left > 0;) {
		struct cursor line = cursor_field(&lines, '\n');

		REQUIRE(cursor_eat(&line, "+") || cursor_eat(&line, "-"));
		for (size_t i = 0; i < line.left; i++)
			REQUIRE((line.at[i] >= ' ' && line.at[i] <= '~') || line.at[i] == '\t');
	}
	REQUIRE(!masked_text_is_in(input, cursor_of_text("")) || memchr(input.at, 0, input.left));
}
