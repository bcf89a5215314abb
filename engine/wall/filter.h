/* The job's system-call filter, and the answers to what it refuses. */
#pragma once

#include "base/err.h"

/* At least as many as there are kinds of refusal. */
enum { FILTER_MAX_KINDS = 96 };

/* Confines the caller for good. The caller owns *notify_fd, on which refusals arrive. */
MUST_USE err_t filter_install(bool refuse_unix_sockets, struct why *why, int *notify_fd);

/*
 * Answers one waiting call with an error; none is ever let through. *kind says which refusal it
 * was. ERR_SHORT if the caller gave up first, ERR_CLOSED once the job has gone.
 */
MUST_USE err_t filter_answer(int notify_fd, size_t *kind);
/* For the record, such as "io_uring_setup" or "socket.vsock". */
const char *filter_kind_name(size_t kind);
