/*
 * A rootless overlay cannot rename a folder that has a part in the lower layer. So small ignored
 * trees are copied with the sources around them, and only what passes these limits is borrowed.
 */
#include "base/files.h"
#include "changes/workspace/preparation.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

enum {
	SMALL_TREE_FILES = 500,
	SMALL_TREE_BYTES = 16 << 20,
	ALL_SMALL_FILES = 4000,
	ALL_SMALL_BYTES = 128 << 20,
	ALL_WORKING_FILES = 4000,
	ALL_WORKING_BYTES = 128 << 20,
	BUFFERED_FILE_BYTES = 64 << 10,
};

enum ignore_state {
	SOURCE,
	AMONG_IGNORED, /* in an ignored folder that also holds tracked files */
	IGNORED,       /* in an ignored tree that is being copied whole */
};

struct place {
	int from, to;
	unsigned depth;
	enum ignore_state state;
};

struct allowance {
	uint64_t files, bytes;
};

static err_t copy_folder(struct preparation *p, struct place place);

static bool fits(int dir, const char *name, unsigned depth, struct allowance *left)
{
	AUTO_BUF struct buf listing = { 0 };
	struct folder_entry entry;
	struct stat status;

	if (left->files == 0 || depth > TREE_MAX_DEPTH ||
	    fstatat(dir, name, &status, AT_SYMLINK_NOFOLLOW) < 0 ||
	    (uint64_t)status.st_size > left->bytes)
		return false;
	left->files--;
	left->bytes -= (uint64_t)status.st_size;

	AUTO_FD int folder = S_ISDIR(status.st_mode) ? tree_open_folder(dir, name) : -1;

	if (folder < 0 || tree_list(folder, &listing) != ERR_NONE)
		return true;
	for (struct cursor rest = buf_view(&listing); tree_next(&rest, &entry);)
		if (!fits(folder, entry.name, depth + 1, left))
			return false;
	return true;
}

bool copy_is_small(struct preparation *p, int dir, const char *name)
{
	struct allowance left = { SMALL_TREE_FILES, SMALL_TREE_BYTES };

	if (p->ignored_files >= ALL_SMALL_FILES || p->ignored_bytes >= ALL_SMALL_BYTES ||
	    !fits(dir, name, 0, &left))
		return false;
	p->ignored_files += SMALL_TREE_FILES - left.files;
	p->ignored_bytes += SMALL_TREE_BYTES - left.bytes;
	return true;
}

static bool should_borrow(struct preparation *p, int dir, const char *name)
{
	if (p->copy_all || copy_is_small(p, dir, name))
		return false;
	if (!p->overlay_tried)
		p->copy_all = p->result.no_overlay = !overlay_is_possible(p);
	p->overlay_tried = true;
	return !p->copy_all;
}

static err_t remember(struct preparation *p, const struct stat *copy, struct cursor bytes, int fd)
{
	TRY(start_add(&p->start, preparation_relative(p), copy, bytes, fd));
	p->start.files[p->start.count - 1].tracked = paths_have(&p->tracked, buf_text(&p->path));
	return ERR_NONE;
}

static err_t pass_over(struct preparation *p)
{
	if (errno == ENOENT)
		return ERR_NONE;
	return errno == EACCES ? preparation_leave_out(p, "unreadable") : ERR_SYS;
}

/* The starting state gets the very bytes that the job gets, even if the user is writing now. */
static err_t copy_file(struct preparation *p, struct place place, const char *name)
{
	AUTO_BUF struct buf bytes = { 0 };
	struct stat status;
	AUTO_FD int from = tree_open_regular(place.from, name, &status);

	if (from < 0)
		return pass_over(p);

	AUTO_FD int to = tree_create(place.to, name, 0600);
	const bool buffered = status.st_size <= BUFFERED_FILE_BYTES;

	if (to < 0)
		return ERR_SYS;
	if (buffered) {
		TRY(fd_read_all(from, INT_MAX, &bytes));
		TRY(fd_write_all(to, buf_view(&bytes)));
	} else {
		TRY(tree_copy_bytes(from, (uint64_t)status.st_size, to, 0));
	}
	TRY(tree_copy_status(to, &status));
	if (place.state == IGNORED)
		return ERR_NONE;
	return fstat(to, &status) < 0 ? ERR_SYS
				      : remember(p, &status, buf_view(&bytes), buffered ? -1 : to);
}

static err_t copy_link(struct preparation *p, struct place place, const char *name)
{
	AUTO_BUF struct buf target = { 0 };
	struct stat status;

	if (fstatat(place.from, name, &status, AT_SYMLINK_NOFOLLOW) < 0 ||
	    tree_read(place.from, name, PATH_MAX, &target) != ERR_NONE)
		return pass_over(p);

	const struct timespec times[] = { status.st_atim, status.st_mtim };

	if (symlinkat(buf_text(&target), place.to, name) < 0 ||
	    utimensat(place.to, name, times, AT_SYMLINK_NOFOLLOW) < 0 ||
	    fstatat(place.to, name, &status, AT_SYMLINK_NOFOLLOW) < 0)
		return ERR_SYS;
	return place.state == IGNORED ? ERR_NONE : remember(p, &status, buf_view(&target), -1);
}

