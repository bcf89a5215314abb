#include "changes/patch.h"

#include <criterion/criterion.h>

#define ZERO "0000000000000000000000000000000000000000"
#define SOME "1234567890abcdef1234567890abcdef12345678"
#define HEAD(path) "diff --git a/" path " b/" path "\n"
#define EMPTY(path) HEAD(path) "new file mode 100644\nindex " ZERO ".." SOME "\n"
#define QUOTED(path) \
	"diff --git \"a/" path "\" \"b/" path "\"\nnew file mode 100644\nindex " ZERO ".." SOME "\n"
#define GONE(path) HEAD(path) "deleted file mode 100644\nindex " SOME ".." ZERO "\n"
#define INDEX "index " SOME ".." SOME " 100644\n"
#define EDIT HEAD("f") INDEX "--- a/f\n+++ b/f\n"
#define NO_END "\\ No newline at end of file\n"
#define LINK(path)                                                                   \
	HEAD(path)                                                                   \
	"new file mode 120000\nindex " ZERO ".." SOME "\n--- /dev/null\n+++ b/" path \
	"\n@@ -0,0 +1 @@\n+x\n" NO_END
#define BINARY(block) HEAD("bin") INDEX "GIT binary patch\n" block "\nliteral 0\nHcmV?d00001\n\n"

static err_t read_text(struct cursor text, struct why *why)
{
	AUTO_PATCH struct patch patch = { 0 };

	return patch_read(text, why, &patch);
}

Test(patch, every_kind_of_change_is_read_and_sorted)
{
	static const char text[] =
		EDIT "@@ -1,2 +1,3 @@ heading\n same\n-old\n+new\n+more\n" NO_END GONE("kind") LINK(
			"kind") BINARY("literal 1\nIcmZPo000310RR91\n")
			HEAD("a b/c") "old mode 100644\nnew mode 100755\n" QUOTED("z\\n\\377\\\"");
	static const struct patch_file want[] = {
		{ .path = "a b/c", .old_mode = PATCH_MODE_FILE, .new_mode = PATCH_MODE_PROGRAM },
		{ .path = "bin",
		  .old_mode = PATCH_MODE_FILE,
		  .new_mode = PATCH_MODE_FILE,
		  .binary = true },
		{ .path = "f",
		  .old_mode = PATCH_MODE_FILE,
		  .new_mode = PATCH_MODE_FILE,
		  .added = 2,
		  .removed = 1 },
		{ .path = "kind",
		  .old_mode = PATCH_MODE_FILE,
		  .new_mode = PATCH_MODE_LINK,
		  .added = 1 },
		{ .path = "z\n\377\"", .new_mode = PATCH_MODE_FILE },
	};
	AUTO_PATCH struct patch patch = { 0 };
	struct why why;

	cr_assert_eq(patch_read(cursor_of_text(text), &why, &patch), ERR_NONE, "%s", why.text);
	cr_assert_eq(patch.count, COUNT_OF(want));
	for (size_t i = 0; i < COUNT_OF(want); i++) {
		const struct patch_file *got = &patch.files[i];

		cr_expect_eq(patch_find(&patch, want[i].path), got, "%s", want[i].path);
		cr_expect(got->old_mode == want[i].old_mode && got->new_mode == want[i].new_mode &&
				  got->binary == want[i].binary && got->added == want[i].added &&
				  got->removed == want[i].removed,
			  "%s", want[i].path);
	}
	cr_expect_null(patch_find(&patch, "a b"));
}

