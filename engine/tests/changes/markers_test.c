#include "changes/markers.h"
#include "tests/support/exact.h"

#define OPEN "<<<<<<< checkout\n"
#define PART "=======\n"
#define CLOSE ">>>>>>> postern\n"
#define CONFLICT(ours) OPEN ours PART "x\ny\n" CLOSE

static void expect_lines(const char *text, const char *wanted)
{
	AUTO_BUF struct buf lines = { 0 };

	markers_add_lines(cursor_of_text(text), &lines);
	expect_text(text, buf_text(&lines), wanted);
	expect_true(markers_are_in(cursor_of_text(text)) == (*wanted != '\0'), text);
}

Test(markers, only_a_whole_conflict_of_our_own_making_counts)
{
	static const char *const others[] = {
		"",
		OPEN,
		OPEN PART,
		OPEN CLOSE,
		OPEN CLOSE PART,
		PART OPEN CLOSE,
		" " OPEN PART CLOSE,
		"<<<<<<< HEAD\n" PART CLOSE,
		"<<<<<<< checkouts\n" PART CLOSE,
		OPEN "========\n" CLOSE,
		OPEN PART ">>>>>>> other\n",
	};

	for (size_t i = 0; i < COUNT_OF(others); i++)
		expect_lines(others[i], "");
	CHECK(!markers_are_in(cursor_of(NULL, 0)));
	expect_lines(OPEN PART ">>>>>>> postern", "line 1");
	expect_lines("<<<<<<< checkout\r\na\r\n=======\r\n>>>>>>> postern\r\n", "line 1");
	expect_lines("<<<<<<< checkout:new\na\n" PART ">>>>>>> postern:old\n", "line 1");
}

Test(markers, lines_are_counted_on_our_side)
{
	expect_lines("a\nb\n" CONFLICT("c\n") "d\n", "line 3");
	expect_lines("a\n" CONFLICT(""), "line 2");
	expect_lines("a\n" CONFLICT("b\nc\n"), "lines 2-3");
	expect_lines(CONFLICT("a\n") "b\n" CONFLICT("c\nd\n") CONFLICT("e\n"), "lines 1, 3-4, 5");
	expect_lines(PART CLOSE CONFLICT(OPEN CLOSE), "lines 3-4");
	expect_lines(OPEN "a\n" PART PART OPEN CLOSE CONFLICT("b\n") OPEN, "lines 1, 2");
}

Test(markers, ten_conflicts_are_named)
{
	AUTO_BUF struct buf text = { 0 };

	add_repeated(&text, CONFLICT("a\n"), 10);
	expect_lines(buf_text(&text), "lines 1, 2, 3, 4, 5, 6, 7, 8, 9, 10");
	for (int more = 0; more < 2; more++) {
		buf_add_text(&text, CONFLICT("a\n"));
		expect_lines(buf_text(&text), "lines 1, 2, 3, 4, 5, 6, 7, 8, 9, 10 and more");
	}
}
