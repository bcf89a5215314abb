/* Copies of what is about to be replaced. They lie outside the run's folder, and outlive it. */
#include "base/files.h"
#include "base/say.h"
#include "changes/apply/plan.h"
#include "changes/saved.h"

#include <fcntl.h>
#include <time.h>
#include <unistd.h>

enum { MAX_SEPARATE_SYNCS = 64 };

static int make_folder(const struct plan *plan, struct buf *path)
{
	const time_t now = time(NULL);
	char stamp[32];
	struct tm utc;
	uint32_t noise;

	if (fd_random(sizeof noise, &noise) != ERR_NONE || !gmtime_r(&now, &utc) ||
	    !strftime(stamp, sizeof stamp, "%Y%m%d-%H%M%S", &utc))
		return -1;
	buf_addf(path, "%s/" SAVED_KEPT "/%s-%s-%06x", plan->state_folder, plan->run, stamp,
		 noise & 0xffffff);
	return path->failed || tree_make(AT_FDCWD, buf_text(path), S_IRWXU) != ERR_NONE
		       ? -1
		       : tree_open_folder(AT_FDCWD, buf_text(path));
}

static err_t save(int folder, const char *path, struct version version, bool syncs)
{
	const char *name;
	char target[PATH_MAX];
	AUTO_FD int dir = tree_open_parent(folder, path, true, &name);

	if (dir < 0)
		return ERR_SYS;
	if (version.mode == PATCH_MODE_LINK) {
		TRY(cursor_to_text(version.bytes, sizeof target, target));
		return symlinkat(target, dir, name) < 0 ? ERR_SYS : ERR_NONE;
	}

	AUTO_FD int fd = tree_create(dir, name, version.mode & S_IRWXU);

	if (fd < 0)
		return ERR_SYS;
	TRY(fd_write_all(fd, version.bytes));
	return (syncs && fsync(fd) < 0) || close(fd_move(&fd)) < 0 ? ERR_SYS : ERR_NONE;
}

static err_t give_up(const struct plan *plan, const struct buf *folder)
{
	why_format_errno(plan->why, "cannot keep a copy of your files in %s/" SAVED_KEPT,
			 plan->state_folder);
	if (folder->len > 0 && !folder->failed && tree_remove(AT_FDCWD, buf_text(folder)))
		say("cannot remove %s", buf_text(folder));
	return ERR_SYS;
}

err_t kept_save_unheld(const struct plan *plan)
{
	AUTO_BUF struct buf path = { 0 };
	size_t count = 0;

	for (size_t i = 0; i < plan->patch.count; i++)
		count += plan->steps[i].unheld;
	if (count == 0)
		return ERR_NONE;

	AUTO_FD int folder = make_folder(plan, &path);

	for (size_t i = 0; folder >= 0 && i < plan->patch.count; i++)
		if (plan->steps[i].unheld &&
		    save(folder, plan->steps[i].path, step_old(&plan->steps[i]),
			 count <= MAX_SEPARATE_SYNCS) != ERR_NONE)
			return give_up(plan, &path);
	if (folder < 0 || (count > MAX_SEPARATE_SYNCS && syncfs(folder) < 0))
		return give_up(plan, &path);
	say("until `postern prune`, the old contents of %zu uncommitted file%s are kept in %s",
	    count, count == 1 ? "" : "s", buf_text(&path));
	return ERR_NONE;
}

err_t kept_save_one(const struct plan *plan, const char *path, struct version version)
{
	AUTO_BUF struct buf place = { 0 };
	AUTO_FD int folder = make_folder(plan, &place);

	if (folder < 0 || save(folder, path, version, true) != ERR_NONE)
		return give_up(plan, &place);
	say("what may be your last edit of %.300s is kept in %s", path, buf_text(&place));
	return ERR_NONE;
}
