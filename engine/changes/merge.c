#include "changes/merge.h"

#include "base/array.h"
#include "base/files.h"
#include "base/text.h"
#include "changes/markers.h"
#include "changes/patch.h"
#include "changes/scratch.h"

#include <errno.h>
#include <fcntl.h>

enum { MAX_CANDIDATES = 1000, MAX_CANDIDATE_BYTES = 64 << 20 };

void merge_fini(struct merge *merge)
{
	free(merge->files);
	arena_fini(&merge->arena);
	mapping_close(&merge->edited);
	mapping_close(&merge->renamed);
}

static void set_apart(struct merge_file *file, const char *detail)
{
	file->outcome = MERGE_APART;
	file->detail = detail;
}

static bool holds(int dir, const char *name, const struct stat *status, struct version version)
{
	bool same = false;

	return start_mode_of(status->st_mode) == version.mode &&
	       (uint64_t)status->st_size == version.bytes.left &&
	       tree_compare(dir, name, version.bytes, &same) == ERR_NONE && same;
}

/* A folder, a special file or a path through a link counts as no file; the caller judges those. */
static err_t read_ours(struct merge *merge, struct merge_file *file)
{
	AUTO_BUF struct buf bytes = { 0 };
	const char *name;
	struct stat status;
	AUTO_FD int dir = tree_open_parent(merge->ours_fd, file->path, false, &name);

	if (dir < 0 || fstatat(dir, name, &status, AT_SYMLINK_NOFOLLOW) < 0)
		return errno == ENOENT || errno == ENOTDIR
			       ? ERR_NONE
			       : FAIL_SYS(merge->why, "cannot look at your %.300s", file->path);
	file->ours.mode = start_mode_of(status.st_mode);
	if (!file->ours.mode)
		return ERR_NONE;
	if (holds(dir, name, &status, file->base)) {
		file->ours = file->base;
	} else if (status.st_size > PATCH_MAX_FILE_BYTES ||
		   tree_read(dir, name, PATCH_MAX_FILE_BYTES, &bytes) != ERR_NONE) {
		set_apart(file, "yours is unreadable or over 128 MiB");
	} else {
		merge->read_bytes += bytes.len;
		TRY(scratch_check_size(merge->read_bytes, merge->why));
		file->ours.bytes =
			cursor_of(arena_copy(&merge->arena, buf_view(&bytes)), bytes.len);
	}
	return file->ours.bytes.at ? ERR_NONE : FAIL_MEMORY(merge->why);
}

err_t merge_add_read(struct merge *merge, const char *path, struct version base,
		     struct version ours, struct version theirs)
{
	struct merge_file file = { .path = arena_copy(&merge->arena, cursor_of_text(path)),
				   .base = base,
				   .ours = ours,
				   .theirs = theirs };

	if (!file.path)
		return FAIL_MEMORY(merge->why);

	struct merge_file *files =
		array_with_room(merge->files, merge->count, &merge->capacity, sizeof *files);

	if (!files)
		return FAIL_MEMORY(merge->why);
	merge->files = files;
	merge->files[merge->count++] = file;
	return ERR_NONE;
}

err_t merge_add(struct merge *merge, const char *path, struct version base, struct version theirs)
{
	TRY(merge_add_read(merge, path, base, (struct version){ 0, cursor_of_text("") }, theirs));
	merge->count--;
	TRY(read_ours(merge, &merge->files[merge->count]));
	merge->count++;
	return ERR_NONE;
}

static bool is_contested(const struct merge_file *file)
{
	return file->outcome != MERGE_APART && !version_equal(file->ours, file->base) &&
	       !version_equal(file->theirs, file->base) && !version_equal(file->ours, file->theirs);
}

/* A search of our folder for the two ends of our renames. */
struct search {
	const struct start *start;
	struct buf path; /* as the ignore rules spell it */
	size_t origin_len;
	bool *present; /* for each starting file */
	struct strings found;
	uint64_t bytes;
};

static err_t search_folder(struct search *search, int dir, unsigned depth);

