#include "changes/saved.h"

#include "base/files.h"
#include "base/replace.h"
#include "changes/patch.h"

#include <inttypes.h>

void changes_fini(struct changes *changes)
{
	strings_fini(&changes->notes);
	strings_fini(&changes->ignored_paths);
}

void saved_put_summary(const struct changes *changes, struct buf *text)
{
	buf_addf(text,
		 "%s %" PRIu64 " %" PRIu64 " %" PRIu64 " %" PRIu64 " %" PRIu64 " %" PRIu64 " ",
		 changes->sha256, changes->bytes, changes->files, changes->added, changes->removed,
		 changes->ignored, changes->omitted);
	for (size_t i = 0; i < changes->notes.count; i++)
		buf_add_string(text, changes->notes.items[i]);
	/* No note starts with a slash. */
	for (size_t i = 0; i < changes->ignored_paths.count; i++) {
		buf_add_u8(text, '/');
		buf_add_string(text, changes->ignored_paths.items[i]);
	}
}

err_t saved_write_summary(int run_fd, const struct changes *changes)
{
	AUTO_BUF struct buf text = { 0 };

	saved_put_summary(changes, &text);
	TRY(buf_status(&text));
	/* Syncing would double the time of a box that changes nothing. */
	return replacement_write(run_fd, SAVED_SUMMARY, buf_view(&text), changes->files > 0);
}

static err_t get_strings(struct cursor text, struct strings *out)
{
	for (const char *item; text.left > 0;) {
		TRY(cursor_string(&text, &item));
		TRY(strings_add(out, item));
	}
	return ERR_NONE;
}

err_t saved_get_summary(struct cursor text, struct changes *out)
{
	AUTO_CHANGES struct changes changes = { 0 };
	uint64_t *const numbers[] = { &changes.bytes,   &changes.files,   &changes.added,
				      &changes.removed, &changes.ignored, &changes.omitted };
	struct cursor word;

	TRY(cursor_until(&text, ' ', &word));
	TRY(cursor_to_text(word, sizeof changes.sha256, changes.sha256));
	for (size_t i = 0; i < COUNT_OF(numbers); i++) {
		TRY(cursor_until(&text, ' ', &word));
		TRY(cursor_decimal(word, UINT64_MAX, numbers[i]));
	}
	for (const char *item; text.left > 0;) {
		struct strings *list =
			cursor_eat(&text, "/") ? &changes.ignored_paths : &changes.notes;

		TRY(cursor_string(&text, &item));
		TRY(strings_add(list, item));
	}
	*out = changes;
	changes.notes = changes.ignored_paths = (struct strings){ 0 };
	return ERR_NONE;
}

err_t saved_read_summary(int run_fd, struct changes *out)
{
	AUTO_BUF struct buf text = { 0 };

	TRY(tree_read(run_fd, SAVED_SUMMARY, SAVED_MAX_SUMMARY_BYTES, &text));
	return saved_get_summary(buf_view(&text), out);
}

err_t saved_read_paths(int run_fd, const char *name, struct strings *out)
{
	AUTO_BUF struct buf text = { 0 };

	TRY(tree_read(run_fd, name, PATCH_MAX_BYTES, &text));
	TRY(get_strings(buf_view(&text), out));
	paths_sort(out);
	return ERR_NONE;
}
