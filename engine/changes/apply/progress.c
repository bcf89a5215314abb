/* Notes what an apply is about to write, so that the next one can finish it or take it back. */
#include "base/files.h"
#include "base/replace.h"
#include "base/say.h"
#include "base/text.h"
#include "changes/apply/plan.h"
#include "changes/saved.h"

#include <unistd.h>

/* A kill can leave a temporary file cut short. */
static bool is_start_of(int dir, const char *name, struct cursor contents)
{
	AUTO_BUF struct buf bytes = { 0 };

	return tree_read(dir, name, contents.left, &bytes) == ERR_NONE &&
	       bytes.len <= contents.left && memcmp(buf_text(&bytes), contents.at, bytes.len) == 0;
}

static err_t clear_leftover(const struct plan *plan, const struct step *step)
{
	const struct staged staged = write_staged_of(plan, step);
	const char *path = step->file->path;

	for (const char *at = path; at; at = strchr(at, '/') ? strchr(at, '/') + 1 : NULL) {
		AUTO_FD int dir = write_open_start_of(plan, path, (size_t)(at - path));

		if (dir < 0 || !tree_has(dir, staged.name))
			continue;
		if (!is_start_of(dir, staged.name, step->new) &&
		    !is_start_of(dir, staged.name, step->old))
			return FAIL(plan->why, ERR_REFUSED,
				    "%.*s%s may hold your last edit of %.300s; move it away first",
				    (int)(at - path), path, staged.name, path);
		if (unlinkat(dir, staged.name, 0) < 0)
			return FAIL_SYS(plan->why, "cannot remove %s", staged.name);
	}
	return ERR_NONE;
}

err_t progress_clear_leftovers(struct plan *plan)
{
	if (!tree_has(plan->run_fd, SAVED_APPLYING))
		return ERR_NONE;
	for (size_t i = 0; i < plan->patch.count; i++)
		TRY(clear_leftover(plan, &plan->steps[i]));
	return ERR_NONE;
}

err_t progress_find_settled(struct plan *plan)
{
	AUTO_STRINGS struct strings skipped = { 0 };

	if (!tree_has(plan->run_fd, SAVED_APPLIED))
		return ERR_NONE;
	if (saved_read_paths(plan->run_fd, SAVED_APPLIED, &skipped) != ERR_NONE)
		return FAIL_SYS(plan->why, "cannot read what the earlier apply skipped");
	for (size_t i = 0; i < plan->patch.count; i++) {
		struct step *step = &plan->steps[i];

		step->settled = !paths_have(&skipped, step->file->path);
		if (step->settled)
			step->reason = "applied before";
	}
	return ERR_NONE;
}

static err_t save_paths(const struct plan *plan, const char *name, const struct buf *paths)
{
	if (paths->failed ||
	    replacement_write(plan->run_fd, name, buf_view(paths), true) != ERR_NONE)
		return FAIL_SYS(plan->why, "cannot write to the run's folder");
	return ERR_NONE;
}

static err_t begin(const struct plan *plan)
{
	AUTO_STRINGS struct strings earlier = { 0 };
	AUTO_BUF struct buf due = { 0 };

	if (tree_has(plan->run_fd, SAVED_APPLYING) &&
	    saved_read_paths(plan->run_fd, SAVED_APPLYING, &earlier) != ERR_NONE)
		return FAIL_SYS(plan->why, "cannot read what the earlier apply began");
	for (size_t i = 0; i < plan->patch.count; i++)
		if (step_is_due(&plan->steps[i]) || paths_have(&earlier, plan->patch.files[i].path))
			buf_add_string(&due, plan->patch.files[i].path);
	return save_paths(plan, SAVED_APPLYING, &due);
}

static err_t end(const struct plan *plan)
{
	return unlinkat(plan->run_fd, SAVED_APPLYING, 0) < 0
		       ? FAIL_SYS(plan->why, "cannot write to the run's folder")
		       : ERR_NONE;
}

static err_t mark_applied(const struct plan *plan)
{
	AUTO_BUF struct buf skipped = { 0 };

	for (size_t i = 0; i < plan->patch.count; i++)
		if (plan->steps[i].skipped)
			buf_add_string(&skipped, plan->patch.files[i].path);
	TRY(save_paths(plan, SAVED_APPLIED, &skipped));
	return end(plan);
}

err_t progress_write(struct plan *plan)
{
	TRY(begin(plan));

	const err_t err = write_all(plan);

	if (err == ERR_NONE)
		return mark_applied(plan);

	const struct why failure = *plan->why;

	if (progress_clear_leftovers(plan) != ERR_NONE)
		say("%s", plan->why->text);
	if (err == ERR_REFUSED)
		return FAIL(plan->why, err, "%s", failure.text);
	return FAIL(plan->why, err, "%s. %zu of %zu files were written; apply again to finish",
		    failure.text, plan->written, plan->patch.count);
}

/* Leaves alone what the user has touched since, and then whatever depended on that. */
static err_t skip_touched(struct plan *back)
{
	for (bool again = true; again;) {
		again = false;
		TRY(checkout_compare(back));
		for (size_t i = 0; i < back->patch.count; i++) {
			struct step *step = &back->steps[i];

			again |= step->finding != FINDING_NONE && !step->skipped;
			step->skipped |= step->finding != FINDING_NONE;
		}
	}
	return ERR_NONE;
}

err_t progress_undo(struct plan *plan, struct why *why)
{
	AUTO_STRINGS struct strings begun = { 0 };
	AUTO_FREE struct patch_file *files = calloc(plan->patch.count, sizeof *files);
	AUTO_FREE struct step *steps = calloc(plan->patch.count, sizeof *steps);
	struct plan back = *plan;

	if (!files || !steps || saved_read_paths(plan->run_fd, SAVED_APPLYING, &begun) != ERR_NONE)
		return FAIL_SYS(why, "cannot read what was begun");
	for (size_t i = 0; i < plan->patch.count; i++) {
		const struct step *step = &plan->steps[i];

		files[i] = (struct patch_file){ .path = step->file->path,
						.old_mode = step->file->new_mode,
						.new_mode = step->file->old_mode };
		steps[i] = (struct step){ .file = &files[i],
					  .old = step->new,
					  .new = step->old,
					  .settled = step->settled,
					  .skipped = !paths_have(&begun, step->file->path) };
	}
	back.patch.files = files;
	back.steps = steps;
	back.why = why;
	back.written = 0;
	TRY(skip_touched(&back));
	TRY(write_all(&back));
	plan->undone = back.written;
	return end(plan);
}
