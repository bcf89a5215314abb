/* What was decided about each step, for the record and for the user. */
#include "base/say.h"
#include "changes/apply/plan.h"
#include "changes/commits/commits.h"

#include <stdio.h>

enum { MAX_LISTED = 200, EVENTS_PER_COMMIT = 1000 };

#define TAKES_YOUR_WORK "takes away uncommitted work of yours"

typedef bool step_test(const struct step *step);

static bool is_refused(const struct step *step)
{
	return step->finding == FINDING_REFUSED;
}

static bool is_in_conflict(const struct step *step)
{
	return step->finding == FINDING_CONFLICT;
}

static bool is_sensitive(const struct step *step)
{
	return step->finding == FINDING_SENSITIVE;
}

static bool is_skipped(const struct step *step)
{
	return step->skipped;
}

static bool is_merged(const struct step *step)
{
	return step_is_due(step) && step->outcome == MERGE_CLEAN &&
	       (step->merged || step->renamed) && step->file->new_mode;
}

static bool is_marked(const struct step *step)
{
	return !step->skipped && step->outcome == MERGE_MARKED;
}

/* A resumed box is given markers to resolve. Any other conflict only comes back from it. */
static bool is_beyond_markers(const struct step *step)
{
	return is_in_conflict(step) && step->outcome == MERGE_APART;
}

static bool takes_your_work(const struct step *step)
{
	return step->takes_your_work;
}

static bool is_ignored_here(const struct step *step)
{
	return step_is_due(step) && step->may_be_ignored && step->section;
}

static size_t count_of(const struct plan *plan, step_test *test)
{
	size_t count = 0;

	for (size_t i = 0; i < plan->patch.count; i++)
		count += test(&plan->steps[i]);
	return count;
}

size_t verdict_count(const struct plan *plan, enum finding finding)
{
	size_t count = 0;

	for (size_t i = 0; i < plan->patch.count; i++)
		count += plan->steps[i].finding == finding;
	return count;
}

static void say_step(const struct step *step, bool with_reason)
{
	const bool explains = with_reason && step->reason;

	say("  %.700s%s%s%s%s%s", step->path, explains ? " (" : "", explains ? step->reason : "",
	    explains ? ")" : "", step->detail ? ": " : "", step->detail ? step->detail : "");
}

static size_t list(const struct plan *plan, step_test *test, bool with_reasons, const char *heading)
{
	size_t count = 0;

	for (size_t i = 0; i < plan->patch.count; i++) {
		if (!test(&plan->steps[i]))
			continue;
		if (count == 0)
			say("%s:", heading);
		if (count++ < MAX_LISTED)
			say_step(&plan->steps[i], with_reasons);
	}
	if (count > MAX_LISTED)
		say("  and %zu more, which `postern events` shows", count - MAX_LISTED);
	return count;
}

static err_t advise_on_conflict(const struct plan *plan)
{
	if (plan->conflicts == CONFLICT_NO_MERGE)
		return FAIL(plan->why, ERR_REFUSED, "leave out --no-merge to have them merged");
	if (plan->undoes)
		return FAIL(plan->why, ERR_REFUSED,
			    "add --conflict-markers to undo the rest, and resolve these by hand");
	if (count_of(plan, is_beyond_markers) > 0)
		return FAIL(
			plan->why, ERR_REFUSED,
			"add --conflict-markers, which keeps a file of yours that markers cannot "
			"go in; for the box's side, move yours away first");
	return FAIL(plan->why, ERR_REFUSED,
		    "add --conflict-markers to resolve them here, or have the job do it in "
		    "`postern box --resume %s`; paths after -- apply a part",
		    plan->run);
}

err_t verdict_give(const struct plan *plan)
{
	static const char *const sensitive_headings[] = {
		[SENSITIVE_STOP] = "sensitive",
		[SENSITIVE_ALLOW] = "sensitive, and allowed",
		[SENSITIVE_SKIP] = "sensitive, and skipped",
	};
	const bool spares = plan->conflicts == CONFLICT_MARK || plan->conflicts == CONFLICT_SPARE;
	const size_t refused = list(plan, is_refused, true, "refused");
	const size_t conflicts =
		list(plan, is_in_conflict, true,
		     spares ? "in conflict, and left as you have them" : "in conflict");
	const size_t sensitive = list(plan, is_sensitive, true, sensitive_headings[plan->choice]);

	if (refused > 0 && plan->undoes)
		return FAIL(plan->why, ERR_REFUSED,
			    "move away what is in their place, and undo again");
	if (refused > 0)
		return FAIL(
			plan->why, ERR_REFUSED,
			"name only the other paths after -- (ignored ones need --ignored), or undo "
			"what was refused in `postern box --resume %s`, and apply that box",
			plan->run);
	if (conflicts > 0 && !spares)
		return advise_on_conflict(plan);
	if (sensitive > 0 && plan->choice == SENSITIVE_STOP)
		return FAIL(plan->why, ERR_REFUSED,
			    "read the sensitive files in `postern diff %s`, then add "
			    "--allow-sensitive or --skip-sensitive",
			    plan->run);
	(void)list(plan, takes_your_work, false, "warning: this " TAKES_YOUR_WORK " in");
	return ERR_NONE;
}

static bool is_denied(const struct plan *plan, const struct step *step)
{
	return is_refused(step) || (!step->skipped && is_in_conflict(step)) ||
	       (is_sensitive(step) && plan->choice == SENSITIVE_STOP);
}

