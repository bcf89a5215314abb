#include "changes/ignore.h"
#include "changes/ignored_work.h"

#include <criterion/criterion.h>

static void add(struct ignore_rules *rules, const char *folder, const char *text, bool is_top)
{
	cr_assert_eq(ignore_add(rules, folder, cursor_of_text(text), is_top), ERR_NONE);
}

Test(ignore, patterns_mean_what_gitignore_says)
{
	static const struct {
		const char *text, *path;
		bool is_folder, covered;
	} rows[] = {
		{ "*.o", "/w/a/b.o", false, true },
		{ "*.o", "/w2/b.o", false, false },
		{ "/b", "/w/a/b", false, false },
		{ "a/*", "/w/a/b", false, true },
		{ "a/*", "/w/a/b/c", false, false },
		{ "a/", "/w/a", true, true },
		{ "a/", "/w/a", false, false },
		{ "a/**", "/w/a", true, false },
		{ "a/**", "/w/a/b/c", false, true },
		{ "a/**/c", "/w/a/b", false, false },
		{ "[ab]\n", "/w/b", false, true },
		{ "?", "/w/b", false, true },
		{ "a/**/c", "/w/a/c", false, true },
		{ "**/b/c", "/w/b/b/c", false, true },
		{ "**/b/c", "/w/b/c/b", false, false },
		{ "*\n!a", "/w/a", false, false },
		{ "!a\n*", "/w/a", false, true },
		{ "#a", "/w/#a", false, false },
		{ "\\#a", "/w/#a", false, true },
		{ "\xef\xbb\xbfx  \r\n", "/w/x", false, true },
		{ "a\\ ", "/w/a ", false, true },
		{ "/\n!\n\n", "/w/a", true, false },
	};

	for (size_t i = 0; i < COUNT_OF(rows); i++) {
		struct ignore_rules rules = { 0 };

		add(&rules, "/w", rows[i].text, true);
		cr_expect_eq(ignore_covers(&rules, rows[i].path, rows[i].is_folder),
			     rows[i].covered, "%s against %s", rows[i].text, rows[i].path);
		ignore_fini(&rules);
	}
}

Test(ignore, a_name_may_be_as_long_as_the_system_allows)
{
	struct ignore_rules rules = { 0 };
	AUTO_BUF struct buf path = { 0 };

	add(&rules, "/w", "/*", true);
	buf_addf(&path, "/w/%0255d", 0);
	cr_expect(ignore_covers(&rules, buf_text(&path), false));
	ignore_fini(&rules);
}

Test(ignore, deeper_files_win_and_survive_saving_whole_or_not_at_all)
{
	struct ignore_rules rules = { 0 };
	AUTO_BUF struct buf saved = { 0 };

	add(&rules, "/w", "*.o\n", true);
	add(&rules, "/w/kept", "!a.o\n", false);
	add(&rules, "/w/submodule", "", true);
	ignore_put(&rules, &saved);
	for (size_t len = 0; len <= saved.len; len++) {
		struct cursor in = cursor_of(buf_text(&saved), len);

		ignore_fini(&rules);
		cr_assert_eq(ignore_get(&in, &rules), len < saved.len ? ERR_SHORT : ERR_NONE);
	}
	cr_expect(ignore_covers(&rules, "/w/kept/b.o", false));
	cr_expect_not(ignore_covers(&rules, "/w/kept/a.o", false));
	cr_expect_not(ignore_covers(&rules, "/w/submodule/a.o", false));
	ignore_fini(&rules);
}

Test(ignore, tools_output_is_told_by_any_name_on_its_path)
{
	static const char *const output[] = {
		"node_modules/a",    "a/__pycache__/b", "Build/a", "a.log", "a.pyc", "a.o", "a~",
		"package-lock.json", "next-env.d.ts"
	};
	static const char *const others[] = { "local.json", ".env.local", "builder/a", "a.py",
					      "notes/a" };

	for (size_t i = 0; i < COUNT_OF(output); i++)
		cr_expect(ignored_work_is_output(output[i]), "%s", output[i]);
	for (size_t i = 0; i < COUNT_OF(others); i++)
		cr_expect_not(ignored_work_is_output(others[i]), "%s", others[i]);
}
