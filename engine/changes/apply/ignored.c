/* Ignored paths, which come back only when the user names them or the job added them to git. */
#include "base/files.h"
#include "base/replace.h"
#include "changes/apply/plan.h"
#include "changes/saved.h"
#include "changes/scan.h"

#include <fcntl.h>

struct walk {
	struct plan *plan;
	struct selection *selection;
	struct buf path; /* "/a/b", or empty at the top */
	uint64_t bytes;
};

static err_t read_version(struct plan *plan, int root, const char *path, struct version *out)
{
	AUTO_BUF struct buf bytes = { 0 };
	const err_t err = scan_read(root, path, &out->mode, &bytes);

	if (err == ERR_LIMIT)
		return FAIL(plan->why, ERR_REFUSED,
			    "%.300s is over 128 MiB; copy it from runs/%s/" START_TREE
			    " of the state folder",
			    path, plan->run);
	if (err != ERR_NONE)
		return FAIL_SYS(plan->why, "cannot read %.300s", path);
	out->bytes = cursor_of(arena_copy(&plan->arena, buf_view(&bytes)), bytes.len);
	return out->bytes.at ? ERR_NONE : FAIL_MEMORY(plan->why);
}

static err_t add_file(struct walk *walk, int dir, const char *name)
{
	struct plan *plan = walk->plan;
	const char *path = buf_text(&walk->path) + 1;
	const struct ledger_entry *entry = ledger_latest(&plan->ledger, path);
	struct step step = { .path = arena_copy(&plan->arena, cursor_of_text(path)),
			     .base = ledger_version(&plan->ledger,
						    entry ? entry->job : (struct stored){ 0 }) };

	if (!step.path)
		return FAIL_MEMORY(plan->why);
	if (start_find(&plan->start, path) || patch_find(&plan->snapshot->patch, path) ||
	    (entry && entry->in_patch) || !selection_takes(walk->selection, path))
		return ERR_NONE;
	TRY(read_version(plan, dir, name, &step.job));
	walk->bytes += step.job.bytes.left;
	if (walk->bytes > PATCH_MAX_BYTES || plan->step_count >= PATCH_MAX_FILES ||
	    strlen(path) > PATCH_MAX_PATH_BYTES)
		return FAIL(plan->why, ERR_REFUSED,
			    "the named paths pass the limits of a patch at %.300s; name fewer",
			    path);
	return version_equal(step.base, step.job) ? ERR_NONE : steps_add(plan, step);
}

static err_t walk_folder(struct walk *walk, int dir, unsigned depth);

static err_t walk_entry(struct walk *walk, int dir, const char *name, unsigned depth)
{
	const struct strings *named = &walk->selection->paths;
	const char *path = buf_text(&walk->path) + 1;
	struct stat status;

	if (strcmp(name, ".git") == 0 || depth >= TREE_MAX_DEPTH)
		return ERR_NONE;
	if (fstatat(dir, name, &status, AT_SYMLINK_NOFOLLOW) < 0)
		return FAIL_SYS(walk->plan->why, "cannot read the box's %.300s", path);
	if (!S_ISDIR(status.st_mode))
		return start_mode_of(status.st_mode) && start_is_older(&walk->plan->start, &status)
			       ? add_file(walk, dir, name)
			       : ERR_NONE;
	if (!paths_have_beneath(named, path) && !selection_covers(walk->selection, path))
		return ERR_NONE;

	AUTO_FD int folder = tree_open_folder(dir, name);

	return folder < 0 ? FAIL_SYS(walk->plan->why, "cannot read the box's %.300s", path)
			  : walk_folder(walk, folder, depth + 1);
}

static err_t walk_folder(struct walk *walk, int dir, unsigned depth)
{
	AUTO_BUF struct buf listing = { 0 };
	struct folder_entry entry;

	if (dir < 0 || tree_list(dir, &listing) != ERR_NONE)
		return FAIL_SYS(walk->plan->why, "cannot list the box's files");
	for (struct cursor rest = buf_view(&listing); tree_next(&rest, &entry);) {
		const size_t len = path_push(&walk->path, entry.name);

		TRY(buf_status(&walk->path));
		TRY(walk_entry(walk, dir, entry.name, depth));
		buf_truncate(&walk->path, len);
	}
	return ERR_NONE;
}

