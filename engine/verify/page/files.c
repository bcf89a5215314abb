#include "verify/page/files.h"

#include "verify/page/html.h"
#include "verify/page/tally.h"

#include <stdlib.h>

const char *fate_word(enum fate fate)
{
	static const char *const words[FATE_COUNT] = { "held back", "undone", "not applied",
						       "on a branch", "applied" };

	return words[fate];
}

/* Leaves *out alone if there is no room for another file. */
static err_t find_file(struct file_fates *fates, struct cursor line, struct file_fate **out)
{
	AUTO_BUF struct buf path = { 0 };

	TRY(tally_phrase(line, "{path}", &path));
	if ((*out = map_get(&fates->by_path, 0, buf_view(&path))))
		return ERR_NONE;
	fates->has_more = fates->by_path.count == FILES_MAX_LISTED;
	if (fates->has_more)
		return ERR_NONE;

	struct file_fate *file = calloc(1, sizeof *file);

	if (!file || map_add(&fates->by_path, 0, buf_view(&path), file) != ERR_NONE) {
		free(file);
		return ERR_MEMORY;
	}
	*file = (struct file_fate){ .path = path, .fate = FATE_UNAPPLIED };
	path = (struct buf){ 0 };
	*out = file;
	return ERR_NONE;
}

static err_t take_verdict(struct file_fates *fates, struct cursor line, struct cursor verdict)
{
	struct file_fate *file = NULL;
	struct cursor reason = { 0 };

	TRY(find_file(fates, line, &file));
	if (!file)
		return ERR_NONE;
	buf_truncate(&file->reason, 0);
	if (line_find(line, "reason", &reason) && !cursor_is(reason, "undo"))
		TRY(tally_phrase(line, "[{reason}]", &file->reason));
	file->is_allowed = cursor_is(verdict, "allow");
	if (!file->is_pending && !cursor_is(verdict, "hold")) {
		file->earlier = file->fate;
		file->next_pending = fates->pending;
		fates->pending = file;
		file->is_pending = true;
	}
	if (!file->is_allowed)
		file->fate = FATE_HELD;
	return ERR_NONE;
}

/* A file that was allowed is written only if its command ends well. */
static err_t take_result(struct file_fates *fates, struct cursor line, enum fate fate)
{
	struct cursor result = { 0 };

	(void)line_find(line, "result", &result);

	const bool wrote = cursor_is(result, "applied") || cursor_is(result, "undone") ||
			   tally_number(line, "files") > 0;

	for (struct file_fate *file = fates->pending; file; file = file->next_pending) {
		file->is_pending = false;
		if (file->is_allowed && wrote && !cursor_is(result, "failed"))
			file->fate = fate;
		else if (fate == FATE_UNDONE) /* what an undo refuses stays as it was */
			file->fate = file->earlier;
	}
	fates->pending = NULL;
	buf_truncate(&fates->latest, 0);
	return tally_phrase(line, NULL, &fates->latest);
}

err_t fates_take(struct file_fates *fates, struct cursor type, struct cursor line)
{
	if (!cursor_eat(&type, "file."))
		return ERR_NONE;
	if (cursor_is(type, "patch")) {
		fates->has_patch = true;
		fates->changed = tally_number(line, "files");
	}
	if (cursor_is(type, "deny") || cursor_is(type, "skip") || cursor_is(type, "hold") ||
	    cursor_is(type, "allow"))
		return take_verdict(fates, line, type);
	if (cursor_is(type, "apply"))
		return take_result(fates, line, FATE_APPLIED);
	if (cursor_is(type, "undo"))
		return take_result(fates, line, FATE_UNDONE);
	return cursor_is(type, "branch") ? take_result(fates, line, FATE_BRANCH) : ERR_NONE;
}

static struct file_fate *file_at(const struct file_fates *fates, size_t index)
{
	return fates->by_path.entries[index].value;
}

uint64_t fates_count(const struct file_fates *fates, enum fate fate)
{
	uint64_t count = 0;

	for (size_t i = 0; i < fates->by_path.count; i++)
		count += file_at(fates, i)->fate == fate;
	return count;
}

void fates_add_table(const struct file_fates *fates, struct buf *out)
{
	if (fates->by_path.count == 0)
		return;
	buf_add_text(out, "<h2>Files</h2>\n<table id=\"files\"><tr><th>File</th>"
			  "<th>What became of it</th></tr>\n");
	for (enum fate fate = 0; fate < FATE_COUNT; fate++) {
		for (size_t i = 0; i < fates->by_path.count; i++) {
			const struct file_fate *file = file_at(fates, i);

			if (file->fate != fate)
				continue;
			buf_add_text(out, fate == FATE_HELD ? "<tr class=\"bad\">" : "<tr>");
			html_add_element(out, "td", "", buf_text(&file->path));
			buf_addf(out, "<td>%s", fate_word(fate));
			html_add_element(out, "span", "note", buf_text(&file->reason));
			buf_add_text(out, "</td></tr>\n");
		}
	}
	buf_add_text(out, "</table>\n");
	if (fates->has_more)
		buf_add_text(out, "<p class=\"note\">More files are in the record.</p>\n");
}

const char *fates_word_for(const struct file_fates *fates, struct cursor diff_line)
{
	if (!cursor_eat(&diff_line, "diff --git a/") || diff_line.left < strlen(" b/"))
		return NULL;

	const struct file_fate *file = map_get(
		&fates->by_path, 0, cursor_of(diff_line.at, (diff_line.left - strlen(" b/")) / 2));

	return file ? fate_word(file->fate) : fates->has_more ? NULL : fate_word(FATE_UNAPPLIED);
}

void fates_fini(struct file_fates *fates)
{
	for (size_t i = 0; i < fates->by_path.count; i++) {
		buf_fini(&file_at(fates, i)->path);
		buf_fini(&file_at(fates, i)->reason);
		free(file_at(fates, i));
	}
	map_fini(&fates->by_path);
	buf_fini(&fates->latest);
}