static err_t search_entry(struct search *search, int dir, struct folder_entry entry, unsigned depth)
{
	const char *path = buf_text(&search->path) + search->origin_len + 1;
	const struct start_file *old = start_find(search->start, path);
	struct stat status;

	if (old && entry.type != DT_DIR) {
		search->present[old - search->start->files] = true;
		return ERR_NONE;
	}
	if (strcmp(entry.name, ".git") == 0 ||
	    (entry.type != DT_DIR && start_has_dropped(search->start, path)) ||
	    ignore_covers(&search->start->rules, buf_text(&search->path), entry.type == DT_DIR))
		return ERR_NONE;

	AUTO_FD int folder = entry.type == DT_DIR ? tree_open_folder(dir, entry.name) : -1;

	if (folder >= 0 && depth < TREE_MAX_DEPTH)
		return search_folder(search, folder, depth + 1);
	if (entry.type != DT_REG || strlen(path) > PATCH_MAX_PATH_BYTES ||
	    fstatat(dir, entry.name, &status, AT_SYMLINK_NOFOLLOW) < 0 ||
	    status.st_size > MAX_CANDIDATE_BYTES)
		return ERR_NONE;
	search->bytes += (uint64_t)status.st_size;
	return strings_add(&search->found, path);
}

static err_t search_folder(struct search *search, int dir, unsigned depth)
{
	AUTO_BUF struct buf listing = { 0 };
	struct folder_entry entry;

	TRY(tree_list(dir, &listing));
	for (struct cursor rest = buf_view(&listing); tree_next(&rest, &entry);) {
		const size_t len = path_push(&search->path, entry.name);

		TRY(buf_status(&search->path));
		TRY(search_entry(search, dir, entry, depth));
		buf_truncate(&search->path, len);
	}
	return ERR_NONE;
}

/* Our other deletions go in too where they are known, or git could pair a file with another's new
 * name. */
static err_t find_candidates(const struct merge *merge, struct search *search)
{
	AUTO_FD int top = tree_open_folder(merge->ours_fd, ".");

	if (top < 0 || !search->present)
		return ERR_SYS;
	TRY(search_folder(search, top, 0));
	for (size_t i = 0; i < search->start->count; i++) {
		if (search->present[i])
			continue;
		search->bytes += search->start->files[i].size;
		TRY(strings_add(&search->found, search->start->files[i].path));
	}
	return ERR_NONE;
}

static err_t add_candidates(struct merge *merge, const struct search *search)
{
	AUTO_STRINGS struct strings known = { 0 };

	if (search->found.count > MAX_CANDIDATES || search->bytes > MAX_CANDIDATE_BYTES)
		return ERR_NONE;
	for (size_t i = 0; i < merge->count; i++)
		if (strings_add(&known, merge->files[i].path) != ERR_NONE)
			return FAIL_MEMORY(merge->why);
	paths_sort(&known);
	for (size_t i = 0; i < search->found.count; i++) {
		const char *path = search->found.items[i];
		const struct version base = version_at_start(search->start, path);

		if (paths_have(&known, path))
			continue;
		TRY(merge_add(merge, path, base, base));
		merge->count -= merge->files[merge->count - 1].outcome == MERGE_APART;
	}
	return ERR_NONE;
}

err_t merge_add_our_renames(struct merge *merge, const struct start *start, const char *origin)
{
	struct search search = { .start = start, .origin_len = strlen(origin) };
	bool wanted = false;

	merge->has_our_renames = true;
	for (size_t i = 0; i < merge->count; i++)
		wanted |= merge->files[i].base.mode && !merge->files[i].ours.mode;
	if (!wanted)
		return ERR_NONE;
	buf_add_text(&search.path, origin);
	search.present = calloc(start->count + 1, sizeof *search.present);

	const err_t err = find_candidates(merge, &search) == ERR_NONE
				  ? add_candidates(merge, &search)
				  : FAIL_SYS(merge->why, "cannot look for your renamed files");

	buf_fini(&search.path);
	strings_fini(&search.found);
	free(search.present);
	return err;
}

static bool is_edited_by_both(const struct merge_file *file)
{
	return is_contested(file) && S_ISREG(file->ours.mode) && S_ISREG(file->theirs.mode) &&
	       file->base.mode != PATCH_MODE_LINK;
}

static bool is_edited_and_deleted(const struct merge_file *file)
{
	return is_contested(file) && (!file->ours.mode || !file->theirs.mode);
}

