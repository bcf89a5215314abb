/* Which files are to change, and into what. It writes nothing. */
#include "base/array.h"
#include "base/files.h"
#include "changes/apply/early.h"
#include "changes/apply/plan.h"
#include "changes/markers.h"
#include "changes/saved.h"

#include <stdlib.h>

err_t steps_add(struct plan *plan, struct step step)
{
	struct step *steps =
		array_with_room(plan->steps, plan->step_count, &plan->step_capacity, sizeof *steps);

	if (!steps)
		return FAIL_MEMORY(plan->why);
	plan->steps = steps;
	plan->steps[plan->step_count++] = step;
	return ERR_NONE;
}

static int compare_steps(const void *a, const void *b)
{
	return strcmp(((const struct step *)a)->path, ((const struct step *)b)->path);
}

static void lead(struct plan *plan, struct step *step, struct version from, struct version to)
{
	struct patch_file *file = &plan->patch.files[step - plan->steps];

	file->old_mode = from.mode;
	file->new_mode = to.mode;
	step->old = from.bytes;
	step->new = to.bytes;
}

/* Sorts the steps, and makes the plan's patch of them. */
static err_t put_in_order(struct plan *plan)
{
	struct patch_file *files = calloc(plan->step_count + 1, sizeof *files);

	if (!files)
		return FAIL_MEMORY(plan->why);
	patch_fini(&plan->patch);
	plan->patch = (struct patch){ .files = files, .capacity = plan->step_count };
	if (plan->step_count > 1)
		qsort(plan->steps, plan->step_count, sizeof *plan->steps, compare_steps);
	for (size_t i = 0; i < plan->step_count; i++) {
		struct step *step = &plan->steps[i];

		files[i].path = strdup(step->path);
		if (!files[i].path)
			return FAIL_MEMORY(plan->why);
		plan->patch.count++;
		step->file = &files[i];
		lead(plan, step, step->base, step->job);
	}
	return ERR_NONE;
}

bool steps_are_done_with(const struct ledger *ledger, const struct patch_file *section)
{
	const struct ledger_entry *entry = ledger_latest(ledger, section->path);

	if (!entry)
		return false;

	const struct digest source = digest_of(section->text);

	return digest_equal(&entry->source, &source);
}

static err_t add_section(struct plan *plan, const struct patch_file *section)
{
	const struct ledger_entry *entry = ledger_latest(&plan->ledger, section->path);

	if (steps_are_done_with(&plan->ledger, section))
		return ERR_NONE;
	return steps_add(plan,
			 (struct step){
				 .path = section->path,
				 .base = entry ? ledger_version(&plan->ledger, entry->job)
					       : version_at_start(&plan->start, section->path),
				 .job = { section->new_mode, cursor_of_text("") },
				 .section = section,
				 .source = digest_of(section->text),
			 });
}

/* A file that an earlier snapshot changed, and that the job has since put back as it was. */
static err_t add_reverted(struct plan *plan, const struct standing *standing,
			  struct selection *selection)
{
	for (size_t i = 0; i < plan->ledger.count; i++) {
		const struct ledger_entry *entry = &plan->ledger.entries[i];
		const struct step step = { .path = entry->path,
					   .base = ledger_version(&plan->ledger, entry->job),
					   .job = version_at_start(&plan->start, entry->path) };

		if (entry->in_patch && ledger_latest(&plan->ledger, entry->path) == entry &&
		    !patch_find(&plan->snapshot->patch, entry->path) &&
		    (!standing->is_known || paths_have(&standing->at_start, entry->path)) &&
		    !version_equal(step.base, step.job) && selection_takes(selection, entry->path))
			TRY(steps_add(plan, step));
	}
	return ERR_NONE;
}

