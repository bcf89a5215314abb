/*
 * Writes a guest's changes into the box's private workspace and home. From there they are
 * collected and checked like those of any job, and the disk that the guest wrote is never read.
 */
#pragma once

#include "base/strings.h"
#include "vm/frame.h"

struct vm_changes {
	const struct strings *writable; /* borrowed */
	int file_fd;                    /* -1 if that file could not be written */
	int folder_fd; /* where it will take its name; -1 if it is written in place */
	uint64_t file_modified_seconds;
	uint64_t failures;
	struct buf path, first_failure;
};

void vm_changes_init(struct vm_changes *changes, const struct strings *writable);
/*
 * A frame of a round that has been checked. What cannot be written is counted, and the rest goes
 * on, but from then on nothing is removed.
 */
MUST_USE err_t vm_changes_take(struct vm_changes *changes, const struct vm_frame *frame);
void vm_changes_fini(struct vm_changes *changes);
