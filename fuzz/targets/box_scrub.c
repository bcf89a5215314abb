/* Scrubbing only takes away, and a login after any text is still taken away. */
#include "box/scrub.h"
#include "fuzz.h"

void fuzz_one(struct cursor input)
{
	AUTO_BUF struct buf kept = { 0 }, longer = { 0 }, kept_of_longer = { 0 }, identity = { 0 };
	struct cursor line;

	(void)box_scrub_settings(input, &kept);
	REQUIRE(kept.len <= input.left + 1);

	buf_add_cursor(&longer, input);
	buf_add_text(&longer, "\n//registry.test/:_authToken=value\n");
	REQUIRE(box_scrub_settings(buf_view(&longer), &kept_of_longer));
	REQUIRE(fuzz_same(buf_view(&kept), buf_view(&kept_of_longer)));

	(void)box_scrub_identity(input, &identity);
	for (struct cursor rest = buf_view(&identity);
	     cursor_until(&rest, '\n', &line) == ERR_NONE;) {
		const struct cursor start = fuzz_take(&line, strlen("\tname"));

		REQUIRE(cursor_is_folded(start, "\tname") || cursor_is_folded(start, "\temai"));
	}
}
