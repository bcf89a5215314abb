/* Merges a box's changes with the checkout, records each decision, and writes them. And back. */
#pragma once

#include "changes/merge.h"
#include "changes/snapshot.h"
#include "record/append.h"

enum sensitive_choice { SENSITIVE_STOP, SENSITIVE_ALLOW, SENSITIVE_SKIP };

enum conflict_choice {
	CONFLICT_STOP,
	CONFLICT_MARK,     /* writes markers; a file that cannot take them stays as it is */
	CONFLICT_NO_MERGE, /* any file that both sides changed is a conflict */
	CONFLICT_SPARE,    /* the same, but such a file just stays as it is */
};

struct apply_request {
	enum sensitive_choice sensitive;
	enum conflict_choice conflicts;
	bool ignored;       /* the named paths may be ignored ones */
	char *const *paths; /* as the user typed them; none for all */
	size_t path_count;
	const char *workspace;          /* where it is now, with no link in it; may be NULL */
	const char *branch, *from;      /* for branch_apply(); `from` may be NULL */
	const char *usual_state_folder; /* may be NULL */
	int supervisor_fd;              /* of a box that is running; otherwise 0 */
};

/* A file of a live box, as the job has it now. */
struct offer {
	const char *path;
	struct version job;
	const char *held; /* set if it was not written: why */
	bool is_sensitive, is_in_conflict;
};

/* What a live box keeps from round to round, so that none has to read the whole checkout. */
struct offering {
	const struct start *start;
	struct strings guide; /* see survey.h */
	bool has_guide;
	struct offer *offers; /* sorted */
	size_t count;
};

/*
 * Brings what `snapshot`, which has been read, holds beyond the run's ledger. The caller holds the
 * run's lock, or that of its attachment to a running box. What was decided is told to the user.
 * ERR_SYNTAX is a wrong request. ERR_REFUSED is "no", with nothing written but for CONFLICT_MARK.
 * After any other failure, a second call finishes the work.
 */
MUST_USE err_t apply_snapshot(const struct record_place *place, const struct snapshot *snapshot,
			      const struct apply_request *request, struct why *why);
/*
 * Writes each offer that apply would write unasked, and holds the others. It says nothing.
 * ERR_REFUSED if the user changed a file at the last moment.
 */
MUST_USE err_t apply_offers(const struct record_place *place, struct offering *offering,
			    const struct apply_request *request, struct why *why);
MUST_USE err_t apply_open_record(const struct record_place *place,
				 const struct apply_request *request, struct why *why,
				 struct record_append *out);
/* Takes back the ledger's last round in the same way, or all rounds of a box that was live. */
MUST_USE err_t apply_undo(const struct record_place *place, const struct snapshot *snapshot,
			  const struct apply_request *request, struct why *why);