/* A section's digest says nothing once the job has written again, or a sync has moved the start. */
static err_t find_done(struct plan *plan, struct standing *standing)
{
	struct ledger *ledger = &plan->ledger;

	if (!tree_has(plan->run_fd, SAVED_EARLY))
		return ERR_NONE;
	TRY(early_compare(plan->run_fd, &plan->start, ledger, plan->why, standing));
	for (size_t i = 0; i < ledger->latest.count; i++) {
		struct ledger_entry *entry = ledger->latest.entries[i].value;
		const struct patch_file *section = patch_find(&plan->snapshot->patch, entry->path);

		entry->source = section && paths_have(&standing->at_base, entry->path)
					? digest_of(section->text)
					: (struct digest){ 0 };
	}
	return ERR_NONE;
}

err_t steps_of_snapshot(struct plan *plan)
{
	const struct apply_request *request = plan->request;
	const struct patch *patch = &plan->snapshot->patch;
	AUTO_SELECTION struct selection selection = { 0 };
	AUTO_STANDING struct standing standing = { 0 };

	TRY(find_done(plan, &standing));
	TRY(selection_read(request->paths, request->path_count, plan->start.workspace, plan->why,
			   &selection));
	for (size_t i = 0; i < patch->count; i++)
		if (selection_takes(&selection, patch->files[i].path))
			TRY(add_section(plan, &patch->files[i]));
	TRY(add_reverted(plan, &standing, &selection));
	if (request->ignored)
		TRY(ignored_add_steps(plan, &selection));
	if (selection_unused(&selection))
		return FAIL(
			plan->why, ERR_SYNTAX,
			"%s has no change at %.300s; `postern diff %s --stat` lists its changes%s",
			plan->run, selection_unused(&selection), plan->run,
			request->ignored ? "" : ", and an ignored path needs --ignored");
	return put_in_order(plan);
}

err_t steps_of_offers(struct plan *plan)
{
	for (size_t i = 0; i < plan->offering->count; i++) {
		const struct offer *offer = &plan->offering->offers[i];
		const struct step step = { .path = offer->path,
					   .base = early_base(&plan->ledger, &plan->start,
							      offer->path),
					   .job = offer->job };

		if (!offer->held && !version_equal(step.base, step.job))
			TRY(steps_add(plan, step));
	}
	return put_in_order(plan);
}

bool steps_hold_offers(struct plan *plan)
{
	bool any = false;

	for (size_t i = 0; i < plan->offering->count; i++) {
		struct offer *offer = &plan->offering->offers[i];
		const struct step *step = plan_step_at(plan, offer->path);

		if (!step || step->finding == FINDING_NONE)
			continue;
		offer->held =
			markers_are_in(offer->job.bytes) ? "it has conflict markers" : step->reason;
		offer->is_sensitive = step->finding == FINDING_SENSITIVE;
		offer->is_in_conflict = step->finding == FINDING_CONFLICT;
		any = true;
	}
	return any;
}

err_t steps_of_round(struct plan *plan, uint32_t round)
{
	for (size_t i = 0; i < plan->ledger.count; i++) {
		const struct ledger_entry *entry = &plan->ledger.entries[i];
		const struct step step = { .path = entry->path,
					   .base = ledger_version(&plan->ledger, entry->after),
					   .job = ledger_version(&plan->ledger, entry->before),
					   .permissions = entry->permissions,
					   .built = true };

		if (round == ROUND_LATEST ? ledger_latest(&plan->ledger, entry->path) == entry
					  : entry->round == round)
			TRY(steps_add(plan, step));
	}
	return put_in_order(plan);
}

/* A step in conflict stays as it came, unless its markers are to be written. */
static void take_result(struct plan *plan, struct step *step, const struct merge_file *file)
{
	const bool marks = plan->conflicts == CONFLICT_MARK;

	step->outcome = file->outcome;
	step->detail = file->detail;
	step->renamed = file->renamed;
	if (file->outcome == MERGE_CLEAN || (file->outcome == MERGE_MARKED && marks)) {
		lead(plan, step, file->ours, file->result);
		step->merged = !version_equal(file->result, file->theirs) &&
			       !version_equal(file->theirs, file->base);
	} else if (marks && !file->ours.mode) {
		/* As git does, it brings back a file that the user deleted and the job changed. */
		step->outcome = MERGE_MARKED;
		lead(plan, step, file->ours, file->theirs);
	}
}

