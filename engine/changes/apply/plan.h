/* What the stages of an apply or an undo share: a step for each file that is to come or go. */
#pragma once

#include "base/strings.h"
#include "changes/apply/apply.h"
#include "changes/apply/ledger.h"
#include "changes/apply/turn.h"
#include "changes/patch.h"
#include "changes/selection.h"
#include "changes/snapshot.h"
#include "changes/start.h"
#include "changes/survey/survey.h"

/* In rising order: a step keeps the gravest. */
enum finding { FINDING_NONE, FINDING_SENSITIVE, FINDING_CONFLICT, FINDING_REFUSED };

struct step {
	const struct patch_file *file;
	enum finding finding;
	const char *reason;
	bool skipped;
	bool settled; /* an earlier apply finished with it, and the file is the user's again */
	bool built;
	bool in_place; /* the checkout already has the result */
	struct cursor old, new;
	size_t staged_at; /* the length of the part of its path where its temporary file is */

	/*
	 * The change as it came, from `base` to `job`. Once that is merged, `file`, `old` and `new`
	 * lead from the checkout to the result, and they are what is judged, recorded and written.
	 */
	const char *path;
	struct version base, job;
	const struct patch_file *section; /* of the snapshot, or NULL */
	struct digest source;
	struct cursor permissions; /* the widest, as in a ledger's entry; may stop short */
	bool may_be_ignored;
	bool merged, renamed;
	enum merge_outcome outcome;
	const char *detail;   /* of a conflict */
	bool unheld;          /* `old` is going, and git does not have it */
	bool takes_your_work; /* which was not committed */
	bool goes_on;         /* live: `old` is what the round before wrote */
	size_t earlier_entry; /* of that round */
	size_t entry;         /* in the ledger, once the writing has begun */
};

struct plan {
	int run_fd, checkout_fd;
	enum sensitive_choice choice;
	struct why *why;
	const char *state_folder, *usual_state_folder; /* the second may be NULL */
	struct start start;
	struct mapping built;
	struct patch patch;
	struct step *steps;        /* one for each of patch.files */
	struct ignore_rules rules; /* the checkout's, now */
	struct survey survey;
	bool as_commits; /* the files go into commits, where all of them are tracked */
	size_t written, undone;

	const char *run; /* its name */
	const struct snapshot *snapshot;
	const struct apply_request *request;
	enum conflict_choice conflicts;
	bool undoes;
	bool unfinished;               /* the ledger's latest round was, when this one began */
	struct strings marked_earlier; /* conflicts that an interrupted command wrote */
	struct buf marked_notes;
	size_t step_count, step_capacity;
	struct arena arena;
	const char *origin; /* where the workspace was when the box started */
	struct turn turn;
	struct ledger ledger;
	int ledger_fd;
	struct merge merge;
	struct offering *offering; /* in a live round, whose `start` is borrowed from it */
};

void plan_fini(struct plan *plan);
#define AUTO_PLAN __attribute__((cleanup(plan_fini)))

static inline void step_find(struct step *step, enum finding finding, const char *reason)
{
	if (finding > step->finding) {
		step->finding = finding;
		step->reason = reason;
	}
}

static inline bool step_is_left_alone(const struct step *step)
{
	return step->skipped || step->settled;
}

static inline bool step_is_due(const struct step *step)
{
	return !step_is_left_alone(step) && !step->in_place;
}

/* The step that will decide what is at `path`, or NULL. */
static inline const struct step *plan_step_at(const struct plan *plan, const char *path)
{
	const struct patch_file *file = patch_find(&plan->patch, path);
	const struct step *step = file ? &plan->steps[file - plan->patch.files] : NULL;

	return step && !step_is_left_alone(step) ? step : NULL;
}

static inline struct version step_old(const struct step *step)
{
	return (struct version){ step->file->old_mode, step->old };
}

static inline struct version step_new(const struct step *step)
{
	return (struct version){ step->file->new_mode, step->new };
}

