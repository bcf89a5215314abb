#include "changes/forced.h"

#include "base/files.h"
#include "changes/commits/sources.h"
#include "changes/patch_path.h"
#include "changes/scratch.h"

#include <stdio.h>

enum { MAX_INDEX_BYTES = 256 << 20, SHA256_DIGITS = 64 };

#define SHA256_SETTINGS "[core]\nrepositoryFormatVersion = 1\n[extensions]\nobjectFormat = sha256\n"

/* -1 unless the job has written to it. */
static int open_index(int run_fd, const struct source *source, const struct start *start,
		      struct stat *status)
{
	char path[PATH_MAX];
	const char *name;
	AUTO_FD int folder = source_open_copy(source, run_fd);

	(void)snprintf(path, sizeof path, *source->worktree ? "worktrees/%s/index" : "%sindex",
		       source->worktree);

	AUTO_FD int above = folder < 0 ? -1 : tree_open_parent(folder, path, false, &name);
	AUTO_FD int fd = above < 0 ? -1 : tree_open_regular(above, name, status);

	return fd >= 0 && start_is_older(start, status) && status->st_size <= MAX_INDEX_BYTES
		       ? fd_move(&fd)
		       : -1;
}

/* git reads a copy, with none of the job's settings. An index that it refuses lists nothing. */
static err_t list_index(int run_fd, const struct source *source, const struct start *start,
			bool locked, struct why *why, struct buf *out)
{
	AUTO_SCRATCH struct scratch scratch = SCRATCH_NONE;
	struct stat status;
	AUTO_FD int index = open_index(run_fd, source, start, &status);

	if (index < 0)
		return ERR_NONE;
	TRY(scratch_open(run_fd, locked, why, &scratch));

	AUTO_FD int copy = tree_create(scratch.fd, "index", 0600);
	struct git_call call = scratch_call(&scratch);
	struct why unused;

	if (copy < 0 || tree_copy_bytes(index, (uint64_t)status.st_size, copy, 0) != ERR_NONE ||
	    (strlen(source->head.text) == SHA256_DIGITS &&
	     tree_write(scratch.fd, "config", cursor_of_text(SHA256_SETTINGS)) != ERR_NONE))
		return FAIL_SYS(why, "cannot write to the scratch repository");
	call.output = out;
	if (GIT(&call, &unused, "ls-files", "-z", "--cached", "--sparse") != ERR_NONE)
		buf_truncate(out, 0);
	return ERR_NONE;
}

static bool is_in_a_root(const struct strings *roots, const struct buf *path)
{
	AUTO_BUF struct buf folder = { 0 };

	for (buf_add_cursor(&folder, buf_view(path)); folder.len > 0; path_pop(&folder))
		if (paths_have(roots, buf_text(&folder)))
			return true;
	return false;
}

static err_t add_ignored(const struct source *source, struct cursor listing,
			 const struct strings *roots, struct strings *out)
{
	for (struct cursor entry; cursor_until(&listing, '\0', &entry) == ERR_NONE;) {
		AUTO_BUF struct buf path = { 0 };

		if (!cursor_eat(&entry, source->prefix))
			continue;
		buf_addf(&path, "%s%s%.*s", source->top, *source->top ? "/" : "",
			 CURSOR_ARGS(entry));
		TRY(buf_status(&path));
		if (!patch_path_fault(buf_view(&path)) && is_in_a_root(roots, &path))
			TRY(strings_add(out, buf_text(&path)));
	}
	return ERR_NONE;
}

static err_t find_forced(int run_fd, const struct start *start, const struct scan *scan,
			 struct why *why, struct strings *out)
{
	AUTO_SOURCES struct sources sources = { 0 };

	if (scan->ignored_roots.count == 0 || !tree_has(run_fd, SOURCES_FILE))
		return ERR_NONE;
	TRY(sources_load(run_fd, why, &sources));
	for (size_t i = 0; i < sources.count; i++) {
		AUTO_BUF struct buf listing = { 0 };

		TRY(list_index(run_fd, &sources.items[i], start, scan->stopped, why, &listing));
		if (add_ignored(&sources.items[i], buf_view(&listing), &scan->ignored_roots, out))
			return FAIL_MEMORY(why);
	}
	return ERR_NONE;
}

/* It takes a second scan only if the first left out a file that the job added to git. */
err_t forced_scan(int run_fd, struct start *start, struct why *why, struct scan *scan)
{
	AUTO_SCAN struct scan first = { .stopped = scan->stopped };

	TRY(scan_tree(run_fd, start, why, &first));
	TRY(find_forced(run_fd, start, &first, why, &scan->forced));
	if (scan->forced.count == 0) {
		*scan = first;
		first = (struct scan){ 0 };
		return ERR_NONE;
	}
	for (size_t i = 0; i < start->count; i++)
		start->files[i].seen = false;
	return scan_tree(run_fd, start, why, scan);
}
