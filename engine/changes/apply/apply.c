#include "changes/apply/apply.h"

#include "base/files.h"
#include "base/say.h"
#include "changes/apply/plan.h"
#include "changes/saved.h"
#include "record/digest.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>

enum { MAX_LISTED = 200, EVENTS_PER_COMMIT = 1000 };

static err_t read_patch(struct plan *plan)
{
	char sha256[DIGEST_HEX_SIZE];

	if (mapping_open_file(plan->run_fd, CHANGES_PATCH, &plan->text) != ERR_NONE)
		return FAIL_SYS(plan->why, "cannot read the patch");

	const struct digest digest = digest_of(plan->text.bytes);

	digest_format(&digest, sha256);
	if (strcmp(sha256, plan->changes.sha256) != 0)
		return FAIL(plan->why, ERR_REFUSED, "the patch has changed since it was saved");

	const err_t err = patch_read_confined(plan->text.bytes, plan->why, &plan->patch);

	if (err != ERR_NONE)
		return err == ERR_MEMORY || err == ERR_CLOSED || err == ERR_SYS ? err : ERR_REFUSED;
	plan->steps = calloc(plan->patch.count + 1, sizeof *plan->steps);
	if (!plan->steps)
		return ERR_MEMORY;
	for (size_t i = 0; i < plan->patch.count; i++)
		plan->steps[i].file = &plan->patch.files[i];
	return ERR_NONE;
}

static size_t count_found(const struct plan *plan, enum finding finding)
{
	size_t count = 0;

	for (size_t i = 0; plan->steps && i < plan->patch.count; i++)
		count += plan->steps[i].finding == finding;
	return count;
}

static err_t judge(struct plan *plan)
{
	plan->checkout_fd = tree_open_folder(AT_FDCWD, plan->start.workspace);
	if (plan->checkout_fd < 0) {
		why_format_errno(plan->why, "cannot open the checkout %s", plan->start.workspace);
		return ERR_REFUSED;
	}
	TRY(judge_read_checkout(plan));
	TRY(progress_find_settled(plan));
	judge_places(plan);
	if (count_found(plan, FINDING_REFUSED) > 0)
		return ERR_NONE;
	TRY(build_result(plan));
	TRY(progress_clear_leftovers(plan));
	judge_sensitive(plan);
	TRY(checkout_compare(plan));
	links_judge(plan);
	return judge_ignored(plan);
}

static bool is_denied(const struct plan *plan, const struct step *step)
{
	return step->finding > FINDING_SENSITIVE ||
	       (step->finding == FINDING_SENSITIVE && plan->choice == SENSITIVE_STOP);
}

static void list_found(const struct plan *plan, enum finding finding, const char *heading)
{
	size_t count = 0;

	for (size_t i = 0; i < plan->patch.count; i++) {
		const struct step *step = &plan->steps[i];

		if (step->finding != finding)
			continue;
		if (count == 0)
			say("%s:", heading);
		if (count++ < MAX_LISTED)
			say("  %.800s (%s)", step->file->path, step->reason);
	}
	if (count > MAX_LISTED)
		say("  and %zu more, which `postern events` shows", count - MAX_LISTED);
}

static err_t give_verdict(const struct plan *plan, const char *run)
{
	static const char *const sensitive_headings[] = {
		[SENSITIVE_STOP] = "sensitive",
		[SENSITIVE_ALLOW] = "sensitive, and allowed",
		[SENSITIVE_SKIP] = "sensitive, and skipped",
	};

	list_found(plan, FINDING_REFUSED, "refused");
	list_found(plan, FINDING_CONFLICT, "in conflict");
	list_found(plan, FINDING_SENSITIVE, sensitive_headings[plan->choice]);
	if (count_found(plan, FINDING_REFUSED) > 0)
		return FAIL(
			plan->why, ERR_REFUSED,
			"undo what was refused in `postern box --resume %s`, and apply that box",
			run);
	if (count_found(plan, FINDING_CONFLICT) > 0)
		return FAIL(plan->why, ERR_REFUSED,
			    "set your edits aside (git stash -u), apply, and bring them back");
	if (count_found(plan, FINDING_SENSITIVE) > 0 && plan->choice == SENSITIVE_STOP)
		return FAIL(plan->why, ERR_REFUSED,
			    "read the sensitive files in `postern diff %s`, then add "
			    "--allow-sensitive or --skip-sensitive",
			    run);
	return ERR_NONE;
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
	fields_text(&fields, "patch", plan->changes.sha256);
	fields_text(&fields, "reason", step->reason ? step->reason : "");
	record_append_event(append,
			    is_denied(plan, step) ? "file.deny"
			    : step->skipped       ? "file.skip"
						  : "file.allow",
			    &fields);
}

/* A file that was not built was not fully judged, so only its refusal can be recorded. */
static err_t record_decisions(const struct plan *plan, struct record_append *append)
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

