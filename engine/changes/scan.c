#include "changes/scan.h"

#include "base/files.h"
#include "changes/commits/tips.h"
#include "changes/lfs_pointer.h"
#include "changes/names.h"
#include "changes/patch.h"
#include "changes/saved.h"
#include "changes/shrink.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <sys/vfs.h>
#include <unistd.h>

struct walk {
	struct start *start;
	struct scan *scan;
	struct buf path; /* as the job saw it */
	uint64_t entries;
	bool times_tell;
};

struct level {
	int dir;
	unsigned depth;
	bool ignored;
	bool in_ignored_root; /* and no starting file lies beneath */
};

static err_t scan_folder(struct walk *walk, struct level level);

void scan_fini(struct scan *scan)
{
	strings_fini(&scan->forced);
	strings_fini(&scan->changed);
	strings_fini(&scan->omitted);
	strings_fini(&scan->notes);
	strings_fini(&scan->worktree_folders);
	strings_fini(&scan->worktree_names);
	strings_fini(&scan->ignored_roots);
	strings_fini(&scan->ignored_files);
}

static const char *relative(const struct walk *walk)
{
	return path_within(buf_text(&walk->path), walk->start->workspace);
}

static bool has_enough(const struct scan *scan)
{
	return scan->first_only && scan->changed.count + scan->omitted.count > 0;
}

/* The place of the first starting file beneath the entry at hand. */
static size_t seek_beneath(struct walk *walk)
{
	const size_t len = path_push(&walk->path, "");
	const size_t at = start_seek(walk->start, relative(walk));

	buf_truncate(&walk->path, len);
	return at;
}

static bool is_beneath(const struct walk *walk, size_t at)
{
	return at < walk->start->count && path_within(walk->start->files[at].path, relative(walk));
}

/* What was there at the start must not come back as deleted merely because it went unread. */
static err_t omit(struct walk *walk, const char *reason)
{
	struct start_file *old = start_find(walk->start, relative(walk));

	if (old)
		old->seen = true;
	for (size_t at = seek_beneath(walk); is_beneath(walk, at); at++)
		walk->start->files[at].seen = true;
	TRY(strings_add(&walk->scan->omitted, relative(walk)));
	return strings_addf(&walk->scan->notes, "%.300s (%s)", relative(walk), reason);
}

static bool make_readable(const struct walk *walk, int dir, const char *name,
			  const struct stat *status)
{
	const mode_t needed = S_ISDIR(status->st_mode) ? S_IRUSR | S_IXUSR : S_IRUSR;
	/* A link has every mode, so this follows none. */
	const bool readable = (status->st_mode & needed) == needed ||
			      (walk->scan->stopped &&
			       fchmodat(dir, name, (status->st_mode & 0777) | needed, 0) == 0);

	walk->scan->met_unreadable |= !readable;
	return readable;
}

/* Elsewhere, as on tmpfs, a write through mmap() may leave a file's times as they were. */
bool scan_times_tell(int dir)
{
	struct statfs system;

	return fstatfs(dir, &system) == 0 &&
	       (system.f_type == EXT4_SUPER_MAGIC || system.f_type == XFS_SUPER_MAGIC ||
		system.f_type == BTRFS_SUPER_MAGIC || system.f_type == F2FS_SUPER_MAGIC);
}

static bool is_untouched(const struct start_file *old, const struct stat *status)
{
	return old->inode == status->st_ino &&
	       old->changed_ns == start_nanoseconds(status->st_ctim) &&
	       old->modified_ns == start_nanoseconds(status->st_mtim);
}

err_t scan_compare(const struct start *start, const struct start_file *old, bool times_tell,
		   int dir, const char *name, const struct stat *status, bool *same)
{
	*same = old->mode == start_mode_of(status->st_mode) &&
		old->size == (uint64_t)status->st_size;
	return !*same || (times_tell && is_untouched(old, status))
		       ? ERR_NONE
		       : tree_compare(dir, name, start_contents(start, old), same);
}

static const char *obstacle(const struct walk *walk, const struct start_file *old,
			    const struct stat *status)
{
	if (strlen(relative(walk)) > PATCH_MAX_PATH_BYTES)
		return "its path is over 4095 bytes";
	if (names_is_in_git(relative(walk)))
		return "its name can be read as .git";
	if (S_ISLNK(status->st_mode) &&
	    names_is_within(path_last_name(relative(walk)), ".gitmodules"))
		return "git refuses a link of this name";
	if (status->st_size > PATCH_MAX_FILE_BYTES || (old && old->size > PATCH_MAX_FILE_BYTES))
		return "over 128 MiB";
	return NULL;
}

