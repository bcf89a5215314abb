/* Each of the patch reader's checks by itself, beside a twin that passes it. */
#include "changes/patch.h"
#include "changes/patch_path.h"
#include "tests/support/bytes.h"

#include <sys/mman.h>

#define NO_ID "0000000000000000000000000000000000000000"
#define ID_START "0123456789abcdef0123456789abcdef0123456"
#define ID ID_START "0"
#define F "diff --git a/f b/f\n"
#define CHANGED F "index " ID ".." ID " 100755\n"
#define HUNK CHANGED "--- a/f\n+++ b/f\n@@ -"
#define MADE(mode) "new file mode " mode "\nindex " NO_ID ".." ID "\n"
#define DELETED(mode) "deleted file mode " mode "\nindex " ID ".." NO_ID "\n"
#define ADDS "--- /dev/null\n+++ b/f\n@@ -0,0 +1 @@\n+x\n"
#define REMOVES "--- a/f\n+++ /dev/null\n@@ -1 +0,0 @@\n-x\n"
#define BLOCKS(line) "GIT binary patch\nliteral 1\n" line "\n\ndelta 1\nA00000\n\n"
#define NO_NEWLINE "\\ No newline at end of file\n"
#define BELOW "diff --git a/f/g b/f/g\n"

Test(patch_edges, each_check_refuses_with_its_own_reason)
{
	static const char *const rows[][2] = {
		{ "x", "line 1 of the patch: it is cut short: x" },
		{ F, "line 2 of the patch: expected an index line: the end" },
		{ "diff --git a/ b/\n", "expected \"diff" },
		{ "diff --git x/f x/f\n", "expected \"diff" },
		{ "diff --git \"a/\" \"b/\"\n", "the path is empty" },
		{ "diff --git \"a/f\n", "expected \"diff" },
		{ "diff --git \"a/\\08\" \"b/\\08\"\n", "expected \"diff" },
		{ "diff --git \"a/\\/00\" \"b/\\/00\"\n", "expected \"diff" },
		{ "diff --git a/.. b/.x\n", "spells otherwise" },
		{ F "deleted file mode 1\n", "unusual mode" },
		{ F "old mode 1\n", "unusual mode" },
		{ F "old mode 120000\nnew mode 100644\n", "executable bit" },
		{ F "similarity index 9%\n", "a rename or copy" },
		{ F "dissimilarity index 9%\n", "a rename or copy" },
		{ F "index " ID ".." ID " 1\n", "unusual mode" },
		{ F "index " ID ".." ID "100644\n", "malformed index" },
		{ F "index " ID ID " 100644\n", "malformed index" },
		{ F "index " ID ".." NO_ID " 100644\n", "malformed index" },
		{ F "index " ID ".." ID_START "g 100644\n", "malformed index" },
		{ F "index " ID ".." ID_START "` 100644\n", "malformed index" },
		{ F "new file mode 100644\nindex " NO_ID ".." ID " \n", "malformed index" },
		{ F "new file mode 100644\nindex " NO_ID "..1\n", "malformed index" },
		{ CHANGED, "section's header" },
		{ F "old mode 100644\nnew mode 100755\nindex " ID ".." ID "\n" BLOCKS("A00000"),
		  NULL },
		{ "diff --git a/a b b/a b\n" MADE(
			  "100644") "--- /dev/null\n+++ b/a b\t\n@@ -0,0 +1 @@\n+x\n",
		  NULL },
		{ HUNK "1 +1 @@\nx\n", "stated lines" },
		{ HUNK "1 +x @@\n", "hunk header" },
		{ HUNK "1 + @@\n", "hunk header" },
		{ HUNK "+1 @@\n", "hunk header" },
		{ HUNK "1 +@@\n", "hunk header" },
		{ HUNK "1,2 +1 @@\n a\n b\n", "stated lines" },
		{ HUNK "1 +1,2 @@\n a\n b\n", "stated lines" },
		{ HUNK "1,2 +1,3 @@\n a\n" NO_NEWLINE, "not the end" },
		{ HUNK "1 +1,2 @@\n-a\n" NO_NEWLINE "+b\n+c\n", NULL },
		{ F "index " ID ".." ID_START "a 100644\n" BLOCKS("A00000"), NULL },
		{ F "index .." ID " 100644\n", "malformed index" },
		{ F "index " ID ".. 100644\n", "malformed index" },
		{ F "old mode 100644\nnew mode 100755\nindex " ID ".." ID "\n",
		  "section's header" },
		{ F DELETED("120000"), "section's header" },
		{ F "new file mode 100644\n", "expected an index" },
		{ F "deleted file mode 100644\n", "expected an index" },
		{ "a/f b/f\n", "expected \"diff" },
		{ "diff --git \"a/\\1\" \"b/\\1\"\n", "expected \"diff" },
		{ "diff --git \"a/\\377\\200\" \"b/\\377\\200\"\n" MADE("100644"), NULL },
		{ CHANGED BLOCKS("A000000"), "binary data" },
		{ CHANGED BLOCKS("{0000011111222223333344444555556666677777888889999900000111112222"
				 "233333"),
		  "binary data" },
		{ F DELETED("120000") REMOVES "diff --git a/g b/g\n" MADE("100644")
			  F MADE("100644"),
		  "twice" },
		{ F MADE("100644") F MADE("100644"), "twice" },
		{ HUNK "1\n", "hunk header" },
		{ HUNK "x +1 @@\n", "hunk header" },
		{ HUNK "1 1 @@\n", "hunk header" },
		{ HUNK "1 +1,x @@\n", "hunk header" },
		{ HUNK "1 +1 @\n", "hunk header" },
		{ F DELETED("100644") "--- a/f\n+++ /dev/null\n@@ -1 +1 @@\n", "hunk header" },
		{ HUNK "1 +1 @@\n+a\n+b\n", "stated lines" },
		{ HUNK "1 +1 @@\n-a\n" NO_NEWLINE "+b\n", NULL },
		{ HUNK "1 +1 @@\n+b\n" NO_NEWLINE "-a\n", NULL },
		{ HUNK "2,2 +1 @@\n-a\n" NO_NEWLINE, "not the end" },
		{ HUNK "1 +1 @@\n-a\n+b\n@@ -3 +3 @@\n c\n", "changes nothing" },
		{ HUNK "1 +1 @@\n-a\n+b\n@@ -3 +3,0 @@\n-c\n", NULL },
		{ CHANGED "GIT binary patch\nother 1\n", "expected \"literal\"" },
		{ CHANGED BLOCKS("D!~!~!\nZ00000111112222233333444445555566666\n"
				 "a00000111112222233333444445555566666\n"
				 "b00000111112222233333444445555566666\n"
				 "c0000011111222223333344444555556666677777"),
		  NULL },
		{ CHANGED BLOCKS(""), "binary data" },
		{ CHANGED BLOCKS("@"), "binary data" },
		{ CHANGED BLOCKS("A 0000"), "binary data" },
		{ CHANGED BLOCKS("A0000\x7f"), "binary data" },
		{ F DELETED("120000") REMOVES F MADE("120000") ADDS, "twice" },
		{ F MADE("100644") F MADE("120000") ADDS, "twice" },
		{ F DELETED("120000") REMOVES CHANGED BLOCKS("A00000"), "twice" },
		{ F DELETED("100644") BELOW DELETED("100644"), "through a link or file" },
		{ BELOW MADE("100644") F MADE("100644"), "through a link or file" },
	};

	for (size_t i = 0; i < COUNT_OF(rows); i++) {
		AUTO_PATCH struct patch patch = { 0 };
		struct why why = { "" };
		const err_t err = patch_read(cursor_of_text(rows[i][0]), &why, &patch);

		cr_expect(rows[i][1] ? err && strstr(why.text, rows[i][1]) : !err, "row %zu: %s", i,
			  why.text);
	}
}

