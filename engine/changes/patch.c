#include "changes/patch.h"

#include "base/array.h"
#include "base/text.h"
#include "changes/patch_path.h"

enum { OBJECT_ID_DIGITS = 40, MAX_QUOTED_BYTES = 200 };

struct reader {
	struct cursor rest;
	struct cursor line; /* the one at hand; `at` is NULL at the end */
	size_t number;
	struct why *why;
};

static err_t refuse(const struct reader *r, err_t err, const char *fault)
{
	const struct cursor shown = cursor_of(
		r->line.at ? r->line.at : (const uint8_t *)"the end",
		r->line.at ? (r->line.left < MAX_QUOTED_BYTES ? r->line.left : MAX_QUOTED_BYTES)
			   : 7);

	return FAIL(r->why, err, "line %zu of the patch: %s: %.*s", r->number, fault,
		    CURSOR_ARGS(shown));
}

static err_t advance(struct reader *r)
{
	r->number++;
	r->line = r->rest;
	if (r->rest.left == 0)
		r->line = cursor_of(NULL, 0);
	else if (cursor_until(&r->rest, '\n', &r->line) != ERR_NONE)
		return refuse(r, ERR_SYNTAX, "it is cut short");
	return ERR_NONE;
}

/* Whether the line starts with `prefix`; if so, *rest is what follows. */
static bool starts(const struct reader *r, const char *prefix, struct cursor *rest)
{
	struct cursor line = r->line;

	if (!cursor_eat(&line, prefix))
		return false;
	if (rest)
		*rest = line;
	return true;
}

static err_t expect_line(struct reader *r, const struct buf *expected, const char *fault)
{
	if (expected->failed)
		return FAIL_MEMORY(r->why);
	return cursor_is(r->line, buf_text(expected)) ? advance(r) : refuse(r, ERR_SYNTAX, fault);
}

static err_t read_mode(const struct reader *r, struct cursor text, uint32_t *out)
{
	if (cursor_is(text, "100644"))
		*out = PATCH_MODE_FILE;
	else if (cursor_is(text, "100755"))
		*out = PATCH_MODE_PROGRAM;
	else if (cursor_is(text, "120000"))
		*out = PATCH_MODE_LINK;
	else
		return refuse(r, ERR_REFUSED, "a special file, a submodule or an unusual mode");
	return ERR_NONE;
}

static err_t read_header(struct reader *r, struct buf *path)
{
	AUTO_BUF struct buf expected = { 0 };
	struct cursor names;
	struct why fault;

	if (!starts(r, "diff --git ", &names) || patch_path_read(names, path) != ERR_NONE)
		return path->failed
			       ? FAIL_MEMORY(r->why)
			       : refuse(r, ERR_SYNTAX, "expected \"diff --git a/PATH b/PATH\"");
	patch_add_header(&expected, buf_text(path), cursor_eat(&names, "\""));
	if (cursor_is(r->line, buf_text(&expected)) && patch_path_fault(buf_view(path))) {
		why_format(&fault, "the path %s", patch_path_fault(buf_view(path)));
		return refuse(r, ERR_REFUSED, fault.text);
	}
	return expect_line(r, &expected, "a rename or copy, or a path that git spells otherwise");
}

static err_t read_modes(struct reader *r, struct patch_file *file)
{
	struct cursor mode;

	if (starts(r, "new file mode ", &mode)) {
		TRY(read_mode(r, mode, &file->new_mode));
	} else if (starts(r, "deleted file mode ", &mode)) {
		TRY(read_mode(r, mode, &file->old_mode));
	} else if (starts(r, "old mode ", &mode)) {
		TRY(read_mode(r, mode, &file->old_mode));
		TRY(advance(r));
		if (!starts(r, "new mode ", &mode))
			return refuse(r, ERR_SYNTAX, "expected \"new mode\"");
		TRY(read_mode(r, mode, &file->new_mode));
		if (file->old_mode == file->new_mode || file->old_mode == PATCH_MODE_LINK ||
		    file->new_mode == PATCH_MODE_LINK)
			return refuse(r, ERR_SYNTAX, "not a change of the executable bit");
	} else {
		return ERR_NONE;
	}
	return advance(r);
}

/* An id is all zeros exactly where the file does not exist. */
static bool read_object_id(struct cursor *in, bool exists)
{
	struct cursor id;
	bool zero = true;

	if (cursor_take(in, OBJECT_ID_DIGITS, &id) != ERR_NONE)
		return false;
	for (size_t i = 0; i < id.left; i++) {
		if (!ascii_is_digit(id.at[i]) && (id.at[i] < 'a' || id.at[i] > 'f'))
			return false;
		zero &= id.at[i] == '0';
	}
	return zero != exists;
}

