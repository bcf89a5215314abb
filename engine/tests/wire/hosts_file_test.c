#include "tests/support/bytes.h"
#include "tests/support/exact.h"
#include "wire/hosts_file.h"

static void note(struct cursor address, void *found)
{
	buf_addf(found, "%.*s;", CURSOR_ARGS(address));
}

static bool finds(struct cursor file, const char *name, const char *addresses)
{
	struct buf found = { 0 };

	hosts_file_find(file, name, note, &found);
	return drained(&found, cursor_of_text(addresses));
}

Test(hosts_file, each_line_that_lists_the_name_gives_its_address)
{
	static const char *const rows[][2] = {
		{ "", "" },
		{ "::1 a.test", "::1;" },
		{ " \t::1\t b  A.Test \r\n", "::1;" },
		{ "::1 a.test a.test\n\n::2 b\n::3 a.test#x\n", "::1;::3;" },
		{ "#::1 a.test\n::2 b # a.test\n", "" },
		{ "::1 a.test.x xa.test a.tes\n", "" },
		{ "a.test\n::1\na.test b", "" },
	};

	for (size_t i = 0; i < COUNT_OF(rows); i++)
		cr_assert(finds(cursor_of_text(rows[i][0]), "a.test", rows[i][1]), "row %zu", i);
	cr_assert(finds(BYTES("::1 a\0b\n"), "a", ""));
	cr_assert(finds(BYTES("::1 a\n\n"), "", ""));
	cr_assert(finds(BYTES("::1 b\n1 a"), "a", "1;"));
}

Test(hosts_file, every_prefix_finds_only_a_whole_name)
{
	const struct cursor file = BYTES("::1 b a.test");

	for (size_t len = 0; len < file.left; len++)
		cr_assert(finds(cursor_of(file.at, len), "a.test", ""));
}

static void note_line(struct cursor address, struct cursor names, void *found)
{
	buf_addf(found, "%.*s=%.*s%s;", CURSOR_ARGS(address), CURSOR_ARGS(names),
		 hosts_file_has_short_name(names) ? " (short)" : "");
}

Test(hosts_file, each_line_with_a_name_is_given_and_a_short_name_is_noticed)
{
	AUTO_BUF struct buf found = { 0 };

	hosts_file_each(BYTES("1 a.b c\n2\n\n3 a.b  c.d \n4 e"), note_line, &found);
	expect_text("lines", buf_text(&found), "1=a.b c (short);3=a.b  c.d;4=e (short);");
}
