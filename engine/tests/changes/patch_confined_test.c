#include "changes/patch.h"
#include "tests/support/exact.h"

struct entry {
	const char *path;
	uint32_t new_mode, offset, size;
};

static err_t read_list(const struct entry *entries, uint32_t count, size_t cut)
{
	AUTO_BUF struct buf list = { 0 };
	AUTO_PATCH struct patch patch = { 0 };
	struct why why;

	buf_add_u32(&list, count);
	for (const struct entry *entry = entries; entry < entries + count; entry++) {
		buf_add_string(&list, entry->path);
		buf_add_u32(&list, 0);
		buf_add_u32(&list, entry->new_mode);
		buf_add(&list, (uint8_t[17]){ 0 }, 17);
		buf_add_u32(&list, entry->offset);
		buf_add_u32(&list, entry->size);
	}
	buf_truncate(&list, list.len - cut);
	return patch_read_list(buf_view(&list), cursor_of_text("text"), &why, &patch);
}

Test(patch_confined, a_reader_that_was_broken_into_can_name_nothing_that_a_patch_could_not)
{
	static const struct entry seconds[] = {
		{ "../outside", PATCH_MODE_FILE, 0, 4 },
		{ "/outside", PATCH_MODE_FILE, 0, 4 },
		{ "link", PATCH_MODE_FILE, 0, 4 },
		{ "link/below", PATCH_MODE_FILE, 0, 4 },
		{ "setuid", 0104755, 0, 4 },
		{ "nothing", 0, 0, 4 },
		{ "too long", PATCH_MODE_FILE, 1, 4 },
		{ "too late", PATCH_MODE_FILE, 5, 0 },
	};
	struct entry entries[] = { { "link", PATCH_MODE_LINK, 0, 4 },
				   { "a", PATCH_MODE_FILE, 4, 0 } };

	cr_assert_eq(read_list(entries, 2, 0), ERR_NONE);
	for (size_t cut = 1; cut <= 77; cut++)
		cr_expect_neq(read_list(entries, 2, cut), ERR_NONE, "less %zu bytes", cut);
	for (size_t i = 0; i < COUNT_OF(seconds); i++) {
		entries[1] = seconds[i];
		cr_expect_neq(read_list(entries, 2, 0), ERR_NONE, "%s", seconds[i].path);
	}
}

Test(patch_confined, the_list_has_100000_files_at_most_and_nothing_after_them)
{
	AUTO_BUF struct buf list = { 0 };
	struct why why;

	for (uint32_t count = 100000; count <= 100001; count++) {
		AUTO_PATCH struct patch patch = { 0 };

		buf_truncate(&list, 0);
		buf_add_u32(&list, count);
		for (uint32_t i = 0; i < count; i++) {
			buf_addf(&list, "%06u%c", i, '\0');
			buf_add_u32(&list, PATCH_MODE_PROGRAM);
			buf_add(&list, (uint8_t[29]){ 0 }, 29);
		}
		cr_expect_eq(patch_read_list(buf_view(&list), BYTES(""), &why, &patch),
			     count == 100000 ? ERR_NONE : ERR_REFUSED);
	}
	cr_expect_eq(patch_read_list(BYTES("\0\0\0\0x"), BYTES(""), &why, &(struct patch){ 0 }),
		     ERR_REFUSED);
}

#define ID "0123456789abcdef0123456789abcdef01234567"
#define EDITED                                  \
	"diff --git a/g b/g\nindex " ID ".." ID \
	" 100755\n--- a/g\n+++ b/g\n@@ -1 +1,2 @@\n-a\n+b\n+c\n"
#define BINARY                                                                   \
	"diff --git a/f b/f\ndeleted file mode 100644\nindex " ID                \
	"..0000000000000000000000000000000000000000\nGIT binary patch\nliteral " \
	"1\nA00000\n\nliteral 1\nA00000\n\n"

Test(patch_confined, all_that_the_reader_finds_comes_back_and_so_does_its_refusal)
{
	AUTO_PATCH struct patch patch = { 0 };
	struct why why;

	cr_assert(!patch_read_confined(BYTES(EDITED BINARY), &why, &patch) && patch.count == 2,
		  "%s", why.text);

	const struct patch_file *f = &patch.files[0], *g = &patch.files[1];

	CHECK(!strcmp(f->path, "f") && f->binary && cursor_is(f->text, BINARY));
	CHECK(f->old_mode == PATCH_MODE_FILE && !f->new_mode);
	CHECK(!g->binary && g->added == 2 && g->removed == 1 && cursor_is(g->text, EDITED));
	CHECK(g->old_mode == PATCH_MODE_PROGRAM && g->new_mode == PATCH_MODE_PROGRAM);
	CHECK(patch_read_confined(BYTES("x\n"), &why, &(struct patch){ 0 }) == ERR_SYNTAX);
	expect_part("a refusal", why.text, "line 1 of the patch");
}