/* Markers that a resumed job has left in are a conflict, even where nothing is merged. */
static err_t find_markers(struct plan *plan)
{
	for (size_t i = 0; !plan->undoes && i < plan->patch.count; i++) {
		struct step *step = &plan->steps[i];

		if (markers_are_in(step->job.bytes) && !markers_are_in(step->base.bytes))
			step->outcome = MERGE_MARKED;
	}
	return ERR_NONE;
}

err_t steps_merge(struct plan *plan)
{
	struct merge *merge = &plan->merge;
	const size_t count = plan->step_count;

	if (plan->conflicts == CONFLICT_NO_MERGE || plan->conflicts == CONFLICT_SPARE)
		return find_markers(plan);
	*merge = (struct merge){ .run_fd = plan->run_fd,
				 .ours_fd = plan->checkout_fd,
				 .why = plan->why };
	for (size_t i = 0; i < count; i++)
		TRY(merge_add(merge, plan->steps[i].path, plan->steps[i].base, plan->steps[i].job));
	/* A live box has had the user's renames already. */
	if (!plan->undoes && !plan->offering)
		TRY(merge_add_our_renames(merge, &plan->start, plan->origin));
	TRY(merge_run(merge));
	for (size_t i = count; i < merge->count; i++) {
		const struct merge_file *file = &merge->files[i];

		if (file->renamed)
			TRY(steps_add(plan, (struct step){ .path = file->path,
							   .base = file->base,
							   .job = file->theirs,
							   .built = true }));
	}
	TRY(put_in_order(plan));
	for (size_t i = 0; i < merge->count; i++) {
		const struct patch_file *file = patch_find(&plan->patch, merge->files[i].path);

		if (file)
			take_result(plan, &plan->steps[file - plan->patch.files], &merge->files[i]);
	}
	return ERR_NONE;
}

/* The two ends of a rename go together, or an edit would be left with no file to be in. */
static bool spare(struct plan *plan)
{
	const bool spares = plan->conflicts == CONFLICT_MARK || plan->conflicts == CONFLICT_SPARE;
	bool more = false, breaks_rename = false;

	for (size_t i = 0; i < plan->patch.count; i++)
		breaks_rename |= plan->steps[i].renamed && plan->steps[i].skipped;
	for (size_t i = 0; i < plan->patch.count; i++) {
		struct step *step = &plan->steps[i];

		if (step->skipped)
			continue;
		if (step->outcome == MERGE_APART ||
		    (step->outcome == MERGE_MARKED && plan->conflicts != CONFLICT_MARK))
			step_find(step, FINDING_CONFLICT, "you have changed it too");
		if (step->renamed && breaks_rename)
			step_find(step, FINDING_CONFLICT, "part of a rename that is left out");
		step->skipped = spares && step->finding == FINDING_CONFLICT;
		more |= step->skipped;
	}
	return more;
}

void steps_find_earlier(struct plan *plan)
{
	for (size_t i = 0; i < plan->patch.count; i++) {
		struct step *step = &plan->steps[i];
		const struct ledger_entry *earlier = ledger_latest(&plan->ledger, step->path);

		step->goes_on = earlier && step_is_due(step) &&
				version_equal(step_old(step),
					      ledger_version(&plan->ledger, earlier->after));
		if (step->goes_on)
			step->earlier_entry = (size_t)(earlier - plan->ledger.entries);
	}
}

/* Leaving one file as it is can put it in the way of others. */
err_t steps_compare(struct plan *plan)
{
	do
		TRY(checkout_compare(plan));
	while (spare(plan));
	return ERR_NONE;
}