static err_t read_index(struct reader *r, struct cursor rest, struct patch_file *file)
{
	const bool needs_mode = !file->old_mode && !file->new_mode;

	if (!read_object_id(&rest, needs_mode || file->old_mode) || !cursor_eat(&rest, "..") ||
	    !read_object_id(&rest, needs_mode || file->new_mode) ||
	    (needs_mode ? !cursor_eat(&rest, " ") : rest.left > 0))
		return refuse(r, ERR_SYNTAX, "a malformed index line");
	if (needs_mode) {
		TRY(read_mode(r, rest, &file->old_mode));
		file->new_mode = file->old_mode;
	}
	return advance(r);
}

static err_t read_label(struct reader *r, const char *marks, const char *prefix, const char *path)
{
	AUTO_BUF struct buf expected = { 0 };

	buf_add_text(&expected, marks);
	if (path)
		patch_add_path(&expected, prefix, path, false);
	buf_add_text(&expected, !path ? "/dev/null" : strchr(path, ' ') ? "\t" : "");
	return expect_line(r, &expected, "this is not the path in the section's header");
}

/* "START,COUNT " or "START ". */
static bool read_range(struct cursor *in, uint64_t *count)
{
	struct cursor range, start;
	uint64_t first;

	if (cursor_until(in, ' ', &range) != ERR_NONE)
		return false;
	if (cursor_until(&range, ',', &start) != ERR_NONE) {
		start = range;
		range = cursor_of_text("1");
	}
	return cursor_decimal(start, PATCH_MAX_FILE_BYTES, &first) == ERR_NONE &&
	       cursor_decimal(range, PATCH_MAX_FILE_BYTES, count) == ERR_NONE;
}

static err_t read_hunk(struct reader *r, struct cursor head, struct patch_file *file)
{
	const uint64_t changed_before = file->added + file->removed;
	uint64_t old_left, new_left;

	if (!read_range(&head, &old_left) || !cursor_eat(&head, "+") ||
	    !read_range(&head, &new_left) || !cursor_eat(&head, "@@") ||
	    (old_left && !file->old_mode) || (new_left && !file->new_mode))
		return refuse(r, ERR_SYNTAX, "a malformed hunk header");
	TRY(advance(r));
	while (old_left > 0 || new_left > 0) {
		const bool added = starts(r, "+", NULL), removed = starts(r, "-", NULL);

		if ((!added && !removed && !starts(r, " ", NULL)) || (!added && old_left == 0) ||
		    (!removed && new_left == 0))
			return refuse(r, ERR_SYNTAX, "the hunk does not have the stated lines");
		old_left -= !added;
		new_left -= !removed;
		file->added += added;
		file->removed += removed;
		TRY(advance(r));
		if (cursor_is(r->line, "\\ No newline at end of file")) {
			if ((!added && old_left > 0) || (!removed && new_left > 0))
				return refuse(r, ERR_SYNTAX, "this is not the end of the file");
			TRY(advance(r));
		}
	}
	return file->added + file->removed > changed_before
		       ? ERR_NONE
		       : refuse(r, ERR_SYNTAX, "the hunk before this changes nothing");
}

static err_t read_text(struct reader *r, const char *path, struct patch_file *file)
{
	struct cursor head;

	TRY(read_label(r, "--- ", "a/", file->old_mode ? path : NULL));
	TRY(read_label(r, "+++ ", "b/", file->new_mode ? path : NULL));
	if (!starts(r, "@@ -", NULL))
		return refuse(r, ERR_SYNTAX, "expected a hunk");
	while (starts(r, "@@ -", &head))
		TRY(read_hunk(r, head, file));
	return ERR_NONE;
}

/* A letter for the count of bytes, 1 to 52, then five characters for each four of them. */
static bool is_base85_line(struct cursor line)
{
	uint8_t letter;

	if (cursor_u8(&line, &letter) != ERR_NONE || !ascii_is_letter(letter))
		return false;
	for (size_t i = 0; i < line.left; i++)
		if (line.at[i] <= ' ' || line.at[i] > '~' || strchr("\"',./:[\\]", line.at[i]))
			return false;

	const size_t bytes = letter <= 'Z' ? letter - 'A' + 1U : letter - 'a' + 27U;

	return line.left == (bytes + 3) / 4 * 5;
}

static err_t read_binary_block(struct reader *r)
{
	struct cursor size;
	uint64_t bytes;

	if (!starts(r, "literal ", &size) && !starts(r, "delta ", &size))
		return refuse(r, ERR_SYNTAX, "expected \"literal\" or \"delta\"");

	const err_t err = cursor_decimal(size, PATCH_MAX_FILE_BYTES, &bytes);

	if (err != ERR_NONE)
		return refuse(r, err, "not a size of at most 128 MiB");
	TRY(advance(r));
	do {
		if (!is_base85_line(r->line))
			return refuse(r, ERR_SYNTAX, "malformed binary data");
		TRY(advance(r));
	} while (!r->line.at || r->line.left > 0);
	return advance(r);
}

