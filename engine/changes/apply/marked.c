/*
 * Conflicts that are written, until the user has been told of them. If the command is interrupted,
 * the next finds those files done, and would else exit 0.
 */
#include "base/files.h"
#include "base/replace.h"
#include "base/text.h"
#include "changes/apply/plan.h"
#include "changes/saved.h"
#include "changes/scan.h"

#include <unistd.h>

/* The digest of the contents in hexadecimal, and then the path. */
static void add_note(struct buf *notes, const char *path, struct cursor contents)
{
	const struct digest digest = digest_of(contents);

	text_add_hex(notes, cursor_of(digest.bytes, DIGEST_BYTES));
	buf_add_string(notes, path);
}

static bool is_as_written(const struct plan *plan, const char *note, const char *path)
{
	AUTO_BUF struct buf bytes = { 0 };
	AUTO_BUF struct buf now = { 0 };
	uint32_t mode;

	if (scan_read(plan->checkout_fd, path, &mode, &bytes) != ERR_NONE)
		return false;
	add_note(&now, path, buf_view(&bytes));
	return strcmp(buf_text(&now), note) == 0;
}

err_t marked_load(struct plan *plan)
{
	AUTO_STRINGS struct strings notes = { 0 };

	if (tree_has(plan->run_fd, SAVED_MARKED) &&
	    saved_read_paths(plan->run_fd, SAVED_MARKED, &notes) != ERR_NONE)
		return FAIL_SYS(plan->why, "cannot read the run's " SAVED_MARKED);
	for (size_t i = 0; i < notes.count; i++) {
		const char *note = notes.items[i];
		const char *path = note + strnlen(note, (size_t)2 * DIGEST_BYTES);

		if (!is_as_written(plan, note, path))
			continue;
		buf_add_string(&plan->marked_notes, note);
		if (strings_add(&plan->marked_earlier, path) != ERR_NONE)
			return FAIL_MEMORY(plan->why);
	}
	paths_sort(&plan->marked_earlier);
	return ERR_NONE;
}

err_t marked_save(struct plan *plan)
{
	struct buf *notes = &plan->marked_notes;

	for (size_t i = 0; i < plan->patch.count; i++)
		if (step_is_due(&plan->steps[i]) && plan->steps[i].outcome == MERGE_MARKED)
			add_note(notes, plan->steps[i].path, plan->steps[i].new);
	TRY(buf_status(notes));
	return notes->len ? replacement_write(plan->run_fd, SAVED_MARKED, buf_view(notes), true)
			  : ERR_NONE;
}

void marked_forget(const struct plan *plan)
{
	(void)unlinkat(plan->run_fd, SAVED_MARKED, 0);
}