err_t ignored_add_steps(struct plan *plan, struct selection *selection)
{
	AUTO_FD int tree = tree_open_folder(plan->run_fd, START_TREE);
	struct walk walk = { .plan = plan, .selection = selection };

	if (selection->paths.count == 0 && !tree_has(plan->run_fd, SAVED_FORCED))
		return FAIL(plan->why, ERR_SYNTAX,
			    "--ignored brings only the paths that you name after --; "
			    "`postern diff %s --stat` lists those that changed",
			    plan->run);

	const err_t err = selection->paths.count > 0 ? walk_folder(&walk, tree, 0) : ERR_NONE;

	buf_fini(&walk.path);
	return err;
}

/* Tools run what is in an ignored folder such as .venv, and `git status` would not show it. */
static bool is_in_your_ignored_folder(const struct plan *plan, const char *path)
{
	AUTO_BUF struct buf real = { 0 };

	buf_addf(&real, "%s/%s", plan->start.workspace, path);
	for (path_pop(&real); real.len > strlen(plan->start.workspace); path_pop(&real))
		if (ignore_covers(&plan->rules, buf_text(&real), true) &&
		    tree_has(AT_FDCWD, buf_text(&real)))
			return true;
	return real.failed;
}

struct bases {
	struct strings known; /* SAVED_IGNORED_BASES */
	struct buf found;     /* to add to it */
};

/*
 * No copy is kept of an ignored file's start, but one that is no newer than the box is that copy.
 * Its digest is noted, since an undo puts it back as a new file.
 */
static err_t find_base(struct plan *plan, struct step *step, struct bases *bases)
{
	AUTO_BUF struct buf note = { 0 };
	char sha256[DIGEST_HEX_SIZE];
	struct version yours;
	const char *name;
	struct stat status;
	AUTO_FD int dir = tree_open_parent(plan->checkout_fd, step->path, false, &name);

	if (step->base.mode || dir < 0 || fstatat(dir, name, &status, AT_SYMLINK_NOFOLLOW) < 0)
		return ERR_NONE;

	const bool is_newer = start_nanoseconds(status.st_ctim) >= plan->start.ready_ns;

	if (is_newer && (bases->known.count == 0 || status.st_size > PATCH_MAX_FILE_BYTES))
		return ERR_NONE;
	TRY(read_version(plan, plan->checkout_fd, step->path, &yours));

	const struct digest digest = digest_of(yours.bytes);

	digest_format(&digest, sha256);
	buf_addf(&note, "%s %o %s", sha256, yours.mode, step->path);
	if (note.failed)
		return FAIL_MEMORY(plan->why);
	if (!paths_have(&bases->known, buf_text(&note))) {
		if (is_newer)
			return ERR_NONE;
		buf_add_string(&bases->found, buf_text(&note));
	}
	step->base = yours;
	plan->patch.files[step - plan->steps].old_mode = yours.mode;
	step->old = yours.bytes;
	return ERR_NONE;
}

static err_t read_list(const struct plan *plan, const char *name, struct strings *out)
{
	return tree_has(plan->run_fd, name) && saved_read_paths(plan->run_fd, name, out) != ERR_NONE
		       ? FAIL_SYS(plan->why, "cannot read the run's %s", name)
		       : ERR_NONE;
}

static err_t save_bases(const struct plan *plan, struct bases *bases)
{
	if (bases->found.len == 0 && !bases->found.failed)
		return ERR_NONE;
	for (size_t i = 0; i < bases->known.count; i++)
		buf_add_string(&bases->found, bases->known.items[i]);
	if (bases->found.failed ||
	    replacement_write(plan->run_fd, SAVED_IGNORED_BASES, buf_view(&bases->found), true))
		return FAIL_SYS(plan->why, "cannot write to the run's folder");
	return ERR_NONE;
}

static void bases_fini(struct bases *bases)
{
	strings_fini(&bases->known);
	buf_fini(&bases->found);
}

err_t ignored_admit(struct plan *plan)
{
	__attribute__((cleanup(bases_fini))) struct bases bases = { 0 };
	AUTO_STRINGS struct strings forced = { 0 };

	TRY(read_list(plan, SAVED_FORCED, &forced));
	TRY(read_list(plan, SAVED_IGNORED_BASES, &bases.known));
	for (size_t i = 0; i < plan->patch.count; i++) {
		struct step *step = &plan->steps[i];
		const bool is_forced = paths_have(&forced, step->path);

		if (!plan->request->ignored) {
			step->may_be_ignored =
				is_forced && !is_in_your_ignored_folder(plan, step->path);
			continue;
		}
		step->may_be_ignored = is_forced || plan->request->path_count > 0;
		if (is_forced || !step->section)
			TRY(find_base(plan, step, &bases));
	}
	return save_bases(plan, &bases);
}