static size_t count_skipped(const struct plan *plan)
{
	size_t count = 0;

	for (size_t i = 0; plan->steps && i < plan->patch.count; i++)
		count += plan->steps[i].skipped;
	return count;
}

/* The reason is left out: a complaint of git's or the reader's may quote a file's contents. */
static err_t record_result(const struct plan *plan, const char *result,
			   struct record_append *append, struct why *why)
{
	AUTO_BUF struct buf fields = { 0 };

	fields_text(&fields, "patch", plan->changes.sha256);
	fields_text(&fields, "result", result);
	fields_number(&fields, "files", plan->written);
	fields_number(&fields, "undone", plan->undone);
	fields_number(&fields, "skipped", count_skipped(plan));
	record_append_event(append, "file.apply", &fields);
	return record_append_commit(append, why);
}

static err_t decide(struct plan *plan, const char *run, struct record_append *append)
{
	if (tree_has(plan->run_fd, SAVED_INCOMPLETE))
		return FAIL(plan->why, ERR_REFUSED,
			    SAVED_INCOMPLETE_TEXT "; `postern diff %s` still shows it", run);
	TRY(read_patch(plan));
	if (plan->patch.count == 0)
		return ERR_NONE;
	TRY(judge(plan));
	TRY(record_decisions(plan, append));
	return give_verdict(plan, run);
}

static void say_done(const struct plan *plan, const char *run)
{
	const size_t skipped = count_skipped(plan);
	size_t settled = 0;

	for (size_t i = 0; i < plan->patch.count; i++)
		settled += plan->steps[i].settled;
	if (plan->patch.count == 0)
		say("%s changed no files", run);
	else if (settled == plan->patch.count)
		say("%s was applied before, so nothing was written; `postern diff %s` still has "
		    "its patch",
		    run, run);
	else if (plan->written == 0 && skipped == 0)
		say("%s already has these changes", plan->start.workspace);
	else
		say("applied %zu file%s to %s", plan->written, plan->written == 1 ? "" : "s",
		    plan->start.workspace);
	changes_say_omitted(&plan->changes, run);
}

/* A conflict stops an unfinished apply for good, so the part that it wrote is taken back. */
static void explain_stop(struct plan *plan, bool in_conflict)
{
	const char *reason = plan->why->text[0] ? plan->why->text : "out of memory";
	struct why failure;

	if (!tree_has(plan->run_fd, SAVED_APPLYING))
		why_format(plan->why, "nothing was written: %s", reason);
	else if (!in_conflict)
		why_format(plan->why, "an earlier apply is still unfinished: %s", reason);
	else if (progress_undo(plan, &failure) != ERR_NONE)
		why_format(plan->why, "%s. The unfinished apply could not be undone: %s", reason,
			   failure.text);
	else
		why_format(plan->why, "the unfinished apply was undone: %s", reason);
}

static err_t carry_out(struct plan *plan, const char *run, struct record_append *append)
{
	err_t err = decide(plan, run, append);
	const bool writes = err == ERR_NONE && plan->patch.count > 0;
	struct why failure;

	if (writes)
		err = progress_write(plan);

	const bool in_conflict =
		err == ERR_REFUSED && (writes || count_found(plan, FINDING_CONFLICT) > 0);
	const char *result = in_conflict ? "conflict" : err == ERR_REFUSED ? "refused" : "failed";

	if (err == ERR_NONE)
		say_done(plan, run);
	else if (!writes || in_conflict)
		explain_stop(plan, in_conflict);
	if (record_result(plan, err ? result : "applied", append, &failure) != ERR_NONE && !err)
		return FAIL(plan->why, ERR_CLOSED, "%s", failure.text);
	return err;
}

static void plan_fini(struct plan *plan)
{
	changes_fini(&plan->changes);
	start_fini(&plan->start);
	patch_fini(&plan->patch);
	mapping_close(&plan->text);
	mapping_close(&plan->built);
	free(plan->steps);
	ignore_fini(&plan->rules);
	survey_fini(&plan->survey);
	fd_drop(&plan->checkout_fd);
}

err_t apply_changes(const struct record_place *place, const char *usual_state_folder,
		    enum sensitive_choice choice, struct why *why)
{
	__attribute__((
		cleanup(plan_fini))) struct plan plan = { .run_fd = place->folder_fd,
							  .checkout_fd = -1,
							  .choice = choice,
							  .why = why,
							  .state_folder = place->state_folder,
							  .usual_state_folder = usual_state_folder,
							  .start = START_EMPTY };
	struct record_append append;

	TRY(start_load(plan.run_fd, why, &plan.start));
	TRY(changes_settle(place, why, &plan.changes));
	TRY(record_append_open(place, why, &append));
	why->text[0] = '\0';

	const err_t err = carry_out(&plan, place->run, &append);

	record_append_close(&append);
	return err;
}
