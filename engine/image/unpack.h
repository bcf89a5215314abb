/* Unpacks a hostile archive, in a process that can reach nothing but the folder that it fills. */
#pragma once

#include "image/reference.h"

/* For all the layers of one image together. */
struct unpack_budget {
	uint64_t max_bytes, max_entries;
	uint64_t bytes, entries; /* used so far */
};

#define UNPACK_DEFAULT_BUDGET \
	((struct unpack_budget){ .max_bytes = 32ULL << 30, .max_entries = 2000000 })

enum unpack_kind {
	UNPACK_TAR,
	UNPACK_LAYER, /* a tar archive with whiteouts */
	UNPACK_DEB,   /* an ar archive */
};

/*
 * Applies the archive to `root` in the folder `jail`, which holds nothing else. `digest` gets that
 * of the uncompressed archive. SIGCHLD must not be ignored.
 */
MUST_USE err_t unpack(int archive, enum unpack_kind kind, int jail, struct unpack_budget *budget,
		      struct why *why, char digest[IMAGE_DIGEST_SIZE]);

/* What the confined process does; layer.c. */
MUST_USE err_t layer_apply(int archive, enum unpack_kind kind, int root,
			   struct unpack_budget *budget, struct why *why,
			   char digest[IMAGE_DIGEST_SIZE]);
