/*
 * A resumed box starts from the workspace as it is now, and the earlier box's unapplied work is
 * merged into its copy. The job gets each conflict: with markers, or else as its own file with the
 * earlier starting contents. Either way it is still a conflict for apply, unless it is resolved.
 */
#include "changes/workspace/resume.h"
#include "base/files.h"
#include "base/text.h"
#include "changes/apply/early.h"
#include "changes/merge.h"
#include "changes/patch.h"
#include "changes/saved.h"
#include "changes/scan.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

enum { MAX_MERGED_BYTES = 256 << 20 };

struct earlier {
	const struct start *start;
	int run_fd, tree_fd;
	const struct ledger *ledger; /* of the rounds that were made while it ran */
};

err_t resume_displace(struct preparation *p, const char *path, bool whole)
{
	const char *name;
	AUTO_FD int dir = tree_open_parent(p->tree_fd, path, false, &name);
	const size_t len = strlen(path);

	for (size_t at = start_seek(&p->start, path);
	     at < p->start.count && strncmp(p->start.files[at].path, path, len) == 0; at++) {
		const char *inside = path_within(p->start.files[at].path, path);

		if (inside && (whole || !*inside))
			p->start.files[at].mode = 0;
	}
	if (dir < 0)
		return errno == ENOENT || errno == ENOTDIR ? ERR_NONE : ERR_SYS;
	if (whole)
		return tree_remove(dir, name);
	return unlinkat(dir, name, 0) < 0 && errno != ENOENT && errno != EISDIR ? ERR_SYS
										: ERR_NONE;
}

static err_t make_room(struct preparation *p, const char *path)
{
	AUTO_FREE char *folder = strdup(path);

	if (!folder)
		return ERR_MEMORY;
	for (char *slash; (slash = strrchr(folder, '/'));) {
		*slash = '\0';
		TRY(resume_displace(p, folder, false));
	}
	return resume_displace(p, path, true);
}

static err_t start_with(struct preparation *p, const char *path, struct version version,
			bool tracked)
{
	const struct stat status = { .st_mode = version.mode };

	if (!version.mode)
		return ERR_NONE;
	TRY(start_add(&p->start, path, &status, version.bytes, -1));
	p->start.files[p->start.count - 1].tracked = tracked;
	return ERR_NONE;
}