Test(patch, anything_else_is_refused_with_its_reason)
{
	static const struct {
		const char *text, *reason; /* NULL for the harmless twin of the rows around it */
	} rows[] = {
		{ "", NULL },
		{ "From: someone\n" EMPTY("f"), "line 1 " },
		{ EMPTY("f") "\n", "line 4 " },
		{ EMPTY("../f"), "outside the checkout" },
		{ EMPTY("d/../f"), "outside the checkout" },
		{ EMPTY("/f"), "outside the checkout" },
		{ EMPTY("d/..f/..."), NULL },
		{ EMPTY("d//f"), "empty name" },
		{ EMPTY("./f"), "empty name" },
		{ EMPTY("d/"), "empty name" },
		{ QUOTED("\\056\\056/f"), "spells otherwise" },
		{ QUOTED("f\\000g"), "spells otherwise" },
		{ QUOTED("f\\q"), "expected \"diff" },
		{ QUOTED("f\\401"), "spells otherwise" },
		{ QUOTED("f\\001"), NULL },
		{ "diff --git a/f b/g\n" INDEX, "rename or copy" },
		{ HEAD("f") "copy from g\ncopy to f\n", "rename or copy" },
		{ HEAD("f") "rename from g\nrename to f\n", "rename or copy" },
		{ HEAD("f") "new file mode 160000\n", "special file" },
		{ HEAD("f") "old mode 100644\nnew mode 104755\n", "special file" },
		{ HEAD("f") "old mode 100644\nnew mode 120000\n", "executable bit" },
		{ HEAD("f") "old mode 100644\nnew mode 100644\n", "executable bit" },
		{ HEAD("f") "old mode 100644\n" INDEX, "new mode" },
		{ HEAD("f"), "expected an index" },
		{ HEAD("f") "index 1234567..1234567 100644\n", "malformed index" },
		{ HEAD("f") "index " ZERO ".." SOME " 100644\n", "malformed index" },
		{ HEAD("f") "new file mode 100644\nindex " ZERO ".." SOME " 120000\n",
		  "malformed index" },
		{ HEAD("f") "new file mode 120000\nindex " ZERO ".." SOME "\n",
		  "section's header" },
		{ HEAD("f") INDEX "--- a/f\n+++ b/g\n", "section's header" },
		{ HEAD("f") INDEX "--- /dev/null\n+++ b/f\n", "section's header" },
		{ EDIT, "expected a hunk" },
		{ EDIT "@@ -1 +1 @@\n-a\n+b\n", NULL },
		{ EDIT "@@ -1 +1 @@\n-a\n-b\n", "stated lines" },
		{ EDIT "@@ -1,2 +1,2 @@\n\n-a\n+b\n", "stated lines" },
		{ EDIT "@@ -1 +1 @@\n-a\n+b\n--- a/g\n+++ b/g\n", "expected \"diff" },
		{ EDIT "@@ -1 +1 @@\n a\n", "changes nothing" },
		{ EDIT "@@ -1 +1,2 @@\n-a\n+b\n" NO_END "+c\n", "not the end" },
		{ EDIT "@@ -1,99999999999999999999 +1 @@\n", "hunk header" },
		{ EMPTY("f") "--- /dev/null\n+++ b/f\n@@ -1 +1 @@\n-a\n+b\n", "hunk header" },
		{ BINARY("delta 134217728\nA00000\n"), NULL },
		{ BINARY("literal 134217729\nA00000\n"), "128 MiB" },
		{ BINARY("literal 1\nE00000\n"), "binary data" },
		{ BINARY("literal 1\nA0000,\n"), "binary data" },
		{ EMPTY("f") EMPTY("g") EMPTY("f"), "twice" },
		{ GONE("f") EMPTY("f"), "twice" },
		{ GONE("f") LINK("f") LINK("f"), "twice" },
		{ LINK("d") EMPTY("d/e/f"), "through a link" },
		{ LINK("d") GONE("d/e/f"), NULL },
		{ GONE("d") EMPTY("d/f"), NULL },
	};

	for (size_t i = 0; i < COUNT_OF(rows); i++) {
		struct why why = { "" };
		const err_t err = read_text(cursor_of_text(rows[i].text), &why);

		cr_expect(rows[i].reason ? err && strstr(why.text, rows[i].reason) : !err,
			  "%s gave: %s", rows[i].text, why.text);
	}
}

Test(patch, no_prefix_of_a_section_is_taken_for_one)
{
	static const char *const sections[] = {
		EDIT "@@ -1,2 +1,2 @@\n a\n-b\n+c\n",
		BINARY("literal 1\nIcmZPo000310RR91\n"),
		QUOTED("\\t\\303"),
		HEAD("f") "old mode 100644\nnew mode 100755\n",
	};
	struct why why;

	for (size_t i = 0; i < COUNT_OF(sections); i++)
		for (size_t len = 1, whole = strlen(sections[i]); len <= whole; len++)
			cr_expect_eq(read_text(cursor_of(sections[i], len), &why) == ERR_NONE,
				     len == whole, "%.*s", (int)len, sections[i]);
}

static void add_empty_file(struct buf *text, const char *path)
{
	buf_addf(text, EMPTY("%s"), path, path);
}

static err_t read_long_path(size_t len, size_t name_len)
{
	AUTO_BUF struct buf path = { 0 };
	AUTO_BUF struct buf text = { 0 };
	struct why why;

	for (size_t i = 1; i <= len; i++)
		buf_add_u8(&path, i % (name_len + 1) ? 'x' : '/');
	add_empty_file(&text, buf_text(&path));
	return read_text(buf_view(&text), &why);
}

Test(patch, names_and_paths_have_limits)
{
	cr_expect_eq(read_long_path(255, 255), ERR_NONE);
	cr_expect_eq(read_long_path(256, 256), ERR_REFUSED);
	cr_expect_eq(read_long_path(PATCH_MAX_PATH_BYTES, 100), ERR_NONE);
	cr_expect_eq(read_long_path(PATCH_MAX_PATH_BYTES + 1, 100), ERR_REFUSED);
}

Test(patch, the_number_of_files_has_a_limit)
{
	AUTO_BUF struct buf text = { 0 };
	struct why why;

	for (int i = 0; i < PATCH_MAX_FILES; i++)
		buf_addf(&text, EMPTY("%d"), i, i);
	cr_expect_eq(read_text(buf_view(&text), &why), ERR_NONE);
	add_empty_file(&text, "one more");
	cr_expect_eq(read_text(buf_view(&text), &why), ERR_LIMIT);
}
