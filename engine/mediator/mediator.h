/*
 * The job's own Unix sockets, where neither Landlock nor the mounts can tell them from the host's.
 * The job's filter holds each listen() and connect(), and postern-mediator makes the call itself.
 * It never lets one go on, since the job could change its address or descriptor after a check.
 */
#pragma once

#include "job/part.h"

extern const struct job_part mediator_part;

/* Whether this machine lets a mediator work. If not, `why` says what it lacks. */
MUST_USE err_t mediator_probe(struct why *why);