static bool is_added_by_both(const struct merge_file *file)
{
	return is_edited_by_both(file) && !file->base.mode;
}

static bool may_be_renamed(const struct merge_file *file)
{
	return is_edited_and_deleted(file) || is_added_by_both(file) ||
	       (file->outcome == MERGE_CLEAN && !is_contested(file) &&
		(!file->base.mode || !file->result.mode));
}

/* A conflict that no rename resolves keeps its own outcome. */
static void take_followed(struct merge_file *file, const struct merge_file *tried)
{
	if ((file->base.mode || is_added_by_both(file)) && tried->outcome != MERGE_CLEAN)
		return;
	file->renamed = is_edited_and_deleted(file) || tried->outcome != MERGE_CLEAN ||
			!version_equal(file->result, tried->result);
	file->result = tried->result;
	file->outcome = tried->outcome;
}

/* On copies, since git may come to a result that no plan can hold. */
static err_t follow_renames(struct merge *merge, struct merge_file **chosen)
{
	AUTO_FREE struct merge_file *tried = calloc(merge->count, sizeof *tried);
	size_t count = 0;
	bool has_new_name = false;

	if (!tried)
		return FAIL_MEMORY(merge->why);
	for (size_t i = 0; i < merge->count; i++) {
		if (!may_be_renamed(&merge->files[i]))
			continue;
		tried[i] = merge->files[i];
		tried[i].outcome = MERGE_CLEAN;
		chosen[count++] = &tried[i];
		has_new_name |= !tried[i].base.mode;
	}

	const err_t err =
		has_new_name ? merge_with_git(merge, chosen, count, &merge->renamed) : ERR_SHORT;

	for (size_t i = 0; err == ERR_NONE && i < merge->count; i++)
		if (tried[i].path)
			take_followed(&merge->files[i], &tried[i]);
	return err == ERR_SHORT ? ERR_NONE : err;
}

/* A file that a resumed box got with markers is still in conflict while the job leaves them in. */
static err_t explain(struct merge *merge, struct merge_file *file)
{
	AUTO_BUF struct buf lines = { 0 };

	if (is_contested(file) && !is_edited_by_both(file) && !file->renamed)
		set_apart(file, !file->theirs.mode ? "the box has deleted it"
				: !file->ours.mode ? "the box has changed it"
						   : "a link cannot be merged");
	if (file->outcome == MERGE_APART ||
	    (file->outcome == MERGE_CLEAN &&
	     (markers_are_in(file->base.bytes) || markers_are_in(file->ours.bytes))))
		return ERR_NONE;
	markers_add_lines(file->result.bytes, &lines);
	if (lines.failed)
		return FAIL_MEMORY(merge->why);
	if (lines.len == 0 && file->outcome == MERGE_MARKED && file->renamed)
		file->detail = "one side renamed a file to this, and the other renamed, deleted or "
			       "changed it";
	else if (lines.len == 0 && file->outcome == MERGE_MARKED)
		set_apart(file, "git cannot mark the conflict in it");
	if (lines.len == 0)
		return ERR_NONE;
	file->outcome = MERGE_MARKED;
	file->detail = arena_copy(&merge->arena, buf_view(&lines));
	return file->detail ? ERR_NONE : FAIL_MEMORY(merge->why);
}

err_t merge_run(struct merge *merge)
{
	AUTO_FREE struct merge_file **chosen = calloc(merge->count + 1, sizeof(void *));
	size_t count = 0;
	bool renames = false;

	if (!chosen)
		return FAIL_MEMORY(merge->why);
	for (size_t i = 0; i < merge->count; i++) {
		struct merge_file *file = &merge->files[i];

		file->result = version_equal(file->theirs, file->base) ? file->ours : file->theirs;
		renames |= is_edited_and_deleted(file) ||
			   (merge->has_our_renames && file->base.mode && !file->ours.mode);
		if (is_edited_by_both(file))
			chosen[count++] = file;
	}
	if (count > 0)
		TRY(merge_with_git(merge, chosen, count, &merge->edited));
	if (renames)
		TRY(follow_renames(merge, chosen));
	for (size_t i = 0; i < merge->count; i++)
		TRY(explain(merge, &merge->files[i]));
	return ERR_NONE;
}
