#include "changes/compute.h"

#include "base/files.h"
#include "base/replace.h"
#include "changes/collector.h"
#include "changes/forced.h"
#include "changes/masked_text.h"
#include "changes/patch.h"
#include "changes/patch_path.h"
#include "changes/saved.h"
#include "changes/scan.h"
#include "changes/scratch.h"
#include "confine/call.h"
#include "record/digest.h"

#include <stdio.h>
#include <unistd.h>

enum { MAX_NOTES = 10 };

static err_t add_new(struct scratch *scratch, int tree_fd, const char *path, struct why *why)
{
	AUTO_BUF struct buf contents = { 0 };
	uint32_t mode;

	if (scan_read(tree_fd, path, &mode, &contents) != ERR_NONE)
		return FAIL_SYS(why, "cannot read the box's %s", path);
	return mode ? scratch_add(scratch, path, mode, buf_view(&contents), why) : ERR_NONE;
}

/* git gets bytes and paths only. It never looks at the job's tree, so obeys nothing in it. */
static err_t diff_paths(int run_fd, const struct start *start, const struct scan *scan,
			const struct strings *paths, bool as_text, int patch_fd, struct why *why)
{
	AUTO_SCRATCH struct scratch scratch = SCRATCH_NONE;
	AUTO_FD int tree_fd = tree_open_folder(run_fd, START_TREE);

	if (paths->count == 0)
		return ERR_NONE;
	TRY(scratch_open(run_fd, scan->stopped, why, &scratch));
	TRY(scratch_begin(&scratch, "old", why));
	for (size_t i = 0; i < paths->count; i++)
		TRY(scratch_add_old(&scratch, start, paths->items[i], why));
	TRY(scratch_begin(&scratch, "new", why));
	for (size_t i = 0; i < paths->count; i++)
		TRY(add_new(&scratch, tree_fd, paths->items[i], why));
	TRY(scratch_import(&scratch, why));

	struct git_call call = scratch_call(&scratch);

	call.output_fd = patch_fd;
	return GIT(&call, why, "diff-tree", "-r", "-p", "--binary", "--full-index", "--no-renames",
		   "--no-ext-diff", "--no-textconv", as_text ? "--text" : "--binary",
		   "refs/heads/old", "refs/heads/new", "--");
}

static err_t write_difference(int run_fd, const struct start *start, const struct scan *scan,
			      int patch_fd, struct why *why)
{
	AUTO_STRINGS struct strings usual = { 0 };
	AUTO_STRINGS struct strings masked = { 0 };
	AUTO_FD int tree_fd = tree_open_folder(run_fd, START_TREE);
	const struct strings *paths = &scan->changed;

	if (paths->count > PATCH_MAX_FILES)
		return FAIL(why, ERR_LIMIT, "%zu files changed, and a patch holds at most %d",
			    paths->count, PATCH_MAX_FILES);
	TRY(scratch_check_size(scan->changed_bytes, why));
	for (size_t i = 0; i < paths->count; i++) {
		const char *path = paths->items[i];
		AUTO_BUF struct buf contents = { 0 };
		uint32_t mode;

		if (scan_read(tree_fd, path, &mode, &contents) != ERR_NONE)
			return FAIL_SYS(why, "cannot read the box's %s", path);

		const bool is_masked = masked_text_is_in(
			start_contents(start, start_find(start, path)), buf_view(&contents));

		if (strings_add(is_masked ? &masked : &usual, path) != ERR_NONE)
			return FAIL_MEMORY(why);
	}
	TRY(diff_paths(run_fd, start, scan, &usual, false, patch_fd, why));
	return diff_paths(run_fd, start, scan, &masked, true, patch_fd, why);
}

static bool has_folder_ending_in_space(const struct strings *paths)
{
	for (size_t i = 0; i < paths->count; i++)
		if (strstr(paths->items[i], " /"))
			return true;
	return false;
}

/* git 2.39 cannot read its own header for a path such as "folder /file", unless it is quoted. */
static err_t quote_headers(int patch_fd)
{
	AUTO_BUF struct buf text = { 0 };
	AUTO_MAPPING struct mapping written = { 0 };
	struct cursor line;

	TRY(mapping_open(patch_fd, &written));
	for (struct cursor rest = written.bytes; cursor_until(&rest, '\n', &line) == ERR_NONE;) {
		AUTO_BUF struct buf path = { 0 };
		struct cursor names = line;

		if (cursor_eat(&names, "diff --git ")) {
			TRY(patch_path_read(names, &path));
			patch_add_header(&text, buf_text(&path), strstr(buf_text(&path), " /"));
		} else {
			buf_add_cursor(&text, line);
		}
		buf_add_u8(&text, '\n');
	}
	TRY(buf_status(&text));
	return lseek(patch_fd, 0, SEEK_SET) < 0 ? ERR_SYS : fd_write_all(patch_fd, buf_view(&text));
}