/* The user's permissions, or for a new file the job's. */
static mode_t permissions_of(const struct preparation *p, struct earlier earlier, const char *path,
			     uint32_t mode)
{
	const int roots[] = { p->tree_fd, earlier.tree_fd };
	struct stat status;
	const char *name;
	mode_t bits = 0666;

	for (size_t i = COUNT_OF(roots); i-- > 0;) {
		AUTO_FD int dir = tree_open_parent(roots[i], path, false, &name);

		if (dir >= 0 && fstatat(dir, name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
		    S_ISREG(status.st_mode))
			bits = (status.st_mode & 0666) | S_IRUSR;
	}
	return mode == PATCH_MODE_PROGRAM ? bits | (bits & 0444) >> 2 : bits;
}

/* A folder that the job made keeps its permissions, which apply looks at. */
static void make_folders(const struct preparation *p, int earlier_tree_fd, const char *path)
{
	AUTO_FD int from = tree_open_folder(earlier_tree_fd, ".");
	AUTO_FD int to = tree_open_folder(p->tree_fd, ".");
	char name[NAME_MAX + 1];
	struct stat status;

	for (struct cursor rest = cursor_of_text(path), part; !cursor_until(&rest, '/', &part);) {
		AUTO_FD int from_above = fd_move(&from);
		AUTO_FD int to_above = fd_move(&to);

		if (cursor_to_text(part, sizeof name, name) == ERR_NONE)
			from = tree_open_folder(from_above, name);
		if (from < 0 || fstat(from, &status) < 0)
			break;
		(void)mkdirat(to_above, name, (status.st_mode & 0777) | S_IRWXU);
		to = tree_open_folder(to_above, name);
	}
}

err_t resume_copy(const struct preparation *p, int earlier_tree_fd, const char *path)
{
	const char *name;

	make_folders(p, earlier_tree_fd, path);

	AUTO_FD int from = tree_open_parent(earlier_tree_fd, path, false, &name);
	AUTO_FD int to = from < 0 ? -1 : tree_open_parent(p->tree_fd, path, true, &name);

	if (to < 0)
		return errno == ENOENT || errno == ENOTDIR ? ERR_NONE : ERR_SYS;
	return tree_copy(from, name, to);
}

static err_t put_copy(struct preparation *p, struct earlier earlier, const char *path)
{
	TRY(make_room(p, path));
	return resume_copy(p, earlier.tree_fd, path);
}

static err_t put_merged(struct preparation *p, struct earlier earlier,
			const struct merge_file *file)
{
	const mode_t permissions = permissions_of(p, earlier, file->path, file->result.mode);
	const char *name;

	TRY(make_room(p, file->path));
	make_folders(p, earlier.tree_fd, file->path);

	AUTO_FD int dir = tree_open_parent(p->tree_fd, file->path, true, &name);
	AUTO_FD int fd = dir < 0 ? -1 : tree_create(dir, name, permissions);

	return fd < 0 ? ERR_SYS : fd_write_all(fd, file->result.bytes);
}

static bool is_carried(const struct merge_file *file)
{
	return file->outcome == MERGE_APART || !version_equal(file->result, file->ours);
}

static err_t put(struct preparation *p, struct earlier earlier, const struct merge_file *file)
{
	const struct version version = file->outcome == MERGE_APART ? file->theirs : file->result;

	if (!version.mode)
		return resume_displace(p, file->path, false);
	return version_equal(version, file->theirs) ? put_copy(p, earlier, file->path)
						    : put_merged(p, earlier, file);
}

static err_t note_conflict(struct preparation *p, const char *path, const char *detail)
{
	return strings_addf(&p->result.conflicts, "%.700s: %s", path, detail);
}

/* Whether a file of the user's that the job never saw is above `path`, or beneath it. */
static bool displaces_yours(const struct preparation *p, const char *path)
{
	AUTO_BUF struct buf folder = { 0 };

	buf_addf(&folder, "%s/", path);
	for (size_t at = start_seek(&p->start, buf_text(&folder));
	     at < p->start.count && path_within(p->start.files[at].path, path); at++)
		if (p->start.files[at].mode)
			return true;
	for (path_pop(&folder); folder.len > 0; path_pop(&folder)) {
		const struct start_file *above = start_find(&p->start, buf_text(&folder));

		if (above && above->mode && strcmp(above->path, path) != 0)
			return true;
	}
	return false;
}

/* Deletions go first, to make room. The starting state must stay sorted meanwhile. */
static err_t put_all(struct preparation *p, struct earlier earlier, const struct merge *merge,
		     bool deletions)
{
	for (size_t i = 0; i < merge->count; i++) {
		const struct merge_file *file = &merge->files[i];
		const uint32_t mode =
			(file->outcome == MERGE_APART ? file->theirs : file->result).mode;

		if (!is_carried(file) || deletions != !mode)
			continue;
		if (file->outcome != MERGE_CLEAN)
			TRY(note_conflict(p, file->path, file->detail));
		else if (mode && displaces_yours(p, file->path))
			TRY(note_conflict(p, file->path,
					  "a file or folder of yours is in its way"));
		TRY(put(p, earlier, file));
		p->result.carried++;
	}
	return ERR_NONE;
}

static bool is_tracked(const struct preparation *p, struct earlier earlier, const char *path)
{
	const struct start_file *old = start_find(earlier.start, path);
	AUTO_BUF struct buf real = { 0 };

	buf_addf(&real, "%s/%s", p->request->path, path);
	return (old && old->tracked) || paths_have(&p->tracked, buf_text(&real));
}

static err_t restart_all(struct preparation *p, struct earlier earlier, const struct merge *merge)
{
	for (size_t i = 0; i < merge->count; i++) {
		const struct merge_file *file = &merge->files[i];

		if (is_carried(file))
			TRY(start_with(p, file->path,
				       file->outcome == MERGE_APART ? file->base : file->ours,
				       is_tracked(p, earlier, file->path)));
	}
	return ERR_NONE;
}

/* What cannot be merged comes as the job left it, so that apply can never take it for the user's.
 */
static err_t put_whole(struct preparation *p, struct earlier earlier, const char *path)
{
	const struct version base = early_base(earlier.ledger, earlier.start, path);
	const struct start_file *now = start_find(&p->start, path);
	const char *name;
	uint32_t mode;
	bool same = !now && !base.mode;
	AUTO_FD int dir = tree_open_parent(p->tree_fd, path, false, &name);

	if (now && now->mode == base.mode && dir >= 0)
		TRY(tree_compare(dir, name, base.bytes, &same));
	TRY(scan_read(earlier.tree_fd, path, &mode, NULL));
	if (!same || displaces_yours(p, path))
		TRY(note_conflict(p, path, "it is too large to merge"));
	p->result.carried++;
	return mode ? put_copy(p, earlier, path) : resume_displace(p, path, false);
}

/* It takes no memory, since neither answer would be safe without it. */
static bool is_secret(const struct preparation *p, const char *path)
{
	const struct strings *hidden = p->request->hidden;

	for (size_t i = 0; hidden && i < hidden->count; i++) {
		const char *inside = path_within(hidden->items[i], p->request->path);

		if (inside && path_within(path, inside))
			return true;
	}
	return preparation_is_secret(p, p->request->path);
}

/* Whether it comes along depends on the user's files, which are out of reach here. */
static err_t note_extra(const struct preparation *p, struct earlier earlier, const char *path,
			struct carried_extras *out)
{
	uint32_t mode;

	TRY(scan_read(earlier.tree_fd, path, &mode, NULL));
	return is_secret(p, path) ? ERR_NONE : strings_add(mode ? &out->files : &out->others, path);
}

/* An unfinished undo may have taken back what the other list still counts as applied. */
static err_t list_unapplied(const struct preparation *p, struct earlier earlier,
			    const struct scan *scan, struct strings *out)
{
	const int run_fd = earlier.run_fd;
	AUTO_STRINGS struct strings left = { 0 };
	const bool applied = tree_has(run_fd, SAVED_APPLIED);

	if (applied)
		TRY(saved_read_paths(run_fd, SAVED_APPLIED, &left));
	if (tree_has(run_fd, SAVED_APPLYING))
		TRY(saved_read_paths(run_fd, SAVED_APPLYING, &left));
	for (size_t i = 0; i < scan->changed.count; i++) {
		const char *path = scan->changed.items[i];

		if ((!applied || paths_have(&left, path)) && !is_secret(p, path))
			TRY(strings_add(out, path));
	}
	/* The job may have put back a file that had come back changed. */
	for (size_t i = 0; i < earlier.ledger->latest.count; i++) {
		const struct ledger_entry *entry = earlier.ledger->latest.entries[i].value;

		if (entry->in_patch && !paths_have(&scan->changed, entry->path) &&
		    !paths_hold(&scan->omitted, entry->path) && !is_secret(p, entry->path))
			TRY(strings_add(out, entry->path));
	}
	return ERR_NONE;
}

/* Past a limit files are carried whole, so that a box too large for a patch can be resumed. */
static err_t sort_out(struct preparation *p, struct earlier earlier, const char *path,
		      struct merge *merge, struct strings *whole)
{
	AUTO_BUF struct buf bytes = { 0 };
	const struct version base = early_base(earlier.ledger, earlier.start, path);
	struct version theirs;

	if (merge->read_bytes > MAX_MERGED_BYTES)
		return strings_add(whole, path);
	TRY(scan_read(earlier.tree_fd, path, &theirs.mode, &bytes));
	merge->read_bytes += bytes.len + base.bytes.left;
	theirs.bytes = cursor_of(arena_copy(&merge->arena, buf_view(&bytes)), bytes.len);
	return theirs.bytes.at ? merge_add(merge, path, base, theirs) : FAIL_MEMORY(p->why);
}

static err_t carry_work(struct preparation *p, struct earlier earlier, const struct scan *scan,
			struct strings *whole)
{
	AUTO_MERGE struct merge merge = { .run_fd = p->request->run_fd,
					  .ours_fd = p->tree_fd,
					  .why = p->why };
	AUTO_STRINGS struct strings unapplied = { 0 };

	TRY(list_unapplied(p, earlier, scan, &unapplied));
	for (size_t i = 0; i < unapplied.count; i++)
		TRY(sort_out(p, earlier, unapplied.items[i], &merge, whole));
	TRY(merge_add_our_renames(&merge, earlier.start, earlier.start->workspace));
	TRY(merge_run(&merge));
	start_sort(&p->start);
	TRY(put_all(p, earlier, &merge, true));
	TRY(put_all(p, earlier, &merge, false));
	for (size_t i = 0; i < whole->count; i++)
		TRY(put_whole(p, earlier, whole->items[i]));
	TRY(restart_all(p, earlier, &merge));
	for (size_t i = 0; i < whole->count; i++)
		TRY(start_with(p, whole->items[i],
			       early_base(earlier.ledger, earlier.start, whole->items[i]),
			       is_tracked(p, earlier, whole->items[i])));
	start_sort(&p->start);
	return ERR_NONE;
}

static bool is_large(struct earlier earlier, const struct start_file *old)
{
	const char *name;
	struct stat status;
	AUTO_FD int dir = tree_open_parent(earlier.tree_fd, old->path, false, &name);

	return old->size > PATCH_MAX_FILE_BYTES ||
	       (dir >= 0 && fstatat(dir, name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
		status.st_size > PATCH_MAX_FILE_BYTES);
}

static err_t carry_all(struct preparation *p, struct earlier earlier, const struct scan *scan,
		       struct carried_extras *out)
{
	AUTO_STRINGS struct strings whole = { 0 };
	AUTO_STRINGS struct strings extras = { 0 };

	for (size_t i = 0; i < scan->omitted.count; i++) {
		const char *path = scan->omitted.items[i];
		const struct start_file *old = start_find(earlier.start, path);

		if (!is_secret(p, path))
			TRY(strings_add(old && is_large(earlier, old) ? &whole : &extras, path));
	}
	TRY(carry_work(p, earlier, scan, &whole));
	for (size_t i = 0; i < extras.count; i++)
		TRY(note_extra(p, earlier, extras.items[i], out));
	for (size_t i = 0; i < scan->ignored_roots.count; i++)
		TRY(note_extra(p, earlier, scan->ignored_roots.items[i], out));
	for (size_t i = 0; i < scan->ignored_files.count; i++)
		if (!is_secret(p, scan->ignored_files.items[i]))
			TRY(strings_add(&out->inner, scan->ignored_files.items[i]));
	return ERR_NONE;
}

err_t resume_merge(struct preparation *p, int run_fd, struct start *start,
		   struct carried_extras *out)
{
	AUTO_SCAN struct scan scan = { .stopped = true, .lists_ignored = true };
	AUTO_LEDGER struct ledger ledger = { 0 };

	TRY(scan_tree(run_fd, start, p->why, &scan));
	TRY(early_load(run_fd, p->why, &ledger));

	AUTO_FD int tree = tree_open_folder(run_fd, START_TREE);

	return tree < 0
		       ? ERR_SYS
		       : carry_all(p, (struct earlier){ start, run_fd, tree, &ledger }, &scan, out);
}
