#include "changes/show.h"
#include "tests/support/exact.h"

#define IN(colour, text) "\033[" colour "m" text "\033[m"

static void expect_shown(const char *patch, bool colour, const char *wanted)
{
	struct shown_patch state = { .colour = colour };
	AUTO_BUF struct buf out = { 0 };

	for (struct cursor rest = cursor_of_text(patch); rest.left > 0;)
		show_next(&state, &rest, &out);
	expect_text(patch, buf_text(&out), wanted);
}

Test(show, a_line_is_coloured_by_its_place_and_cannot_steer_the_terminal)
{
	static const char patch[] = "--- a\n@@ 1\n--- a\n+\tb\n c\ndiff --git d\n+++ d\n";

	expect_shown(patch, false, patch);
	expect_shown(
		patch, true,
		IN("1", "--- a") "\n" IN("36", "@@ 1") "\n" IN("31", "--- a") "\n" IN(
			"32", "+\tb") "\n c\n" IN("1", "diff --git d") "\n" IN("1", "+++ d") "\n");
	expect_shown("@@ 1\n+\033[2K\t\r\n", false, "@@ 1\n+\\x1b[2K\t\\x0d\n");
}

/* As git writes a new file of "echo hidden\n" and a NUL. */
#define BLOCKS "literal 13\nUcmYdI&d68D$V^E|&EsMK03jU&HUIzs\n\nliteral 0\nHcmV?d00001\n\n"

Test(show, a_binary_part_gives_way_to_its_readable_text)
{
	expect_shown("GIT binary patch\n" BLOCKS "next\n", false,
		     "Binary contents differ; the readable text in them:\n+echo hidden\nnext\n");
	expect_shown("GIT binary patch\n" BLOCKS, true,
		     "Binary contents differ; the readable text in them:\n" IN(
			     "32", "+echo hidden") "\n");
	expect_shown("GIT binary patch\nliteral 0\nHcmV?d00001\n\nliteral 0\nHcmV?d00001\n\n",
		     false, "Binary contents differ\n");
}

static void expect_stat(struct patch_file *files, size_t count, bool colour, const char *wanted)
{
	AUTO_BUF struct buf out = { 0 };

	show_stat(&(struct patch){ .files = files, .count = count }, colour, &out);
	expect_text("the summary", buf_text(&out), wanted);
}

Test(show, the_summary_lines_up_scales_and_remarks)
{
	enum { PLAIN = PATCH_MODE_FILE, PROGRAM = PATCH_MODE_PROGRAM, LINK = PATCH_MODE_LINK };
	struct patch_file files[] = {
		{ (char[]){ "a" }, PLAIN, PLAIN, .added = 1, .removed = 1 },
		{ (char[]){ ".envrc" }, 0, PROGRAM, .added = 60 },
		{ (char[]){ "é" }, PLAIN, 0, .removed = 3 },
		{ (char[]){ "l" }, 0, LINK, .added = 1 },
		{ (char[]){ "b" }, PROGRAM, PLAIN, .binary = true },
	};

	expect_stat(files, 0, false, "");
	expect_stat(files, 1, true,
		    " a |     2 " IN("32", "+")
			    IN("31", "-") "\n"
					  " 1 file changed, 1 insertion(+), 1 deletion(-)\n");
	expect_stat(files, COUNT_OF(files), false,
		    " a      |     2 +-\n"
		    " .envrc |    60 ++++++++++++++++++++++++++++++ (new) (mode 755) (sensitive)\n"
		    " é      |     3 -- (deleted)\n"
		    " l      |     1 + (new) (link)\n"
		    " b      |   Bin (mode 644)\n"
		    " 5 files changed, 62 insertions(+), 4 deletions(-)\n");
}
