/* What the signer does for the control socket, and for the command that a run starts with. */
#pragma once

#include "signer/run.h"

/* The body of a SIGNER_CONTROL. */
MUST_USE err_t controls_take(struct run *run, struct cursor body);
/* If a deny rule covers the job's own command, this records that and stops the run. */
MUST_USE err_t controls_judge_job(struct run *run, const struct checked_event *process_start);
