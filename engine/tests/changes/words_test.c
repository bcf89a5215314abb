#include "changes/survey/words.h"
#include "tests/support/bytes.h"

Test(words, the_paths_in_a_command_are_found)
{
	static const char *const rows[][2] = {
		{ "!tools/x", "tools/x" },
		{ "a|b;c&&tools/x>d", "tools/x" },
		{ "run 'my tool' %f", "my tool" },
		{ "run my\\ tool", "my tool" },
		{ "sh -c 'sh -c \"exec tools/x\"'", "tools/x" },
		{ "run --config=a.json", "a.json" },
		{ "awk -fa.awk", "a.awk" },
		{ ":(optional)message", "message" },
		{ "$TOP/x", "./x" },
		{ "${GIT_PREFIX}x", "x" },
		{ "`pwd`/x", "./x" },
		{ "\"$HOME/x\"", "~/x" },
		{ "!cd tools && go", "tools/" },
		{ "make -C tools", "tools/" },
		{ "PATH=bin:$PATH go", "bin/" },
		{ "for f in hooks.d/*.sh", "hooks.d/" },
		{ "python -m a.b", "a/b.py" },
		{ "node tools/x", "tools/x.js" },
		{ "run 'never closed", "never closed" },
	};

	for (size_t i = 0; i < COUNT_OF(rows); i++) {
		AUTO_STRINGS struct strings paths = { 0 };

		cr_assert_eq(words_find_paths(cursor_of_text(rows[i][0]), &paths), ERR_NONE);
		cr_expect(strings_has(&paths, rows[i][1]), "%s", rows[i][0]);
	}
}

static void expect_paths(struct cursor text, const char *wanted)
{
	AUTO_STRINGS struct strings paths = { 0 };
	AUTO_BUF struct buf all = { 0 };

	cr_assert_eq(words_find_paths(text, &paths), ERR_NONE);
	for (size_t i = 0; i < paths.count; i++)
		buf_addf(&all, "%s%s", i ? "|" : "", paths.items[i]);
	cr_expect_str_eq(buf_text(&all), wanted, "%.60s gave %.200s", text.at, buf_text(&all));
}

Test(words, no_other_paths_are_found)
{
	static const char *const rows[][2] = {
		{ "", "" },
		{ " a\tb  c(d)e<f", "a|b|c|d|e|f" },
		{ "${HOME}/x", "~/x" },
		{ "!@x ! @", "x" },
		{ "-x -xy --z a-b", "-x|y|--z|a-b" },
		{ "$A a$B/c/$D/e ${F} ${G $", "./e|/e" },
		{ "a/b/c?/d e[f]/g /* *", "a/b/|e[f]/g|./|/|*" },
		{ "a,b:c=", "a,b:c=|a|b|c" },
		{ "=a", "=a|a" },
		{ "PATH=a:b", "PATH=a:b|PATH|a/|b/" },
		{ "run-parts a b", "run-parts|a/|b" },
		{ "cd '' a", "cd|a/" },
		{ "-m a.b c", "-m|a.b|a/b.py|a/b/|c" },
		{ "node a b", "node|a|a.js|b" },
		{ "'a\\'b \"c\\\"'d\" e\\", "a\\b|c\"'d|e" },
		{ "'a b'", "a b|a|b" },
		{ "a\\\\\\\\\\\\\\ b", "a\\\\\\ b|a\\ b|a b|a|b" },
		{ "a\\\\\\\\\\\\\\\\\\\\\\\\\\\\\\ b", "a\\\\\\\\\\\\\\ b|a\\\\\\ b|a\\ b|a b" },
	};
	AUTO_BUF struct buf longest = { 0 };

	for (size_t i = 0; i < COUNT_OF(rows); i++)
		expect_paths(cursor_of_text(rows[i][0]), rows[i][1]);
	expect_paths(BYTES("a\0b"), "a|b");
	expect_paths(BYTES("'a\0b'"), "a|b|a|b");
	add_repeated(&longest, "a", 4095);
	expect_paths(buf_view(&longest), buf_text(&longest));
	buf_add_u8(&longest, 'a');
	expect_paths(buf_view(&longest), "");
}
