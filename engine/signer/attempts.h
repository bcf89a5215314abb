/*
 * The life of a connection attempt. The doors and the path parse hostile bytes, so each step that
 * they report is checked against the last. The path alone ends the two steps that it takes.
 *
 *     asked -> [waiting ->] [resolving ->] dialling -> connected -> open -> closed
 *        |         |             |            |            |
 *        +---------+-------------+------------+------------+-> denied or failed
 */
#pragma once

#include "signer/run.h"

/* The most that one attempt can still add to the record. */
enum { ATTEMPT_RESERVED_BYTES = 5120 };

/* Each takes the message of that name. */
MUST_USE err_t attempts_take_ask(struct run *run, struct cursor body);
MUST_USE err_t attempts_take_resolved(struct run *run, const struct order_resolved *resolved);
MUST_USE err_t attempts_take_dialled(struct run *run, struct cursor body);
MUST_USE err_t attempts_take_outcome(struct run *run, struct cursor body);
MUST_USE err_t attempts_take_refusal(struct run *run, struct cursor body);

uint64_t attempts_count_waiting(const struct run *run, const struct destination *destination);
/* Denies those that wait for this destination or, with no `refusal`, judges them as approved. */
void attempts_release(struct run *run, const struct destination *destination, const char *refusal);

/* Frees those that are unfinished, and records nothing. */
void attempts_fini(struct run *run);
