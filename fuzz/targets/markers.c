/* Lines are named exactly where there are markers, briefly, and with none of the file's text. */
#include "changes/markers.h"
#include "fuzz.h"

void fuzz_one(struct cursor input)
{
	AUTO_BUF struct buf lines = { 0 };

	markers_add_lines(input, &lines);
	REQUIRE((lines.len > 0) == markers_are_in(input));
	REQUIRE(lines.len < 300 &&
		strspn(buf_text(&lines), "lines0123456789-, admor") == lines.len);
}
