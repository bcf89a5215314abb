#include "tests/support/bytes.h"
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
