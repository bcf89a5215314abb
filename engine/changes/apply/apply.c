/* The stages of an apply and of an undo, in order. */
#include "changes/apply/apply.h"

#include "base/files.h"
#include "base/say.h"
#include "changes/apply/plan.h"
#include "changes/saved.h"

#include <fcntl.h>
#include <stdlib.h>

enum { MAX_OFFER_PASSES = 8 };

void plan_fini(struct plan *plan)
{
	if (!plan->offering)
		start_fini(&plan->start);
	patch_fini(&plan->patch);
	mapping_close(&plan->built);
	free(plan->steps);
	ignore_fini(&plan->rules);
	survey_fini(&plan->survey);
	fd_drop(&plan->checkout_fd);
	arena_fini(&plan->arena);
	merge_fini(&plan->merge);
	ledger_fini(&plan->ledger);
	strings_fini(&plan->marked_earlier);
	buf_fini(&plan->marked_notes);
	if (plan->ledger_fd > 0)
		fd_drop(&plan->ledger_fd);
	turn_end(&plan->turn);
}

static struct plan plan_of(const struct record_place *place, const struct snapshot *snapshot,
			   const struct apply_request *request, struct why *why)
{
	return (struct plan){ .run_fd = place->folder_fd,
			      .checkout_fd = -1,
			      .choice = request->sensitive,
			      .why = why,
			      .state_folder = place->state_folder,
			      .usual_state_folder = request->usual_state_folder,
			      .start = START_EMPTY,
			      .run = place->run,
			      .snapshot = snapshot,
			      .request = request,
			      .conflicts = request->conflicts };
}

/* Where the user says it is, or else where the last round found it, or else where it began. */
static err_t open_checkout(struct plan *plan)
{
	AUTO_LEDGER struct ledger ledger = { 0 };

	if (start_load(plan->run_fd, plan->why, &plan->start) != ERR_NONE)
		return ERR_CLOSED;
	TRY(progress_load(plan, &ledger));

	const char *moved = plan->request->workspace ? plan->request->workspace : ledger.workspace;

	plan->origin = arena_copy(&plan->arena, cursor_of_text(plan->start.workspace));
	if (!plan->origin || (moved && start_move(&plan->start, moved) != ERR_NONE))
		return FAIL_MEMORY(plan->why);
	plan->checkout_fd = tree_open_folder(AT_FDCWD, plan->start.workspace);
	if (plan->checkout_fd >= 0)
		return ERR_NONE;
	why_format_errno(plan->why, "cannot open the checkout %s", plan->start.workspace);
	return FAIL(plan->why, ERR_REFUSED, "%s; if it has moved, name it with --workspace",
		    plan->why->text);
}

static err_t judge_where(struct plan *plan)
{
	TRY(judge_read_checkout(plan));
	judge_places(plan);
	return ERR_NONE;
}

/* All that looks at contents comes after the merge, and so sees what will be written. */
static err_t judge_apply(struct plan *plan)
{
	const size_t count = plan->patch.count;

	TRY(judge_where(plan));
	if (verdict_count(plan, FINDING_REFUSED) > 0)
		return ERR_NONE;
	TRY(build_result(plan));
	TRY(ignored_admit(plan));
	TRY(steps_merge(plan));
	if (plan->patch.count > count)
		TRY(judge_where(plan));
	judge_sensitive(plan);
	TRY(steps_compare(plan));
	links_judge(plan);
	TRY(judge_ignored(plan));
	return permissions_limit(plan);
}

/* What comes back was the user's own, so it needs no consent. */
static err_t judge_undo(struct plan *plan)
{
	TRY(judge_where(plan));
	TRY(steps_merge(plan));
	return steps_compare(plan);
}

static err_t decide(struct plan *plan, struct record_append *append)
{
	if (plan->patch.count == 0)
		return ERR_NONE;
	TRY((plan->undoes ? judge_undo : judge_apply)(plan));
	if (verdict_count(plan, FINDING_REFUSED) == 0)
		TRY(unheld_find(plan));
	TRY(verdict_record(plan, append));
	return verdict_give(plan);
}