static err_t summarise(int patch_fd, struct why *why, struct changes *changes)
{
	AUTO_MAPPING struct mapping text = { 0 };
	AUTO_PATCH struct patch patch = { 0 };

	if (mapping_open(patch_fd, &text) != ERR_NONE)
		return FAIL_SYS(why, "cannot read the patch back");
	TRY(patch_read(text.bytes, why, &patch));

	const struct digest digest = digest_of(text.bytes);

	digest_format(&digest, changes->sha256);
	changes->bytes = text.bytes.left;
	changes->files = patch.count;
	for (size_t i = 0; i < patch.count; i++) {
		changes->added += patch.files[i].added;
		changes->removed += patch.files[i].removed;
	}
	return ERR_NONE;
}

/* The shallowest first: a local setting matters more than a hundred caches of compiled code. */
static err_t name_ignored(const struct strings *roots, struct strings *out)
{
	size_t named = 0;

	for (size_t depth = 0; depth <= TREE_MAX_DEPTH && named < MAX_NOTES; depth++) {
		for (size_t i = 0; i < roots->count && named < MAX_NOTES; i++) {
			if (path_depth(roots->items[i]) != depth)
				continue;
			TRY(strings_addf(out, "%.200s", roots->items[i]));
			named++;
		}
	}
	return roots->count > named ? strings_addf(out, "and %zu more", roots->count - named)
				    : ERR_NONE;
}

static err_t save_forced(int run_fd, const struct strings *forced)
{
	AUTO_BUF struct buf list = { 0 };
	AUTO_FD int results = tree_open_folder(run_fd, SCRATCH_FOLDER);

	for (size_t i = 0; i < forced->count; i++)
		buf_add_string(&list, forced->items[i]);
	TRY(buf_status(&list));
	return replacement_write(results, SAVED_FORCED, buf_view(&list), true);
}

static err_t compute_patch(int run_fd, bool stopped, int patch_fd, struct why *why,
			   struct changes *out)
{
	AUTO_START struct start start = START_EMPTY;
	AUTO_SCAN struct scan scan = { .stopped = stopped };
	AUTO_CHANGES struct changes changes = { 0 };

	TRY(start_load(run_fd, why, &start));
	TRY(forced_scan(run_fd, &start, why, &scan));
	if (stopped && scan.forced.count > 0 && save_forced(run_fd, &scan.forced) != ERR_NONE)
		return FAIL_SYS(why, "cannot save the patch");
	if (scan.changed.count > 0)
		TRY(write_difference(run_fd, &start, &scan, patch_fd, why));
	if (has_folder_ending_in_space(&scan.changed) && quote_headers(patch_fd) != ERR_NONE)
		return FAIL_SYS(why, "cannot write the patch");
	TRY(summarise(patch_fd, why, &changes));
	changes.ignored = scan.ignored;
	changes.omitted = scan.omitted.count;
	for (size_t i = 0; i < scan.notes.count && i < MAX_NOTES; i++)
		if (strings_add(&changes.notes, scan.notes.items[i]) != ERR_NONE)
			return FAIL_MEMORY(why);
	if (name_ignored(&scan.ignored_roots, &changes.ignored_paths) != ERR_NONE)
		return FAIL_MEMORY(why);
	*out = changes;
	changes = (struct changes){ 0 };
	return ERR_NONE;
}

err_t compute_and_save(int run_fd, struct why *why)
{
	AUTO_CHANGES struct changes changes = { 0 };
	AUTO_FD int results = tree_open_folder(run_fd, SCRATCH_FOLDER);
	AUTO_REPLACEMENT struct replacement patch = NO_REPLACEMENT;

	if (results < 0 || replacement_begin(results, CHANGES_PATCH, &patch) != ERR_NONE)
		return FAIL_SYS(why, "cannot save the patch");
	TRY(compute_patch(run_fd, true, patch.fd, why, &changes));
	if (replacement_commit(&patch, true) != ERR_NONE ||
	    saved_write_summary(results, &changes) != ERR_NONE)
		return FAIL_SYS(why, "cannot save the patch");
	return ERR_NONE;
}

static err_t preview(void *context, struct why *why, struct buf *answer)
{
	const int *fds = context;
	AUTO_CHANGES struct changes changes = { 0 };

	TRY(compute_patch(fds[0], false, fds[1], why, &changes));
	saved_put_summary(&changes, answer);
	return ERR_NONE;
}

err_t compute_preview(int run_fd, int patch_fd, struct why *why, struct changes *out)
{
	AUTO_BUF struct buf summary = { 0 };
	struct collector collector;

	TRY(collector_init(&collector, run_fd, false, why));

	const struct confined_call call = { .confinement = collector.confinement,
					    .work = preview,
					    .context = (int[]){ run_fd, patch_fd },
					    .kept_fds = { patch_fd },
					    .max_answer_bytes = SAVED_MAX_SUMMARY_BYTES,
					    .max_ms = COLLECT_MAX_MS };

	TRY(confine_call(&call, why, &summary));
	if (saved_get_summary(buf_view(&summary), out) != ERR_NONE)
		return FAIL(why, ERR_SYNTAX, "cannot read the patch's summary");
	return ERR_NONE;
}
