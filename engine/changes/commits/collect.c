/* The host's side of collecting: it makes the stores ready, and leaves the rest to the helper. */
#include "base/files.h"
#include "base/replace.h"
#include "changes/collector.h"
#include "changes/commits/commits.h"
#include "changes/commits/show.h"
#include "changes/commits/sources.h"
#include "changes/commits/store.h"
#include "changes/saved.h"
#include "changes/scratch.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>

/* Why the last try failed. It spares `ls` from trying again each time. */
#define COMMITS_FAILURE COMMITS_FOLDER "-failure"

static bool has_more_than(int dir, const char *path, size_t usual)
{
	const char *name;
	AUTO_FD int above = tree_open_parent(dir, path, false, &name);
	AUTO_FD int folder = above < 0 ? -1 : tree_open_folder(above, name);
	struct listing listing = { .dir = folder };
	struct folder_entry entry;
	size_t count = 0;

	if (folder < 0)
		return errno != ENOENT && errno != ENOTDIR;
	while (count <= usual && listing_next(&listing, &entry))
		count++;
	return count > usual || listing.err != ERR_NONE;
}

static bool was_written(int dir, const char *worktree, const char *part, uint64_t ready_ns)
{
	char path[PATH_MAX];
	const char *name;
	struct stat status;

	(void)snprintf(path, sizeof path, *worktree ? "worktrees/%s/%s" : "%s%s", worktree, part);

	AUTO_FD int above = tree_open_parent(dir, path, false, &name);

	return above >= 0 && fstatat(above, name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
	       start_nanoseconds(status.st_ctim) > ready_ns;
}

/* A git folder starts with no objects of its own, only the folders "info" and "pack". */
static bool shows_work(const struct source *source, int run_fd, uint64_t ready_ns)
{
	AUTO_FD int dir = source_open_copy(source, run_fd);

	if (dir < 0)
		return errno != ENOENT && errno != ENOTDIR;
	return has_more_than(dir, "objects", 2) || has_more_than(dir, "objects/pack", 0) ||
	       was_written(dir, "", "worktrees", ready_ns) ||
	       was_written(dir, source->worktree, "HEAD", ready_ns) ||
	       was_written(dir, source->worktree, "logs/HEAD", ready_ns);
}

bool commits_may_exist(int run_fd)
{
	AUTO_SOURCES struct sources sources = { 0 };
	struct stat status;
	struct why why;

	if (sources_load(run_fd, &why, &sources) != ERR_NONE || tree_has(run_fd, SOURCES_TOUCHED) ||
	    fstatat(run_fd, SOURCES_FILE, &status, AT_SYMLINK_NOFOLLOW) < 0)
		return true;
	for (size_t i = 0; i < sources.count; i++)
		if (shows_work(&sources.items[i], run_fd, start_nanoseconds(status.st_mtim)))
			return true;
	return false;
}

/* Stores under a name of their own, so that two who collect at once need no lock. */
struct draft {
	int run_fd, fd;
	char path[64];
};

static void draft_fini(struct draft *draft)
{
	fd_drop(&draft->fd);
	if (*draft->path && tree_remove(draft->run_fd, draft->path) != ERR_NONE)
		return; /* it goes with the run */
}
#define AUTO_DRAFT __attribute__((cleanup(draft_fini)))

static err_t prepare_stores(const struct draft *draft, const char *workspace, struct why *why)
{
	AUTO_START struct start start = START_EMPTY;
	AUTO_SOURCES struct sources sources = { 0 };

	if (!workspace)
		TRY(start_load(draft->run_fd, why, &start));
	TRY(sources_load(draft->run_fd, why, &sources));
	for (size_t i = 0; i < sources.count; i++) {
		AUTO_REPOSITORY struct repository user = { 0 };

		TRY(source_locate(&sources.items[i], workspace ? workspace : start.workspace, why,
				  &user));
		TRY(store_prepare(draft->fd, i, &user, KNOW_REFLOGS, why));
	}
	return ERR_NONE;
}

static err_t fill(struct draft *draft, const char *workspace, bool stopped, struct why *why)
{
	AUTO_BUF struct buf question = { 0 };
	uint64_t number;

	if (fd_random(sizeof number, &number) != ERR_NONE)
		return FAIL_SYS(why, "cannot name a folder");
	(void)snprintf(draft->path, sizeof draft->path, SCRATCH_FOLDER "/commits-%" PRIx64, number);
	if (tree_make(draft->run_fd, SCRATCH_FOLDER, 0700) == ERR_NONE)
		draft->fd = tree_make_private(draft->run_fd, draft->path);
	if (draft->fd < 0)
		return FAIL_SYS(why, "cannot write to the run's folder");
	TRY(prepare_stores(draft, workspace, why));
	buf_add_u8(&question, stopped);
	buf_add_string(&question, path_last_name(draft->path));
	return question.failed
		       ? FAIL_MEMORY(why)
		       : collector_ask(draft->run_fd, COLLECT_COMMITS, buf_view(&question), why);
}

static err_t keep_brought(const struct draft *draft, struct why *why)
{
	AUTO_FD int early = tree_open_folder(draft->run_fd, COMMITS_EARLY);

	return early >= 0 && tree_copy(early, TIPS_BROUGHT, draft->fd) != ERR_NONE
		       ? FAIL_SYS(why, "cannot save them")
		       : ERR_NONE;
}

err_t commits_collect_early(int run_fd, struct why *why)
{
	AUTO_DRAFT struct draft draft = { .run_fd = run_fd, .fd = -1 };

	TRY(fill(&draft, NULL, false, why));
	TRY(keep_brought(&draft, why));
	if (tree_remove(run_fd, COMMITS_EARLY) != ERR_NONE ||
	    renameat(run_fd, draft.path, run_fd, COMMITS_EARLY) < 0)
		return FAIL_SYS(why, "cannot save the job's commits");
	return ERR_NONE;
}

err_t commits_collect(int run_fd, const char *workspace, struct why *why)
{
	AUTO_DRAFT struct draft draft = { .run_fd = run_fd, .fd = -1 };

	if (tree_has(run_fd, COMMITS_FOLDER))
		return ERR_NONE;

	err_t err = fill(&draft, workspace, true, why);

	if (err == ERR_NONE)
		err = keep_brought(&draft, why);
	if (err == ERR_NONE && renameat(run_fd, draft.path, run_fd, COMMITS_FOLDER) < 0 &&
	    errno != ENOTEMPTY && errno != EEXIST)
		err = FAIL_SYS(why, "cannot save them");
	if (err == ERR_NONE)
		return ERR_NONE;
	why_format(why, "the job's commits cannot be taken: %.900s", why->text);
	return replacement_write(run_fd, COMMITS_FAILURE, cursor_of_text(why->text), false)
		       ? ERR_SYS
		       : err;
}

static err_t load_saved(int run_fd, struct why *why, struct tips *out)
{
	AUTO_FD int dir = tree_open_folder(run_fd, COMMITS_FOLDER);

	return tips_load(dir, why, out);
}

/* It gives no tips for a box that did nothing with git. */
static err_t load_stopped(int run_fd, bool again, struct why *why, struct tips *out)
{
	AUTO_BUF struct buf failure = { 0 };

	if (tree_has(run_fd, COMMITS_FOLDER))
		return load_saved(run_fd, why, out);
	if (!commits_may_exist(run_fd))
		return ERR_NONE;
	if (!again && tree_read(run_fd, COMMITS_FAILURE, sizeof why->text, &failure) == ERR_NONE)
		return FAIL(why, ERR_REFUSED, "%s", buf_text(&failure));
	TRY(commits_collect(run_fd, NULL, why));
	return load_saved(run_fd, why, out);
}

bool commits_are_unreturned(int run_fd)
{
	AUTO_TIPS struct tips tips = { 0 };
	struct why why;

	if (load_stopped(run_fd, false, &why, &tips) != ERR_NONE)
		return true;
	for (size_t i = 0; i < tips.count; i++) {
		const struct tip *tip = &tips.items[i];

		if ((tip->beyond_patch && !tips_were_brought(&tips, &tip->whole)) ||
		    (tip->kind == TIP_WORKTREE && tip->incomplete))
			return true;
	}
	return false;
}

bool commits_hold_patch(int run_fd)
{
	AUTO_TIPS struct tips tips = { 0 };
	struct why why;

	if (load_saved(run_fd, &why, &tips) != ERR_NONE || tips.brought.len == 0)
		return false;
	for (size_t i = 0; i < tips.count; i++) {
		const struct tip *tip = &tips.items[i];

		if (tip->kind == TIP_HEAD &&
		    (tip->incomplete ||
		     (tip_has_work(tip) && !tips_were_brought(&tips, &tip->whole))))
			return false;
	}
	return true;
}

void commits_name_unbrought(int run_fd, struct buf *out)
{
	AUTO_TIPS struct tips tips = { 0 };
	struct why why;

	if (load_saved(run_fd, &why, &tips) == ERR_NONE)
		show_unbrought(&tips, out);
}

static err_t say_removed(const struct tips *tips, struct strings *out)
{
	AUTO_BUF struct buf names = { 0 };

	show_unbrought(tips, &names);
	return names.len > 0 ? strings_addf(out, "removed with the box: the job's commits on %s",
					    buf_text(&names))
			     : buf_status(&names);
}

err_t commits_summarise(int run_fd, const char *run_name, struct strings *out)
{
	AUTO_SOURCES struct sources sources = { 0 };
	AUTO_TIPS struct tips tips = { 0 };
	struct why why;

	if (load_stopped(run_fd, false, &why, &tips) != ERR_NONE ||
	    (tips.count > 0 && sources_load(run_fd, &why, &sources) != ERR_NONE))
		return strings_addf(out, "%s. The box keeps its git folder", why.text);
	if (!run_name)
		return say_removed(&tips, out);
	TRY(show_tips(&tips, &sources, SHOW_BRIEFLY, out));
	return show_next_step(&tips, run_name, out);
}

err_t commits_list(int run_fd, bool stopped, struct why *why, struct strings *out)
{
	AUTO_DRAFT struct draft draft = { .run_fd = run_fd, .fd = -1 };
	AUTO_SOURCES struct sources sources = { 0 };
	AUTO_TIPS struct tips tips = { 0 };

	if (stopped) {
		TRY(load_stopped(run_fd, true, why, &tips));
	} else if (commits_may_exist(run_fd)) {
		TRY(fill(&draft, NULL, false, why));
		TRY(tips_load(draft.fd, why, &tips));
	}
	if (tips.count > 0)
		TRY(sources_load(run_fd, why, &sources));
	return show_tips(&tips, &sources, SHOW_FULLY, out) ? FAIL_MEMORY(why) : ERR_NONE;
}