static err_t take_back(struct plan *back, struct record_append *append)
{
	back->undoes = true;
	back->conflicts = CONFLICT_SPARE;
	TRY(open_checkout(back));
	TRY(progress_recover(back));
	TRY(steps_of_round(back, back->ledger.round));
	TRY(decide(back, append));
	return progress_write(back);
}

/* A conflict stops an unfinished apply for good, so the part that it wrote is taken back. */
static void explain_stop(struct plan *plan, const struct record_place *place, bool in_conflict,
			 struct record_append *append)
{
	const char *reason = plan->why->text[0] ? plan->why->text : "out of memory";
	struct why failure = { "out of memory" };
	AUTO_PLAN struct plan back = plan_of(place, plan->snapshot, plan->request, &failure);

	if (!tree_has(plan->run_fd, SAVED_APPLYING))
		why_format(plan->why, "nothing was written: %s", reason);
	else if (!in_conflict || plan->undoes || plan->ledger.undoes ||
		 tree_has(plan->run_fd, SAVED_RESUMED) || tree_has(plan->run_fd, SAVED_LIVE))
		why_format(plan->why, "an %s is still unfinished: %s",
			   plan->ledger.undoes ? "undo" : "apply", reason);
	else if (take_back(&back, append) != ERR_NONE)
		why_format(plan->why, "%s. The unfinished apply could not be undone: %s", reason,
			   failure.text);
	else if (back.written > 0)
		why_format(plan->why, "the unfinished apply was undone: %s", reason);
	else
		why_format(plan->why, "nothing was written: %s", reason);
	plan->undone = back.written;
}

static err_t find_steps(struct plan *plan)
{
	if (!plan->undoes && tree_has(plan->run_fd, SAVED_INCOMPLETE))
		return FAIL(plan->why, ERR_REFUSED,
			    SAVED_INCOMPLETE_TEXT "; `postern diff %s` still shows it", plan->run);
	TRY(open_checkout(plan));
	TRY(turn_take(plan->start.workspace, plan->why, &plan->turn));
	TRY(progress_recover(plan));
	if (!plan->undoes)
		return steps_of_snapshot(plan);

	const struct ledger *ledger = &plan->ledger;

	if (ledger->count > 0 && tree_has(plan->run_fd, SAVED_LIVE))
		return steps_of_round(plan, ROUND_LATEST);
	if (plan->unfinished)
		return steps_of_round(plan, ledger->round);
	if (ledger->count == 0)
		return FAIL(plan->why, ERR_REFUSED, "%s has no apply to take back", plan->run);
	if (ledger->entries[ledger->count - 1].round == 0)
		return FAIL(plan->why, ERR_REFUSED,
			    "an earlier release applied %s, and kept no account of it; in the "
			    "checkout, try `postern diff %s | git apply -R`",
			    plan->run, plan->run);
	return steps_of_round(plan, ledger->entries[ledger->count - 1].round);
}

static err_t carry_out(struct plan *plan, const struct record_place *place,
		       struct record_append *append)
{
	err_t err = find_steps(plan);
	struct why failure;

	if (err == ERR_SYNTAX)
		return err;
	if (err == ERR_NONE)
		err = decide(plan, append);

	const bool writes = err == ERR_NONE;

	if (writes)
		err = progress_write(plan);

	const bool in_conflict =
		err == ERR_REFUSED && (writes || verdict_count(plan, FINDING_CONFLICT) > 0);
	const char *result = err == ERR_NONE      ? plan->undoes ? "undone" : "applied"
			     : in_conflict        ? "conflict"
			     : err == ERR_REFUSED ? "refused"
						  : "failed";

	if (err != ERR_NONE && (!writes || in_conflict))
		explain_stop(plan, place, in_conflict, append);
	if (verdict_record_result(plan, result, append, &failure) != ERR_NONE && !err)
		return FAIL(plan->why, ERR_CLOSED, "%s", failure.text);
	return err ? err == ERR_SYNTAX ? ERR_CLOSED : err : verdict_say_done(plan);
}