static err_t add_change(struct walk *walk, const struct start_file *old, const struct stat *status)
{
	const char *reason = obstacle(walk, old, status);

	if (reason)
		return omit(walk, reason);
	walk->scan->changed_bytes += (uint64_t)status->st_size + (old ? old->size : 0);
	return strings_add(&walk->scan->changed, relative(walk));
}

/* Where git-lfs is missing or cannot fetch, git writes the pointer when it restores a file. */
static bool became_pointer(const struct walk *walk, int dir, const char *name,
			   const struct stat *status, const struct start_file *old)
{
	AUTO_BUF struct buf text = { 0 };
	struct lfs_pointer pointer;

	return old && status->st_size <= LFS_MAX_POINTER_BYTES &&
	       tree_read(dir, name, LFS_MAX_POINTER_BYTES, &text) == ERR_NONE &&
	       lfs_pointer_read(buf_view(&text), &pointer) &&
	       !lfs_pointer_read(start_contents(walk->start, old), &pointer);
}

static err_t scan_file(struct walk *walk, int dir, const char *name, const struct stat *status,
		       struct start_file *old)
{
	bool same = false;

	if (!make_readable(walk, dir, name, status))
		return omit(walk, "unreadable");
	if (old) {
		TRY(scan_compare(walk->start, old, walk->times_tell, dir, name, status, &same));
		old->seen = true;
	}
	if (!same && became_pointer(walk, dir, name, status, old))
		return omit(walk, "a Git LFS pointer in the place of your file");
	return same ? ERR_NONE : add_change(walk, old, status);
}

/* The name that the folder has as a new worktree of the workspace's repository, or NULL. */
static const char *worktree_name(struct walk *walk, int dir, struct buf *pointer)
{
	const char *git_folder = walk->start->git_folder;
	AUTO_BUF struct buf above = { 0 };

	if (!*git_folder || is_beneath(walk, seek_beneath(walk)) ||
	    tree_read(dir, ".git", PATH_MAX, pointer) != ERR_NONE)
		return NULL;
	buf_truncate(pointer, cursor_trim(buf_view(pointer)).left);
	buf_addf(&above, "gitdir: %s/worktrees", git_folder);

	const char *name = path_within(buf_text(pointer), buf_text(&above));

	return name && tip_is_worktree_name(name) ? name : NULL;
}

static err_t scan_subfolder(struct walk *walk, struct level level, const char *name,
			    const struct stat *status)
{
	const bool too_deep = level.depth >= TREE_MAX_DEPTH;
	AUTO_FD int dir = too_deep || !make_readable(walk, level.dir, name, status)
				  ? -1
				  : tree_open_folder(level.dir, name);

	if (dir < 0 && level.in_ignored_root)
		return ERR_NONE;
	if (dir < 0)
		return omit(walk, too_deep ? "over 128 folders deep" : "unreadable");

	AUTO_BUF struct buf pointer = { 0 };
	const char *worktree = worktree_name(walk, dir, &pointer);

	if (worktree) {
		TRY(strings_add(&walk->scan->worktree_folders, relative(walk)));
		return strings_add(&walk->scan->worktree_names, worktree);
	}
	level.dir = dir;
	level.depth++;
	return scan_folder(walk, level);
}

static err_t scan_ignored(struct walk *walk, struct level level, const char *name,
			  const struct stat *status)
{
	const uint64_t before = walk->scan->ignored;
	const bool is_root = !level.in_ignored_root;

	level.in_ignored_root = true;
	if (S_ISDIR(status->st_mode)) {
		TRY(scan_subfolder(walk, level, name, status));
	} else if (start_is_older(walk->start, status)) {
		walk->scan->ignored++;
		if (walk->scan->lists_ignored && !is_root && start_mode_of(status->st_mode))
			TRY(strings_add(&walk->scan->ignored_files, relative(walk)));
	}
	return is_root && walk->scan->ignored > before
		       ? strings_add(&walk->scan->ignored_roots, relative(walk))
		       : ERR_NONE;
}

