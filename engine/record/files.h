/* The names of a record's files, and the few ways in which they are handled. */
#pragma once

#include "base/fd.h"

#include <sys/types.h>

/* In a run's folder, and in a bundle. */
#define RECORD_EVENTS "events.jsonl"
#define RECORD_CHECKPOINTS "checkpoints"
#define RECORD_POLICY "policy.toml"
#define RECORD_PATCH "changes.patch"
/* Only in a bundle. */
#define RECORD_PROOF "log.tlog-proof"
/* Only in the folder of a run whose record a service keeps: its id and the service's socket. */
#define RECORD_SERVICE "signer"

/* A private file that did not exist, open for appending. -1 with errno on failure. */
int files_create(int folder, const char *name);
/* The same, but it may exist, and it can also be read. */
int files_open_growing(int folder, const char *name);
/* Makes the folder, private, if it is missing. */
int files_open_folder(int parent, const char *name);

/* flock(), waiting ten seconds at most (ERR_LIMIT). */
MUST_USE err_t files_lock(int fd, int operation);
MUST_USE err_t files_lock_within(int fd, int operation, uint64_t max_ms);
/* The length up to and including the last line end. */
MUST_USE err_t files_whole_lines(int fd, off_t *out);
/* Drops the unfinished last line that a crash can leave. */
MUST_USE err_t files_drop_torn_line(int fd);

typedef err_t (*files_piece_fn)(struct cursor piece, void *context);
/* Passes on the bytes from `start` to `end`. A shorter file is ERR_SHORT. */
MUST_USE err_t files_stream(int fd, off_t start, off_t end, files_piece_fn take, void *context);