err_t apply_open_record(const struct record_place *place, const struct apply_request *request,
			struct why *why, struct record_append *out)
{
	return request->supervisor_fd ? record_append_through(request->supervisor_fd, why, out)
				      : record_append_open(place, why, out);
}

static err_t on_the_record(struct plan *plan, const struct record_place *place)
{
	struct record_append append;

	TRY(apply_open_record(place, plan->request, plan->why, &append));
	plan->why->text[0] = '\0';

	const err_t err = carry_out(plan, place, &append);

	record_append_close(&append);
	return err;
}

err_t apply_snapshot(const struct record_place *place, const struct snapshot *snapshot,
		     const struct apply_request *request, struct why *why)
{
	AUTO_PLAN struct plan plan = plan_of(place, snapshot, request, why);

	return on_the_record(&plan, place);
}

/* In a live box, each pass reaches back to the user's last edit of each file. */
err_t apply_undo(const struct record_place *place, const struct snapshot *snapshot,
		 const struct apply_request *request, struct why *why)
{
	for (;;) {
		AUTO_PLAN struct plan plan = plan_of(place, snapshot, request, why);

		plan.undoes = true;
		TRY(on_the_record(&plan, place));
		if (plan.ledger.count == 0 || !tree_has(plan.run_fd, SAVED_LIVE))
			return ERR_NONE;
	}
}

static err_t judge_offers(struct plan *plan)
{
	struct offering *offering = plan->offering;

	plan->start = *offering->start;
	plan->checkout_fd = tree_open_folder(AT_FDCWD, plan->start.workspace);
	if (plan->checkout_fd < 0)
		return FAIL_SYS(plan->why, "cannot open the checkout %s", plan->start.workspace);
	TRY(turn_take(plan->start.workspace, plan->why, &plan->turn));
	TRY(progress_recover(plan));
	TRY(steps_of_offers(plan));
	if (plan->patch.count == 0)
		return ERR_NONE;
	paths_sort(&offering->guide);
	TRY(judge_apply(plan));
	strings_fini(&offering->guide);
	offering->guide = plan->survey.notable;
	plan->survey.notable = (struct strings){ 0 };
	offering->has_guide = false;
	for (size_t i = 0; i < plan->patch.count; i++)
		TRY(strings_add(&offering->guide, plan->steps[i].path));
	offering->has_guide = true;
	return ERR_NONE;
}

static err_t write_offers(struct plan *plan, struct record_append *append)
{
	struct why failure;

	if (plan->patch.count == 0)
		return progress_write(plan);
	steps_find_earlier(plan);
	TRY(unheld_find(plan));
	TRY(verdict_record(plan, append));

	const err_t err = progress_write(plan);
	const char *result = !err ? "applied" : err == ERR_REFUSED ? "conflict" : "failed";

	if (verdict_record_result(plan, result, append, &failure) != ERR_NONE && !err)
		return FAIL(plan->why, ERR_CLOSED, "%s", failure.text);
	return err;
}

/* What is left is judged anew each time, since holding one file can change what another does. */
err_t apply_offers(const struct record_place *place, struct offering *offering,
		   const struct apply_request *request, struct why *why)
{
	static const struct snapshot none;

	for (unsigned pass = 0; pass < MAX_OFFER_PASSES; pass++) {
		AUTO_PLAN struct plan plan = plan_of(place, &none, request, why);
		struct record_append append;

		plan.offering = offering;
		TRY(judge_offers(&plan));
		if (steps_hold_offers(&plan))
			continue;
		TRY(apply_open_record(place, request, why, &append));

		const err_t err = write_offers(&plan, &append);

		record_append_close(&append);
		return err;
	}
	for (size_t i = 0; i < offering->count; i++)
		offering->offers[i].held =
			offering->offers[i].held ?: "too many files around it are held";
	return ERR_NONE;
}