/* steps.c. Each of the first three fills an empty plan. */
MUST_USE err_t steps_of_snapshot(struct plan *plan);
MUST_USE err_t steps_of_offers(struct plan *plan);
/* In place of a round: the latest entry of each path. */
#define ROUND_LATEST UINT32_MAX
MUST_USE err_t steps_of_round(struct plan *plan, uint32_t round);
MUST_USE err_t steps_add(struct plan *plan, struct step step);
/* It may add steps, for files that the user has renamed. */
MUST_USE err_t steps_merge(struct plan *plan);
/* Holds the offers whose steps have a finding, and gives whether there are any. */
bool steps_hold_offers(struct plan *plan);
/* Sets `goes_on`. */
void steps_find_earlier(struct plan *plan);
/* Compares them with the checkout, and finds the conflicts. */
MUST_USE err_t steps_compare(struct plan *plan);
/* Whether this section of the patch has come back. */
bool steps_are_done_with(const struct ledger *ledger, const struct patch_file *section);

/* ignored.c: a step for each named file that the job wrote, and that is not in the patch. */
MUST_USE err_t ignored_add_steps(struct plan *plan, struct selection *selection);
/* Before the merge: lets in what --ignored or the job's `git add -f` asks for. */
MUST_USE err_t ignored_admit(struct plan *plan);

/* verdict.c */
size_t verdict_count(const struct plan *plan, enum finding finding);
MUST_USE err_t verdict_record(const struct plan *plan, struct record_append *append);
/* Lists the findings. ERR_REFUSED if they stop it. */
MUST_USE err_t verdict_give(const struct plan *plan);
MUST_USE err_t verdict_record_result(const struct plan *plan, const char *result,
				     struct record_append *append, struct why *why);
/* Tells what was written. ERR_REFUSED if conflicts are left for the user to resolve. */
MUST_USE err_t verdict_say_done(const struct plan *plan);

/* unheld.c: asks the checkout's git which steps are `unheld`, and which take the user's work. */
MUST_USE err_t unheld_find(struct plan *plan);

/* kept.c: a new folder in SAVED_KEPT, for the user to recover from. */
MUST_USE err_t kept_save_unheld(const struct plan *plan);
MUST_USE err_t kept_save_one(const struct plan *plan, const char *path, struct version version);

/* marked.c */
MUST_USE err_t marked_load(struct plan *plan);
MUST_USE err_t marked_save(struct plan *plan);
void marked_forget(const struct plan *plan);

/* permissions.c */
/* Of the folders on the way to `path` and of the file, as far as they are there. */
MUST_USE err_t permissions_read(int root, const char *path, struct arena *arena,
				struct cursor *out);
/* Limits each new file to what it had in the box, or had here under another name. */
MUST_USE err_t permissions_limit(struct plan *plan);
/* Creates the step's temporary file in `dir`. Both give a descriptor, or -1 with errno. */
int permissions_create(const struct plan *plan, const struct step *step, int dir, const char *name);
int permissions_make_folders(const struct plan *plan, const struct step *step);

/* judge.c */
MUST_USE err_t judge_read_checkout(struct plan *plan);
/* Why nothing may be written at `path`, or NULL. */
const char *judge_forbidden(const struct plan *plan, const char *path);
/* Refuses the steps at such paths, and those that would move such a folder. */
void judge_places(struct plan *plan);
void judge_sensitive(struct plan *plan);
MUST_USE err_t judge_ignored(struct plan *plan);

/* links.c */
void links_judge(struct plan *plan);

/* build.c: git applies the patch in a scratch repository, and must agree with our reading of it. */
MUST_USE err_t build_result(struct plan *plan);

/* checkout.c */
MUST_USE err_t checkout_compare(struct plan *plan);
/* Whether `name` in `dir` is a file or link of this git mode, with these contents. */
bool checkout_holds(int dir, const char *name, uint32_t mode, struct cursor contents);

/* write.c. A temporary file's name has a random tag in it, so the job cannot foresee it. */
struct staged {
	char name[64];
};
struct staged write_staged_of(const struct ledger *ledger, size_t number);
bool write_is_staged(const struct plan *plan, const char *name);
/* The folder that the first `len` bytes of `path` name; they are none, or end in a slash. */
int write_open_start_of(const struct plan *plan, const char *path, size_t len);
/* ERR_REFUSED if the user changed a file at the last moment. */
MUST_USE err_t write_all(struct plan *plan);

/* progress.c */
/* An empty ledger if nothing has come back. */
MUST_USE err_t progress_load(const struct plan *plan, struct ledger *out);
/* Clears up after an apply or undo that stopped half way, and loads the plan's ledger. */
MUST_USE err_t progress_recover(struct plan *plan);
MUST_USE err_t progress_mark(struct plan *plan, const struct step *step, enum ledger_mark mark);
MUST_USE err_t progress_write(struct plan *plan);
