/* Each line stands alone, case does not matter, and an address is one word outside any comment. */
#include "wire/hosts_file.h"
#include "base/text.h"
#include "fuzz.h"

static void note(struct cursor address, void *found)
{
	REQUIRE(address.left > 0);
	for (size_t i = 0; i < address.left; i++)
		REQUIRE(!ascii_is_space(address.at[i]) && address.at[i] != '#');
	buf_add_cursor(found, address);
	buf_add_u8(found, ' ');
}

static void check_line(UNUSED struct cursor address, struct cursor names, UNUSED void *context)
{
	REQUIRE(hosts_file_has_short_name(names) ||
		(memchr(names.at, '.', names.left) && !hosts_file_lists(names, "a")));
}

void fuzz_one(struct cursor input)
{
	AUTO_BUF struct buf whole = { 0 }, by_line = { 0 };
	struct cursor line;

	hosts_file_each(input, check_line, NULL);
	hosts_file_find(input, "a.test", note, &whole);
	while (cursor_until(&input, '\n', &line) == ERR_NONE)
		hosts_file_find(line, "A.TEST", note, &by_line);
	hosts_file_find(input, "A.TEST", note, &by_line);
	REQUIRE(fuzz_same(buf_view(&whole), buf_view(&by_line)));
}
