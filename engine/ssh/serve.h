/* The job's connections to its agent, one request at a time. */
#pragma once

#include "base/channel.h"
#include "ssh/judge.h"

/* Takes `listener`. Returns only when the supervisor has gone, or on a failure. */
MUST_USE err_t ssh_serve(const struct known_hosts *hosts, struct channel *supervisor, int listener);