static err_t read_body(struct reader *r, const char *path, struct patch_file *file)
{
	const bool mode_changes = file->old_mode && file->new_mode;
	struct cursor rest;

	if (starts(r, "rename ", NULL) || starts(r, "copy ", NULL) ||
	    starts(r, "similarity ", NULL) || starts(r, "dissimilarity ", NULL))
		return refuse(r, ERR_REFUSED, "a rename or copy");
	if (!starts(r, "index ", &rest))
		return mode_changes ? ERR_NONE : refuse(r, ERR_SYNTAX, "expected an index line");
	TRY(read_index(r, rest, file));
	file->binary = cursor_is(r->line, "GIT binary patch");
	if (file->binary) {
		TRY(advance(r));
		TRY(read_binary_block(r));
		return read_binary_block(r);
	}
	/* Only an empty file comes or goes without a body. */
	return starts(r, "--- ", NULL) || (file->old_mode && file->new_mode) ||
			       (file->old_mode | file->new_mode) == PATCH_MODE_LINK
		       ? read_text(r, path, file)
		       : ERR_NONE;
}

static bool changes_kind(const struct patch_file *first, const struct patch_file *second)
{
	return !first->new_mode && !second->old_mode &&
	       (first->old_mode == PATCH_MODE_LINK) != (second->new_mode == PATCH_MODE_LINK);
}

static err_t add_file(struct patch *patch, const char *path, struct patch_file file,
		      struct why *why)
{
	struct patch_file *last = patch->count ? &patch->files[patch->count - 1] : NULL;

	if (last && strcmp(last->path, path) == 0 && changes_kind(last, &file)) {
		last->new_mode = file.new_mode;
		last->binary |= file.binary;
		last->added = file.added;
		last->text.left += file.text.left;
		return ERR_NONE;
	}
	if (patch->count == PATCH_MAX_FILES)
		return FAIL(why, ERR_LIMIT, "the patch has over %d files", PATCH_MAX_FILES);

	struct patch_file *files =
		array_with_room(patch->files, patch->count, &patch->capacity, sizeof *files);

	if (!files)
		return FAIL_MEMORY(why);
	patch->files = files;
	file.path = strdup(path);
	if (!file.path)
		return FAIL_MEMORY(why);
	patch->files[patch->count++] = file;
	return ERR_NONE;
}

static err_t read_section(struct reader *r, struct patch *patch)
{
	AUTO_BUF struct buf path = { 0 };
	struct patch_file file = { .text = r->line };

	TRY(read_header(r, &path));
	TRY(read_modes(r, &file));
	TRY(read_body(r, buf_text(&path), &file));
	file.text.left = (size_t)((r->line.at ? r->line.at : r->rest.at) - file.text.at);
	return add_file(patch, buf_text(&path), file, r->why);
}

static int compare_files(const void *a, const void *b)
{
	return strcmp(((const struct patch_file *)a)->path, ((const struct patch_file *)b)->path);
}

const struct patch_file *patch_find(const struct patch *patch, const char *path)
{
	const struct patch_file key = { .path = (char *)path };

	return patch->count ? bsearch(&key, patch->files, patch->count, sizeof key, compare_files)
			    : NULL;
}

/* A patch must not make a link or a file, and then write beneath it. */
static err_t check_folders(const struct patch *patch, const struct patch_file *file,
			   struct why *why)
{
	char folder[PATCH_MAX_PATH_BYTES + 1];

	TRY(cursor_to_text(cursor_of_text(file->path), sizeof folder, folder));
	for (char *slash; (slash = strrchr(folder, '/'));) {
		*slash = '\0';

		const struct patch_file *above = patch_find(patch, folder);

		if (above &&
		    ((above->new_mode && file->new_mode) || (above->old_mode && file->old_mode)))
			return FAIL(why, ERR_REFUSED,
				    "the patch reaches %.300s through a link or file, %.300s",
				    file->path, folder);
	}
	return ERR_NONE;
}

err_t patch_sort(struct patch *patch, struct why *why)
{
	if (patch->count > 1)
		qsort(patch->files, patch->count, sizeof *patch->files, compare_files);
	for (size_t i = 0; i < patch->count; i++) {
		if (i > 0 && compare_files(&patch->files[i - 1], &patch->files[i]) == 0)
			return FAIL(why, ERR_SYNTAX, "the patch names %.300s twice",
				    patch->files[i].path);
		TRY(check_folders(patch, &patch->files[i], why));
	}
	return ERR_NONE;
}

err_t patch_read(struct cursor text, struct why *why, struct patch *out)
{
	AUTO_PATCH struct patch patch = { 0 };
	struct reader r = { .rest = text, .why = why };

	if (text.left > PATCH_MAX_BYTES)
		return FAIL(why, ERR_LIMIT, "the patch is over 512 MiB");
	TRY(advance(&r));
	while (r.line.at)
		TRY(read_section(&r, &patch));
	TRY(patch_sort(&patch, why));
	*out = patch;
	patch = (struct patch){ 0 };
	return ERR_NONE;
}

void patch_fini(struct patch *patch)
{
	for (size_t i = 0; i < patch->count; i++)
		free(patch->files[i].path);
	free(patch->files);
	*patch = (struct patch){ 0 };
}
