/* What approve, reject and approvals share. */
#pragma once

#include "cli/command.h"

extern const struct flag answer_flags[];

/* `verb` is "approve" or "reject". Gives the exit code, having said what went wrong. */
int answer_send(const char *id, const char *verb, bool for_run);
/* The exit code for a failed call of the control API: 1 if the job said no. */
int answer_exit_code(err_t err, unsigned status);
