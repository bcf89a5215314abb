#include "changes/surplus.h"

#include "base/files.h"
#include "changes/scan.h"

#include <fcntl.h>

struct walk {
	struct start *start;
	bool unchanged, times_tell;
	struct buf path; /* as the job saw it */
	struct buf found;
};

struct level {
	int dir;
	int real; /* the same folder of the checkout, or -1 */
	unsigned depth;
	bool ignored;
};

static err_t sift_folder(struct walk *walk, struct level level, bool *keeps);

static const char *relative(const struct walk *walk)
{
	return path_within(buf_text(&walk->path), walk->start->workspace);
}

static bool is_open_to_removal(int dir)
{
	struct stat status;

	return fstat(dir, &status) == 0 && (status.st_mode & S_IRWXU) == S_IRWXU;
}

/* A git folder's index is as long as the checkout, and says nothing once the tree has shrunk. */
static void find_indexes(int parent, const char *name, struct buf *path, unsigned depth,
			 struct buf *found)
{
	AUTO_BUF struct buf listing = { 0 };
	AUTO_FD int dir = depth > TREE_MAX_DEPTH ? -1 : tree_open_folder(parent, name);
	const bool is_git_folder = dir >= 0 && tree_has(dir, "HEAD");
	struct folder_entry entry;

	if (dir < 0 || !is_open_to_removal(dir) || tree_list(dir, &listing) != ERR_NONE)
		return;
	for (struct cursor rest = buf_view(&listing); tree_next(&rest, &entry);) {
		struct cursor text = cursor_of_text(entry.name);
		const size_t len = path_push(path, entry.name);

		if (entry.type == DT_REG && is_git_folder &&
		    (cursor_is(text, "index") || cursor_eat(&text, "sharedindex.")))
			buf_add_string(found, buf_text(path));
		else if (!is_git_folder || cursor_is(text, "modules") ||
			 cursor_is(text, "worktrees"))
			find_indexes(dir, entry.name, path, depth + 1, found);
		found->failed |= path->failed;
		buf_truncate(path, len);
	}
}

/* The starting state has no ignored files, and one that a resume carried may be the only copy. */
static bool is_spare_copy(const struct walk *walk, struct level level, const char *name)
{
	AUTO_MAPPING struct mapping ours = { 0 };
	struct stat copy, real;
	bool same = false;

	if (!level.ignored || fstatat(level.real, name, &real, AT_SYMLINK_NOFOLLOW) < 0 ||
	    fstatat(level.dir, name, &copy, AT_SYMLINK_NOFOLLOW) < 0 ||
	    !start_mode_of(copy.st_mode) ||
	    start_mode_of(copy.st_mode) != start_mode_of(real.st_mode) ||
	    copy.st_size != real.st_size ||
	    start_nanoseconds(copy.st_mtim) != start_nanoseconds(real.st_mtim) ||
	    start_nanoseconds(copy.st_ctim) > walk->start->ready_ns)
		return false;
	return walk->times_tell || S_ISLNK(copy.st_mode) ||
	       (mapping_open_file(level.dir, name, &ours) == ERR_NONE &&
		tree_compare(level.real, name, ours.bytes, &same) == ERR_NONE && same);
}

static bool is_surplus(const struct walk *walk, struct level level, const char *name)
{
	struct start_file *old = start_find(walk->start, relative(walk));
	bool same = walk->unchanged;
	struct stat status;

	if (!old) {
		level.ignored = level.ignored ||
				ignore_covers(&walk->start->rules, buf_text(&walk->path), false);
		return is_spare_copy(walk, level, name);
	}
	if (!same && (fstatat(level.dir, name, &status, AT_SYMLINK_NOFOLLOW) < 0 ||
		      scan_compare(walk->start, old, walk->times_tell, level.dir, name, &status,
				   &same) != ERR_NONE))
		return false;
	old->seen = same;
	return same;
}

static struct start_file *first_beneath(struct walk *walk)
{
	const size_t len = path_push(&walk->path, "");
	const size_t at = start_seek(walk->start, relative(walk));

	buf_truncate(&walk->path, len);
	return at < walk->start->count && path_within(walk->start->files[at].path, relative(walk))
		       ? &walk->start->files[at]
		       : NULL;
}