static err_t copy_subfolder(struct preparation *p, struct place place, const char *name)
{
	if (place.depth >= TREE_MAX_DEPTH)
		return preparation_leave_out(p, "over 128 folders deep");

	AUTO_FD int from = tree_open_folder(place.from, name);

	if (from < 0 || faccessat(from, ".", X_OK, AT_EACCESS) < 0)
		return pass_over(p);

	AUTO_FD int to = tree_make_folder(place.to, name);

	return to < 0 ? ERR_SYS
		      : copy_folder(p, (struct place){ from, to, place.depth + 1, place.state });
}

static enum ignore_state ignore_state_of(const struct preparation *p, enum ignore_state above,
					 bool is_folder)
{
	const char *path = buf_text(&p->path);

	if (above == IGNORED ||
	    (above == SOURCE && !ignore_covers(&p->start.rules, path, is_folder)))
		return above;
	if (paths_have(&p->tracked, path))
		return SOURCE;
	return is_folder && paths_have_beneath(&p->tracked, path) ? AMONG_IGNORED : IGNORED;
}

static err_t copy_entry(struct preparation *p, struct place place, struct folder_entry entry)
{
	const bool is_git = strcmp(entry.name, ".git") == 0, is_folder = entry.type == DT_DIR;
	const enum ignore_state above = place.state;
	bool hidden;

	TRY(preparation_hides(p, place.from, entry, &hidden));
	if (hidden)
		return ERR_NONE;
	if (is_folder && (is_git || strcmp(buf_text(&p->path), p->start.git_folder) == 0))
		return git_folder_copy(p, place.from, entry.name, place.to);
	if (is_git)
		return tree_copy(place.from, entry.name, place.to);
	if (!is_folder && entry.type != DT_REG && entry.type != DT_LNK)
		return ERR_NONE;
	place.state = ignore_state_of(p, above, is_folder);
	if (place.state == IGNORED && above != IGNORED && should_borrow(p, place.from, entry.name))
		return strings_add(&p->borrowed, buf_text(&p->path));
	if (is_folder)
		return copy_subfolder(p, place, entry.name);
	/* A cache is copied after a resume has put the earlier job's files in it. */
	if (p->carried_extras.count > 0 && tree_has(place.to, entry.name))
		return ERR_NONE;
	return (entry.type == DT_LNK ? copy_link : copy_file)(p, place, entry.name);
}

/* A submodule, or any other repository inside, has its own index and its own ignore rules. */
static err_t enter_repository(struct preparation *p)
{
	AUTO_REPOSITORY struct repository inner = { 0 };

	TRY(repository_locate(buf_text(&p->path), &inner));
	if (!inner.top)
		return ERR_NONE;
	TRY(repository_read(&inner, &p->start.rules, p->why));
	TRY(repository_list_tracked(&inner, p->why, &p->tracked));
	return strings_add(&p->tops, inner.top);
}

static err_t copy_folder(struct preparation *p, struct place place)
{
	AUTO_BUF struct buf listing = { 0 };
	struct folder_entry entry;
	struct stat status;

	if (fstat(place.from, &status) < 0)
		return ERR_SYS;
	TRY(tree_list(place.from, &listing));
	if (place.state == SOURCE && listing.len > 0) {
		if (place.depth > 0)
			TRY(enter_repository(p));
		TRY(repository_read_ignore_file(place.from, buf_text(&p->path), &p->start.rules,
						p->why));
	}
	for (struct cursor rest = buf_view(&listing); tree_next(&rest, &entry);) {
		const size_t len = path_push(&p->path, entry.name);

		TRY(copy_entry(p, place, entry));
		buf_truncate(&p->path, len);
	}
	return tree_copy_status(place.to, &status);
}

bool copy_has_room(struct preparation *p, int dir, const char *name)
{
	struct allowance left = { ALL_WORKING_FILES - p->working_files,
				  ALL_WORKING_BYTES - p->working_bytes };

	if (!fits(dir, name, 0, &left))
		return false;
	p->working_files = ALL_WORKING_FILES - left.files;
	p->working_bytes = ALL_WORKING_BYTES - left.bytes;
	return true;
}

err_t copy_ignored(struct preparation *p, int from, const char *name, int to)
{
	return copy_subfolder(p, (struct place){ from, to, 0, IGNORED }, name);
}

err_t copy_workspace(struct preparation *p)
{
	if (p->outer.top) {
		TRY(repository_list_tracked(&p->outer, p->why, &p->tracked));
		TRY(strings_add(&p->tops, p->outer.top));
	}
	TRY(copy_folder(p, (struct place){ p->real_fd, p->tree_fd, 0, SOURCE }));
	paths_sort(&p->borrowed);
	return ERR_NONE;
}