enum { HUNK_LINES = 3, FIRST_HUNK_LINE = 6 };

/* `lines` has a digit in base 3 for each line. */
static void check_hunk(int old, int new, unsigned lines)
{
	AUTO_PATCH struct patch patch = { 0 };
	AUTO_BUF struct buf text = { 0 }, wanted = { 0 };
	struct why why = { "" };
	bool changes = false;

	buf_addf(&text, HUNK "1,%d +1,%d @@\n", old, new);
	for (int i = 0; i <= HUNK_LINES && !wanted.len && (old || new); i++, lines /= 3) {
		const char mark = "+- "[lines % 3];

		if (i < HUNK_LINES)
			buf_addf(&text, "%cx\n", mark);
		old -= mark != '+';
		new -= mark != '-';
		changes |= mark != ' ';
		if (old < 0 || new < 0 || i == HUNK_LINES)
			buf_addf(&wanted, "line %d of the patch: the hunk does not have",
				 FIRST_HUNK_LINE + i);
	}
	if (!changes && !wanted.len)
		buf_add_text(&wanted, "changes nothing");
	cr_expect_eq(patch_read(buf_view(&text), &why, &patch), wanted.len ? ERR_SYNTAX : ERR_NONE,
		     "%s", buf_text(&text));
	EXPECT_HAS(why.text, buf_text(&wanted));
}

