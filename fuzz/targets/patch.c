/* What is accepted stays in the tree, leaves no byte unread, and is safe to show. */
#include "changes/patch.h"
#include "changes/show.h"
#include "fuzz.h"

static void check_path(const char *path)
{
	AUTO_BUF struct buf framed = { 0 };

	buf_addf(&framed, "/%s/", path);
	REQUIRE(!strstr(buf_text(&framed), "//") && !strstr(buf_text(&framed), "/./") &&
		!strstr(buf_text(&framed), "/../"));
}

static void check_alone(const struct patch_file *file)
{
	AUTO_PATCH struct patch alone = { 0 };
	struct why why;

	REQUIRE(patch_read(file->text, &why, &alone) == ERR_NONE && alone.count == 1);
	REQUIRE(strcmp(alone.files[0].path, file->path) == 0);
	REQUIRE(alone.files[0].old_mode == file->old_mode);
	REQUIRE(alone.files[0].new_mode == file->new_mode);
	REQUIRE(file->old_mode || file->new_mode);
}

static void check_shown(struct cursor input, const struct patch *patch)
{
	AUTO_BUF struct buf shown = { 0 };
	struct shown_patch state = { 0 };

	while (input.left > 0)
		show_next(&state, &input, &shown);
	show_stat(patch, false, &shown);
	for (size_t i = 0; i < shown.len; i++) {
		const uint8_t c = (uint8_t)buf_text(&shown)[i];

		REQUIRE((c >= ' ' && c != 0x7f) || c == '\n' || c == '\t');
	}
}

/* The same bytes as the answer of a confined reader that was broken into. */
static void check_as_list(struct cursor input)
{
	AUTO_PATCH struct patch patch = { 0 };
	struct why why;

	if (patch_read_list(input, input, &why, &patch) != ERR_NONE)
		return;
	for (const struct patch_file *file = patch.files; file < patch.files + patch.count;
	     file++) {
		check_path(file->path);
		REQUIRE(file->text.at + file->text.left <= input.at + input.left);
		REQUIRE(patch_find(&patch, file->path) == file);
	}
}

void fuzz_one(struct cursor input)
{
	AUTO_PATCH struct patch patch = { 0 };
	struct why why;
	const err_t err = patch_read(input, &why, &patch);
	size_t covered = 0;

	for (size_t i = 0; i < patch.count; i++) {
		check_path(patch.files[i].path);
		check_alone(&patch.files[i]);
		REQUIRE(patch_find(&patch, patch.files[i].path) == &patch.files[i]);
		covered += patch.files[i].text.left;
	}
	REQUIRE(covered == (err == ERR_NONE ? input.left : 0));
	check_shown(input, &patch);
	check_as_list(input);
}
