/* Merges a box's changes with the checkout, records each decision, and writes them. And back. */
#pragma once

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
};

/*
 * Brings what `snapshot`, which has been read, holds beyond the run's ledger. The caller holds the
 * run's lock. What was decided is told to the user. ERR_SYNTAX is a wrong request. ERR_REFUSED is
 * "no", with nothing written but for CONFLICT_MARK. After any other failure, a second call finishes
 * the work.
 */
MUST_USE err_t apply_snapshot(const struct record_place *place, const struct snapshot *snapshot,
			      const struct apply_request *request, struct why *why);
/* Takes back the ledger's last round, in the same way. */
MUST_USE err_t apply_undo(const struct record_place *place, const struct snapshot *snapshot,
			  const struct apply_request *request, struct why *why);