static void record_step(const struct plan *plan, const struct step *step,
			struct record_append *append)
{
	const struct patch_file *file = step->file;
	AUTO_BUF struct buf fields = { 0 };
	char mode[16], sha256[DIGEST_HEX_SIZE] = "";

	if (step->built && file->new_mode) {
		const struct digest digest = digest_of(step->new);

		digest_format(&digest, sha256);
	}
	(void)snprintf(mode, sizeof mode, "%06o", file->new_mode);
	fields_text(&fields, "path", file->path);
	fields_text(&fields, "change",
		    !file->new_mode  ? "delete"
		    : file->old_mode ? "modify"
				     : "add");
	fields_text(&fields, "mode", mode);
	fields_text(&fields, "sha256", sha256);
	fields_text(&fields, "patch", plan->snapshot->changes.sha256);
	fields_text(&fields, "reason", step->reason ? step->reason : plan->undoes ? "undo" : "");
	if (is_marked(step) || is_merged(step))
		fields_text(&fields, "merge", is_marked(step) ? "conflict" : "clean");
	if (step->takes_your_work)
		fields_text(&fields, "warning", TAKES_YOUR_WORK);
	record_append_event(append,
			    is_denied(plan, step) ? "file.deny"
			    : step->skipped       ? "file.skip"
						  : "file.allow",
			    &fields);
}

/* A file that was not built was not fully judged, so only its refusal can be recorded. */
err_t verdict_record(const struct plan *plan, struct record_append *append)
{
	struct why failure;

	for (size_t i = 0; i < plan->patch.count; i++) {
		if (plan->steps[i].built || is_denied(plan, &plan->steps[i]))
			record_step(plan, &plan->steps[i], append);
		if (((i + 1) % EVENTS_PER_COMMIT == 0 || i + 1 == plan->patch.count) &&
		    record_append_commit(append, &failure) != ERR_NONE)
			return FAIL(plan->why, ERR_CLOSED, "%s", failure.text);
	}
	return ERR_NONE;
}

/* The reason is left out: a complaint of git's or the reader's may quote a file's contents. */
err_t verdict_record_result(const struct plan *plan, const char *result,
			    struct record_append *append, struct why *why)
{
	AUTO_BUF struct buf fields = { 0 };

	fields_text(&fields, "patch", plan->snapshot->changes.sha256);
	fields_text(&fields, "result", result);
	fields_number(&fields, "files", plan->written);
	fields_number(&fields, "undone", plan->undone);
	fields_number(&fields, "skipped", count_of(plan, is_skipped));
	if (plan->offering)
		fields_flag(&fields, "live", true);
	record_append_event(append, plan->undoes ? "file.undo" : "file.apply", &fields);
	return record_append_commit(append, why);
}

static void say_applied(const struct plan *plan)
{
	const struct patch *patch = &plan->snapshot->patch;
	size_t left = 0;

	if (plan->patch.count == 0 && patch->count == 0 && !plan->request->ignored)
		say("%s changed no files%s", plan->run,
		    commits_are_unreturned(plan->run_fd) ? "; its commits come back by --branch"
							 : "");
	else if (plan->patch.count == 0 && !plan->unfinished)
		say("%s%s was applied before, so nothing was written; `postern diff %s` still has "
		    "its patch",
		    plan->request->path_count ? "that part of " : "", plan->run, plan->run);
	else if (plan->written == 0 && count_of(plan, is_skipped) == 0)
		say("%s already has these changes", plan->start.workspace);
	else
		say("applied %zu file%s to %s", plan->written, plan->written == 1 ? "" : "s",
		    plan->start.workspace);
	if (!plan->request->ignored)
		(void)list(plan, is_ignored_here, false,
			   "the job added these to git; `git status` may ignore them here");
	for (size_t i = 0; i < patch->count; i++)
		left += !steps_are_done_with(&plan->ledger, &patch->files[i]);
	if (left > 0)
		say("%zu file%s of %s %s unapplied", left, left == 1 ? "" : "s", plan->run,
		    left == 1 ? "stays" : "stay");
	changes_say_omitted(&plan->snapshot->changes, plan->run);
}

static size_t list_marked_earlier(const struct plan *plan)
{
	size_t count = 0;

	for (size_t i = 0; i < plan->marked_earlier.count; i++) {
		const char *path = plan->marked_earlier.items[i];

		if (plan_step_at(plan, path))
			continue;
		if (count == 0)
			say("written before the interruption, and still in conflict:");
		if (count++ < MAX_LISTED)
			say("  %.700s", path);
	}
	return count;
}

err_t verdict_say_done(const struct plan *plan)
{
	(void)list(plan, is_merged, false, "merged with your edits");
	if (plan->undoes)
		say("took back %zu file%s of %s in %s", plan->written,
		    plan->written == 1 ? "" : "s", plan->run, plan->start.workspace);
	else
		say_applied(plan);

	size_t marked = list_marked_earlier(plan);

	marked += list(plan, is_marked, false, "written, but in conflict");
	marked_forget(plan);
	if (count_of(plan, is_in_conflict) > 0)
		return FAIL(
			plan->why, ERR_REFUSED,
			"%sfor a file that was left as you have it, move yours away and run this "
			"again to get the other",
			marked > 0 ? "resolve the conflicts that were written; " : "");
	return marked > 0 ? FAIL(plan->why, ERR_REFUSED, "resolve %s in your editor",
				 marked == 1 ? "that file" : "those files")
			  : ERR_NONE;
}
