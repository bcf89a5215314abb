/* The parts of one run's record, wherever they lie, and the tar archive that carries them. */
#pragma once

#include "record/files.h"

/* For the confined child that reads one. */
enum { BUNDLE_MAX_MS = 60 * 60 * 1000 };

enum member {
	MEMBER_CHECKPOINTS,
	MEMBER_PROOF,
	MEMBER_POLICY,
	MEMBER_EVENTS,
	MEMBER_PATCH,
	MEMBER_COUNT,
};

/* Borrowed: `bytes` if they are set, and otherwise a stretch of a file. */
struct part {
	bool present;
	const uint8_t *bytes;
	int fd;
	off_t start, size;
};

struct bundle {
	struct part parts[MEMBER_COUNT];
};

const char *member_name(enum member member);
struct part part_of_bytes(struct cursor bytes);
MUST_USE err_t part_stream(const struct part *part, files_piece_fn take, void *context);
/* ERR_LIMIT if it is longer than `max_bytes`. */
MUST_USE err_t part_load(const struct part *part, off_t max_bytes, struct buf *out);

/* Opens a bundle's file, which must be a regular one. */
MUST_USE err_t bundle_open(const char *path, struct why *why, int *out);
/* Finds the members in a hostile archive. ERR_REFUSED, with the first thing wrong. */
MUST_USE err_t bundle_index(int fd, struct why *why, struct bundle *out);
MUST_USE err_t bundle_write(const struct bundle *bundle, int fd, struct why *why);
