#include "base/disguise.h"

#include <criterion/criterion.h>

static void expect_name(const char *found, const char *wanted, const char *text)
{
	cr_expect(wanted ? found && strstr(found, wanted) : !found, "%s gave %s", text,
		  found ? found : "nothing");
}

Test(disguise, names_a_file_that_is_not_plain_text)
{
	static const char *const rows[][2] = {
		{ "", NULL },
		{ "version = 1", NULL },
		{ "{\"v\":1}", NULL },
		{ "PK = 1", NULL },
		{ "# ```", NULL },
		{ "\xff\xfe", "UTF-16" },
		{ "\x1f\x8b", "compr" },
		{ "{\\rtf1", "rich text" },
		{ "\r\n<html>", "web page" },
		{ "```toml", "fence" },
	};

	for (size_t i = 0; i < COUNT_OF(rows); i++)
		expect_name(disguise_of_file(cursor_of_text(rows[i][0])), rows[i][1], rows[i][0]);
	expect_name(disguise_of_file(cursor_of("v\0", 2)), "UTF-16", "little-endian");
	expect_name(disguise_of_file(cursor_of("\0v", 2)), "UTF-16", "big-endian");
}

Test(disguise, names_the_first_look_alike_and_no_real_letter)
{
	static const char *const rows[][2] = {
		{ "git push -f 'a'", NULL },     { "caf\u00e9 \u65e5\u672c \u00a1 \u2020", NULL },
		{ "cut \xe2\x80", NULL },        { "\u00e9\u00a0\u201c", "no-break space" },
		{ "\u2018", "curly quote" },     { "\u201f", "curly quote" },
		{ "a\u200b", "invisible mark" }, { "\u2013rf", "long dash" },
		{ "\uff1d", "full-width" },
	};

	for (size_t i = 0; i < COUNT_OF(rows); i++)
		expect_name(disguise_in_text(cursor_of_text(rows[i][0])), rows[i][1], rows[i][0]);
}
