/* The verifier. It stops at the first thing wrong, and holds no more than one record in memory. */
#pragma once

#include "record/audit.h"
#include "verify/bundle.h"
#include "verify/trust.h"

enum integrity {
	INTEGRITY_FAILED,
	INTEGRITY_UNSEALED,  /* right as far as it is signed, but more could follow */
	INTEGRITY_CUT_SHORT, /* sealed and unchanged, but not the whole run */
	INTEGRITY_VERIFIED,
};

enum assurance { ASSURANCE_DEV, ASSURANCE_LOCAL, ASSURANCE_WITNESSED };

struct findings {
	enum integrity integrity;
	struct why problem; /* unless it is verified */
	bool falls_short;   /* it failed for what was required of it, and not for its record */

	/* The rest means nothing unless findings_are_sound(). */
	struct run_facts facts;
	struct public_key key;
	bool has_patch; /* and not only its digest */
	enum assurance assurance;
	size_t own_witnesses, outside_witnesses;
	char end; /* NUL, so that no text can run on beyond the findings */
};

static inline bool findings_are_sound(const struct findings *findings)
{
	return findings->integrity != INTEGRITY_FAILED || findings->falls_short;
}

void verify_bundle(const struct bundle *bundle, const struct trust *trust, struct findings *out);
/* The same for an archive. `bundle` gets its parts, or none if they cannot be found. */
void verify_archive(int fd, const struct trust *trust, struct bundle *bundle, struct findings *out);
/* The same in a confined child. It fails only if that child does. */
MUST_USE err_t verify_confined(int fd, const struct trust *trust, struct why *why,
			       struct findings *out);
/* That child's answer. A new flag or enum in the findings needs a check there. */
MUST_USE err_t findings_read(struct cursor bytes, struct findings *out);
