/* What the stages of apply_changes() share: a step for each file of the patch. */
#pragma once

#include "base/strings.h"
#include "changes/apply/apply.h"
#include "changes/changes.h"
#include "changes/patch.h"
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
};

struct plan {
	int run_fd, checkout_fd;
	enum sensitive_choice choice;
	struct why *why;
	const char *state_folder, *usual_state_folder; /* the second may be NULL */
	struct changes changes;
	struct start start;
	struct mapping text, built;
	struct patch patch;
	struct step *steps;        /* one for each of patch.files */
	struct ignore_rules rules; /* the checkout's, now */
	struct survey survey;
	bool as_commits; /* the files go into commits, where all of them are tracked */
	size_t written, undone;
};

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

/* write.c. A temporary file's name has the patch's digest in it, so the job cannot foresee it. */
struct staged {
	char name[64];
};
struct staged write_staged_of(const struct plan *plan, const struct step *step);
bool write_is_staged(const struct plan *plan, const char *name);
/* The folder that the first `len` bytes of `path` name; they are none, or end in a slash. */
int write_open_start_of(const struct plan *plan, const char *path, size_t len);
/* ERR_REFUSED if the user changed a file at the last moment. */
MUST_USE err_t write_all(struct plan *plan);

/* progress.c */
MUST_USE err_t progress_find_settled(struct plan *plan);
MUST_USE err_t progress_clear_leftovers(struct plan *plan);
MUST_USE err_t progress_write(struct plan *plan);
/* Takes back what an unfinished apply wrote, but for files that the user has changed since. */
MUST_USE err_t progress_undo(struct plan *plan, struct why *why);
