#include "changes/lfs_pointer.h"
#include "tests/support/exact.h"

#define VERSION "version https://git-lfs.github.com/spec/v1\n"
#define START "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcde"
#define OID "oid sha256:" START "f"
#define POINTER VERSION OID "\nsize 12\n"

Test(lfs_pointer, it_needs_its_three_lines_and_is_written_in_one_way)
{
	static const char *const rows[][2] = {
		{ POINTER, POINTER },
		{ VERSION OID "\r\nsize 12\r\n", POINTER },
		{ VERSION "ext-0-x sha256:1\n\nsize 12\n" OID, POINTER },
		{ POINTER "\n", POINTER },
		{ VERSION OID "\nsize 9223372036854775807\n",
		  VERSION OID "\nsize 9223372036854775807\n" },
		{ VERSION OID "\nsize 9223372036854775808\n", NULL },
		{ VERSION OID "\nsize -1\n", NULL },
		{ VERSION OID "\n", NULL },
		{ VERSION "size 12\n", NULL },
		{ VERSION OID "0\nsize 12\n", NULL },
		{ VERSION "oid sha256:" START "\nsize 12\n", NULL },
		{ VERSION "oid sha256:" START "F\nsize 12\n", NULL },
		{ VERSION "oid sha256:" START "g\nsize 12\n", NULL },
		{ VERSION "oid sha256:/" START "\nsize 12\n", NULL },
		{ POINTER "and prose\n", NULL },
		{ POINTER "x", NULL },
		{ "version 2\n" OID "\nsize 12\n", NULL },
		{ OID "\nsize 12\n", NULL },
		{ "", NULL },
	};

	for (size_t i = 0; i < COUNT_OF(rows); i++) {
		struct lfs_pointer pointer = { "untouched", 1 };
		AUTO_BUF struct buf written = { 0 };
		const bool is_pointer = lfs_pointer_read(cursor_of_text(rows[i][0]), &pointer);

		expect_true(is_pointer == (rows[i][1] != NULL), rows[i][0]);
		lfs_pointer_write(&pointer, &written);
		expect_text(rows[i][0], buf_text(&written),
			    rows[i][1] ?: VERSION "oid sha256:untouched\nsize 1\n");
	}
}

Test(lfs_pointer, it_has_at_most_1024_bytes_and_names_its_place)
{
	AUTO_BUF struct buf text = { 0 };
	struct lfs_pointer pointer;

	buf_add_text(&text, POINTER);
	add_repeated(&text, "\n", 1025 - text.len);
	CHECK(!lfs_pointer_read(buf_view(&text), &pointer));
	cr_assert(lfs_pointer_read(cursor_of(text.store, 1024), &pointer));
	expect_text("the path", lfs_pointer_path(&pointer).text, "01/23/" START "f");
}
