#include "changes/show.h"

#include "base/text.h"
#include "changes/binary_text.h"
#include "changes/names.h"

#include <inttypes.h>

#define BOLD "\033[1m"
#define RED "\033[31m"
#define GREEN "\033[32m"
#define CYAN "\033[36m"
#define PLAIN "\033[m"

enum { MAX_NAME_COLUMNS = 50, MAX_BAR_COLUMNS = 30 };

static void add_coloured(struct buf *out, const char *colour, struct cursor text)
{
	struct cursor part;

	buf_add_text(out, colour ? colour : "");
	while (cursor_until(&text, '\t', &part) == ERR_NONE) {
		text_add_safe(out, part);
		buf_add_u8(out, '\t');
	}
	text_add_safe(out, text);
	buf_add_text(out, colour ? PLAIN : "");
}

static bool starts(struct cursor line, const char *prefix)
{
	return cursor_eat(&line, prefix);
}

static void add_binary(const struct shown_patch *state, struct cursor *text, struct buf *out)
{
	AUTO_BUF struct buf found = { 0 };

	(void)binary_text_add(text, SIZE_MAX, &found);
	out->failed |= found.failed;
	buf_addf(out, "Binary contents differ%s\n",
		 found.len ? "; the readable text in them:" : "");
	for (struct cursor rest = buf_view(&found), line; !cursor_until(&rest, '\n', &line);) {
		add_coloured(out, !state->colour ? NULL : starts(line, "+") ? GREEN : RED, line);
		buf_add_u8(out, '\n');
	}
}

void show_next(struct shown_patch *state, struct cursor *text, struct buf *out)
{
	const struct cursor line = cursor_field(text, '\n');
	const char *colour = NULL;

	if (starts(line, "diff --git "))
		state->part = SHOWING_HEADER;
	if (starts(line, "@@ ")) {
		state->part = SHOWING_HUNKS;
		colour = CYAN;
	} else if (state->part == SHOWING_HUNKS) {
		colour = starts(line, "+") ? GREEN : starts(line, "-") ? RED : NULL;
	} else if (cursor_is(line, "GIT binary patch")) {
		add_binary(state, text, out);
		return;
	} else {
		colour = BOLD;
	}
	add_coloured(out, state->colour ? colour : NULL, line);
	buf_add_u8(out, '\n');
}

/* Characters, which is near enough to columns. */
static size_t add_name(struct buf *out, const char *path)
{
	const size_t before = out->len;
	size_t columns = 0;

	text_add_safe(out, cursor_of_text(path));
	for (size_t i = before; i < out->len; i++)
		columns += ((uint8_t)buf_text(out)[i] & 0xc0) != 0x80;
	return columns;
}

static void add_bar(struct buf *out, uint8_t mark, uint64_t lines, uint64_t most,
		    const char *colour)
{
	const uint64_t marks =
		most > MAX_BAR_COLUMNS ? (lines * MAX_BAR_COLUMNS + most - 1) / most : lines;

	buf_add_text(out, colour && marks ? colour : "");
	for (uint64_t i = 0; i < marks; i++)
		buf_add_u8(out, mark);
	buf_add_text(out, colour && marks ? PLAIN : "");
}

static void add_remarks(struct buf *out, const struct patch_file *file)
{
	if (!file->old_mode || !file->new_mode)
		buf_add_text(out, file->new_mode ? " (new)" : " (deleted)");
	if (file->new_mode == PATCH_MODE_LINK)
		buf_add_text(out, " (link)");
	else if (file->new_mode &&
		 file->new_mode != (file->old_mode ? file->old_mode : PATCH_MODE_FILE))
		buf_addf(out, " (mode %o)", file->new_mode & 0777);
	if (names_sensitive_kind(file->path))
		buf_add_text(out, " (sensitive)");
}

void show_stat(const struct patch *patch, bool colour, struct buf *out)
{
	uint64_t added = 0, removed = 0, most = 0;
	size_t width = 0;

	for (size_t i = 0; i < patch->count; i++) {
		const struct patch_file *file = &patch->files[i];
		const size_t len = strlen(file->path);

		width = len > width && len <= MAX_NAME_COLUMNS ? len : width;
		most = file->added + file->removed > most ? file->added + file->removed : most;
		added += file->added;
		removed += file->removed;
	}
	for (size_t i = 0; i < patch->count; i++) {
		const struct patch_file *file = &patch->files[i];
		const uint64_t lines = file->added + file->removed;

		buf_add_u8(out, ' ');
		for (size_t columns = add_name(out, file->path); columns < width; columns++)
			buf_add_u8(out, ' ');
		if (file->binary)
			buf_add_text(out, " |   Bin");
		else
			buf_addf(out, " | %5" PRIu64, lines);
		buf_add_text(out, lines ? " " : "");
		add_bar(out, '+', file->added, most, colour ? GREEN : NULL);
		add_bar(out, '-', file->removed, most, colour ? RED : NULL);
		add_remarks(out, file);
		buf_add_u8(out, '\n');
	}
	if (patch->count > 0)
		buf_addf(out,
			 " %zu file%s changed, %" PRIu64 " insertion%s(+), %" PRIu64
			 " deletion%s(-)\n",
			 patch->count, patch->count == 1 ? "" : "s", added, added == 1 ? "" : "s",
			 removed, removed == 1 ? "" : "s");
}