static err_t scan_entry(struct walk *walk, struct level level, const char *name)
{
	struct stat status;

	TRY(buf_status(&walk->path));
	if (++walk->entries > SCAN_MAX_ENTRIES)
		return ERR_LIMIT;
	if (fstatat(level.dir, name, &status, AT_SYMLINK_NOFOLLOW) < 0)
		return errno == ENOENT ? ERR_NONE : ERR_SYS;
	/* A character device can only be a whiteout. */
	if (S_ISCHR(status.st_mode) || strcmp(name, ".git") == 0)
		return ERR_NONE;
	if (level.in_ignored_root)
		return scan_ignored(walk, level, name, &status);

	const bool is_folder = S_ISDIR(status.st_mode);
	struct start_file *old = start_find(walk->start, relative(walk));
	const bool was_there = is_folder ? is_beneath(walk, seek_beneath(walk)) : old != NULL;

	level.ignored = level.ignored ||
			ignore_covers(&walk->start->rules, buf_text(&walk->path), is_folder);
	if (level.ignored && !was_there &&
	    !(is_folder ? paths_have_beneath : paths_have)(&walk->scan->forced, relative(walk)))
		return scan_ignored(walk, level, name, &status);
	if (is_folder)
		return scan_subfolder(walk, level, name, &status);
	if (!start_mode_of(status.st_mode))
		return omit(walk, "a special file");
	return scan_file(walk, level.dir, name, &status, old);
}

static err_t scan_folder(struct walk *walk, struct level level)
{
	AUTO_BUF struct buf listing = { 0 };
	struct folder_entry entry;

	TRY(tree_list(level.dir, &listing));
	for (struct cursor rest = buf_view(&listing);
	     !has_enough(walk->scan) && tree_next(&rest, &entry);) {
		const size_t len = path_push(&walk->path, entry.name);

		if (strcmp(buf_text(&walk->path), walk->start->git_folder) != 0)
			TRY(scan_entry(walk, level, entry.name));
		buf_truncate(&walk->path, len);
	}
	return ERR_NONE;
}

static err_t add_deleted(struct walk *walk)
{
	const size_t len = walk->path.len;

	for (size_t i = 0; i < walk->start->count && !has_enough(walk->scan); i++) {
		const struct start_file *old = &walk->start->files[i];
		const struct stat gone = { 0 };

		if (old->seen)
			continue;
		(void)path_push(&walk->path, old->path);
		TRY(buf_status(&walk->path));
		TRY(add_change(walk, old, &gone));
		buf_truncate(&walk->path, len);
	}
	return ERR_NONE;
}

static err_t scan_root(struct walk *walk, int run_fd)
{
	struct stat status;

	TRY(buf_status(&walk->path));
	if (fstatat(run_fd, START_TREE, &status, AT_SYMLINK_NOFOLLOW) < 0)
		return ERR_SYS;
	(void)make_readable(walk, run_fd, START_TREE, &status);

	AUTO_FD int tree = tree_open_folder(run_fd, START_TREE);

	if (tree < 0)
		return ERR_SYS;
	walk->times_tell = scan_times_tell(tree);
	if (tree_has(run_fd, SAVED_FORCED))
		TRY(saved_read_paths(run_fd, SAVED_FORCED, &walk->scan->forced));
	paths_sort(&walk->scan->forced);
	if (walk->scan->stopped)
		TRY(shrink_finish(run_fd));
	TRY(scan_folder(walk, (struct level){ .dir = tree }));
	return add_deleted(walk);
}

err_t scan_tree(int run_fd, struct start *start, struct why *why, struct scan *scan)
{
	struct walk walk = { .start = start, .scan = scan };

	buf_add_text(&walk.path, start->workspace);

	const err_t err = scan_root(&walk, run_fd);

	if (err == ERR_LIMIT)
		why_format(why, "the box has over %d files, or a folder with 64 MiB of names",
			   SCAN_MAX_ENTRIES);
	else if (err != ERR_NONE)
		why_format_errno(why, "cannot read the box's %s", buf_text(&walk.path));
	buf_fini(&walk.path);
	paths_sort(&scan->changed);
	paths_sort(&scan->omitted);
	paths_sort(&scan->notes);
	paths_sort(&scan->ignored_roots);
	return err;
}

err_t scan_read(int tree_fd, const char *path, uint32_t *mode, struct buf *contents)
{
	const char *name;
	struct stat status;
	AUTO_FD int dir = tree_open_parent(tree_fd, path, false, &name);

	*mode = 0;
	if (dir < 0 || fstatat(dir, name, &status, AT_SYMLINK_NOFOLLOW) < 0)
		return errno == ENOENT || errno == ENOTDIR ? ERR_NONE : ERR_SYS;
	*mode = start_mode_of(status.st_mode);
	return *mode && contents ? tree_read(dir, name, PATCH_MAX_FILE_BYTES, contents) : ERR_NONE;
}
