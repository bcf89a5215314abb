/*
 * Writes a guest's changes into the box's private workspace and home. From there they are
 * collected and checked like those of any job, and the disk that the guest wrote is never read.
 */
#pragma once

#include "base/strings.h"
#include "vm/frame.h"

struct vm_changes {
	const struct strings *writable; /* borrowed; a change elsewhere is ERR_REFUSED */
	uint64_t bytes_left;            /* after which it is ERR_LIMIT */
	bool in_file;
	int file_fd;   /* -1 if that file could not be written */
	int folder_fd; /* where it will take its name; -1 if it is written in place */
	uint64_t file_modified_seconds;
	uint64_t failures;
	struct buf path, first_failure;
};

void vm_changes_init(struct vm_changes *changes, const struct strings *writable,
		     uint64_t max_bytes);
/* A VM_CHANGE, VM_CONTENT or VM_DONE. What cannot be written is counted, and the rest goes on. */
MUST_USE err_t vm_changes_take(struct vm_changes *changes, const struct vm_frame *frame);
void vm_changes_fini(struct vm_changes *changes);