static void add_surplus(struct walk *walk, const char *ending)
{
	buf_addf(&walk->found, START_TREE "/%s%s", relative(walk), ending);
	buf_add_u8(&walk->found, 0);
}

static err_t sift_subfolder(struct walk *walk, struct level level, const char *name, bool *keeps)
{
	struct start_file *first = first_beneath(walk);
	AUTO_FD int real = tree_open_folder(level.real, name);
	AUTO_FD int dir = first || real >= 0 ? tree_open_folder(level.dir, name) : -1;
	const struct level next = { dir, real, level.depth + 1,
				    level.ignored || ignore_covers(&walk->start->rules,
								   buf_text(&walk->path), true) };
	bool keeps_beneath = dir < 0 || level.depth >= TREE_MAX_DEPTH;

	if (!keeps_beneath)
		TRY(sift_folder(walk, next, &keeps_beneath));
	if (!keeps_beneath)
		add_surplus(walk, "/");
	/* By one tracked file, a scan still knows that this is no ignored tree of the job's. */
	else if (next.ignored && first)
		first->seen = false;
	*keeps |= keeps_beneath;
	return ERR_NONE;
}

static err_t sift_entry(struct walk *walk, struct level level, struct folder_entry entry,
			bool *keeps)
{
	TRY(buf_status(&walk->path));
	if (strcmp(entry.name, ".git") == 0 ||
	    strcmp(buf_text(&walk->path), walk->start->git_folder) == 0) {
		AUTO_BUF struct buf path = { 0 };

		buf_addf(&path, START_TREE "/%s", relative(walk));
		find_indexes(level.dir, entry.name, &path, 0, &walk->found);
		*keeps = true;
	} else if (entry.type == DT_DIR) {
		TRY(sift_subfolder(walk, level, entry.name, keeps));
	} else if (is_surplus(walk, level, entry.name)) {
		add_surplus(walk, "");
	} else {
		*keeps = true;
	}
	return ERR_NONE;
}

/* A folder that the job has closed stays as it is. */
static err_t sift_folder(struct walk *walk, struct level level, bool *keeps)
{
	AUTO_BUF struct buf listing = { 0 };
	struct folder_entry entry;

	*keeps = !is_open_to_removal(level.dir);
	if (*keeps)
		return ERR_NONE;
	TRY(tree_list(level.dir, &listing));
	for (struct cursor rest = buf_view(&listing); tree_next(&rest, &entry);) {
		const size_t len = path_push(&walk->path, entry.name);

		TRY(sift_entry(walk, level, entry, keeps));
		buf_truncate(&walk->path, len);
	}
	return ERR_NONE;
}

struct start_file *surplus_start_file(const struct start *start, const char *path)
{
	const char *inside = path_within(path, START_TREE);

	return inside ? start_find(start, inside) : NULL;
}

static err_t sift(struct walk *walk, const struct surplus_search *search, struct buf *out)
{
	AUTO_BUF struct buf outer = { 0 };
	AUTO_FD int tree = tree_open_folder(search->run_fd, START_TREE);
	const char *path;
	bool keeps;

	if (tree < 0)
		return ERR_SYS;
	walk->times_tell = scan_times_tell(tree);
	buf_add_text(&walk->path, walk->start->workspace);
	buf_add_text(&outer, START_FOLDER "/git");
	find_indexes(search->run_fd, START_FOLDER "/git", &outer, 0, out);
	TRY(sift_folder(walk, (struct level){ .dir = tree, .real = search->checkout_fd }, &keeps));
	TRY(buf_status(&walk->found));
	for (struct cursor rest = buf_view(&walk->found);
	     cursor_string(&rest, &path) == ERR_NONE;) {
		const struct start_file *old = surplus_start_file(walk->start, path);

		if (!old || old->seen)
			buf_add_string(out, path);
	}
	return buf_status(out);
}

err_t surplus_find(const struct surplus_search *search, struct buf *out)
{
	struct walk walk = { .start = search->start, .unchanged = search->unchanged };
	const err_t err = sift(&walk, search, out);

	buf_fini(&walk.path);
	buf_fini(&walk.found);
	return err;
}
