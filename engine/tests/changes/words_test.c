#include "changes/survey/words.h"

#include <criterion/criterion.h>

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
