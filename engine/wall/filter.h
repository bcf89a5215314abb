/* The job's system-call filter, and the answers to what it refuses. */
#pragma once

#include "base/err.h"

#include <linux/seccomp.h>

/* At least as many as there are kinds of refusal. */
enum { FILTER_MAX_KINDS = 96 };

/*
 * Confines the caller for good. `options` are those of refusals.h. The caller owns *notify_fd, on
 * which refused and mediated calls arrive.
 */
MUST_USE err_t filter_install(unsigned options, struct why *why, int *notify_fd);

/*
 * Answers one waiting call with an error; none is ever let through. *kind says which refusal it
 * was. ERR_SHORT if the caller gave up first, ERR_CLOSED once the job has gone.
 */
MUST_USE err_t filter_answer(int notify_fd, size_t *kind);
/* For the record, such as "io_uring_setup" or "socket.vsock". */
const char *filter_kind_name(size_t kind);

/* The steps of filter_answer(), for a mediator. The first waits if there is no call. */
MUST_USE err_t filter_receive(int notify_fd, struct seccomp_notif *out);
bool filter_is_mediated(const struct seccomp_data *call);
size_t filter_classify(const struct seccomp_data *call);
/* The call returns 0 or fails with `error`, and the kernel does not make it. */
MUST_USE err_t filter_reply(int notify_fd, uint64_t id, int error);
