/*
 * A guest sends its changes in rounds. Each is checked and stored as it comes, and is written into
 * the box only once it is whole, so a guest that ends midway leaves the round before.
 */
#pragma once

#include "vm/bridge/changes.h"

#include <time.h>

struct vm_rounds {
	const struct strings *writable; /* borrowed; a change elsewhere is ERR_REFUSED */
	uint64_t max_bytes;             /* of one round, and of what all have left; or ERR_LIMIT */
	uint64_t round_bytes, held_bytes; /* the second may be too high, until it is measured */
	struct timespec began;
	bool in_file;
	int store_fd;
	struct buf unstored;
	struct vm_changes changes;
};

/* Takes `store_fd`, an empty file. */
void vm_rounds_init(struct vm_rounds *rounds, const struct strings *writable, uint64_t max_bytes,
		    int store_fd);
/* A VM_CHANGE, VM_CONTENT, VM_ROUND or VM_DONE. ERR_SYS if the round cannot be stored. */
MUST_USE err_t vm_rounds_take(struct vm_rounds *rounds, const struct vm_frame *frame);
void vm_rounds_fini(struct vm_rounds *rounds);