Test(patch_edges, a_hunk_is_refused_at_the_first_line_that_its_counts_do_not_allow)
{
	for (int old = 0; old <= HUNK_LINES; old++)
		for (int new = 0; new <= HUNK_LINES; new ++)
			for (unsigned lines = 0; lines < 3 * 3 * 3; lines++)
				check_hunk(old, new, lines);
}

#define LINK_TO_BINARY F DELETED("120000") REMOVES F MADE("100644") BLOCKS("A00000")
#define LAST "diff --git a/g b/g\n" MADE("100644")

Test(patch_edges, each_file_keeps_the_text_of_its_sections)
{
	AUTO_PATCH struct patch patch = { 0 };
	struct why why;

	cr_assert_null(patch_find(&patch, "f"));
	cr_assert_eq(patch_read(BYTES(LINK_TO_BINARY LAST), &why, &patch), ERR_NONE, "%s",
		     why.text);
	cr_assert(patch.count == 2 && patch.files[0].binary && patch.files[0].removed == 1);
	cr_expect(cursor_is(patch.files[0].text, LINK_TO_BINARY));
	cr_expect(cursor_is(patch.files[1].text, LAST));
}

Test(patch_edges, a_refusal_quotes_at_most_200_bytes)
{
	AUTO_BUF struct buf text = { 0 };
	struct why why;

	add_repeated(&text, "#", 300);
	cr_assert_eq(patch_read(buf_view(&text), &why, &(struct patch){ 0 }), ERR_SYNTAX);
	cr_expect_eq(strlen(strchr(why.text, '#')), 200);
}

Test(patch_edges, paths_are_quoted_as_git_quotes_them_and_read_back)
{
	static const char *const rows[][2] = {
		{ " ~", "a/ ~" },       { "\x1f", "\"a/\\037\"" }, { "\x7f", "\"a/\\177\"" },
		{ "\"", "\"a/\\\"\"" }, { "\\", "\"a/\\\\\"" },    { "\a\rx", "\"a/\\a\\rx\"" },
	};

	for (size_t i = 0; i < COUNT_OF(rows); i++) {
		struct buf header = { 0 }, out = { 0 };

		patch_add_path(&out, "a/", rows[i][0], false);
		cr_expect(drained(&out, cursor_of_text(rows[i][1])), "row %zu", i);
		patch_add_header(&header, rows[i][0], false);
		buf_consume(&header, strlen("diff --git "));
		cr_expect_eq(patch_path_read(buf_view(&header), &out), ERR_NONE);
		cr_expect(drained(&out, cursor_of_text(rows[i][0])), "row %zu", i);
		buf_fini(&header);
	}
	cr_expect_not_null(patch_path_fault(BYTES("a\0b")));

	AUTO_BUF struct buf path = { 0 };

	cr_expect_eq(patch_path_read(BYTES("\"a/\\\0\""), &path), ERR_SYNTAX);
}

Test(patch_edges, a_patch_may_hold_512_mebibytes)
{
	const size_t most = 512 << 20;
	char *text = mmap(NULL, most + 1, PROT_READ | PROT_WRITE,
			  MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
	struct why why;

	REQUIRE(text != MAP_FAILED);
	text[0] = '\n';
	cr_expect_eq(patch_read(cursor_of(text, most), &why, &(struct patch){ 0 }), ERR_SYNTAX);
	cr_expect_eq(patch_read(cursor_of(text, most + 1), &why, &(struct patch){ 0 }), ERR_LIMIT);
}
