/* The job's commits and other refs, as lines for a person. They hold the job's text. No I/O. */
#pragma once

#include "changes/commits/sources.h"
#include "changes/commits/tips.h"

enum show_length { SHOW_BRIEFLY, SHOW_FULLY };

MUST_USE err_t show_tips(const struct tips *tips, const struct sources *sources,
			 enum show_length length, struct strings *out);
/* The command that brings them back, if there is anything to bring. */
MUST_USE err_t show_next_step(const struct tips *tips, const char *run_name, struct strings *out);
/* The names of those that no branch of the user's has, on one line. */
void show_unbrought(const struct tips *tips, struct buf *out);
