#include "tests/support/exact.h"
#include "wire/toml.h"

Test(toml_edges, a_table_that_a_header_passed_through_keeps_how_it_was_defined)
{
	static const struct {
		const char *text;
		err_t want;
	} rows[] = {
		{ "[a]\n[a.b]\n[a]", ERR_SYNTAX },
		{ "[a.b]\n[a.c]\n[a]", ERR_NONE },
		{ "a.b = 1\n[a.c]\n[a]", ERR_SYNTAX },
		{ "[a.b.c]\n[a]\nb.d = 1\n[a.b]", ERR_SYNTAX },
	};

	for (size_t i = 0; i < COUNT_OF(rows); i++) {
		AUTO_TOML struct toml document = { 0 };
		struct why why;

		cr_expect_eq(toml_read("f", cursor_of_text(rows[i].text), &why, &document),
			     rows[i].want, "row %zu", i);
	}
}

/* The type of the first value, or the refusal. */
static const char *outcome(const char *text)
{
	AUTO_TOML struct toml document = { 0 };
	static struct why why;

	if (toml_read("f", cursor_of_text(text), &why, &document) != ERR_NONE)
		return why.text;
	return toml_type_name(document.root->first->type);
}

Test(toml_edges, each_type_has_a_name_and_a_clue_comes_only_from_the_line_at_fault)
{
	static const char *const rows[][2] = {
		{ "a={}", "a table" },
		{ "a=''", "a string" },
		{ "a=1", "a whole number" },
		{ "a=true", "a boolean" },
		{ "a=nan", "a fractional number" },
		{ "a=2024-01-01T00:00:00Z", "a date and time" },
		{ "a=2024-01-01T00:00:00", "a date and time" },
		{ "a=2024-01-01 # c", "a date" },
		{ "a=00:00:00", "a time" },
		{ "a=2024-01-01 ", "a date" },
		{ "a=2400-02-29", "a date" },
		{ "a=\"\\u0000\"", "a string" },
		{ "a='\u00a0'\nb= # \u2014", "f:2: a value is missing" },
		{ "\ufeffa=", "f:1: a value is missing" },
		{ "\nb='\u00a0", "f:2: a string is not closed; add the missing ' (there is a "
				 "no-break space in it; retype that)" },
		{ "'\u00a0'=9223372036854775808", "f:1: this number does not fit in 64 bits" },
		{ "a=[1,\n2 3", "f:2: a ',' or ']' is missing in the list that opens on line 1" },
		{ "\na=[1,\n2", "f:2: a ',' or ']' is missing in the list that opens on line 2" },
		{ "\x7e=1",
		  "f:1: a key should be here; write key = value, [table] or a # comment" },
		{ "a=1\n[a.b]", "f:2: this key was already defined on line 1; merge the two" },
	};

	for (size_t i = 0; i < COUNT_OF(rows); i++)
		expect_text(rows[i][0], outcome(rows[i][0]), rows[i][1]);
}

Test(toml_edges, each_month_has_its_own_last_day)
{
	static const unsigned days[] = { 31, 29, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31 };

	for (unsigned i = 0; i < 2 * COUNT_OF(days); i++) {
		AUTO_BUF struct buf text = { 0 };

		buf_addf(&text, "a=2024-%02u-%u", i / 2 + 1, days[i / 2] + i % 2);
		expect_part(buf_text(&text), outcome(buf_text(&text)),
			    i % 2 ? "f:1: this value is not" : "a date");
	}
}
