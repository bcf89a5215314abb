/*
 * What a guest is told once, as VM_BOOT frames whose id is the kind. So an image, and the kernel's
 * command line, hold nothing of a run. A struct crosses as it is: both sides are one build.
 */
#pragma once

#include "policy/policy.h"

/* The disks, in the order given to the guest. */
#define VM_DISK_NAMES                      \
	{                                  \
		"root", "files", "scratch" \
	}
enum { VM_ROOT_DISK, VM_FILES_DISK, VM_SCRATCH_DISK, VM_DISKS };

/* A variable that the kernel hands to its init from the command line; its value is one of these. */
#define VM_LINK_VARIABLE "postern_link"
#define VM_LINK_PORT "port"
#define VM_LINK_VSOCK "vsock"
enum { VM_VSOCK_PORT = 1025 };

enum vm_boot_kind {
	VM_BOOT_SETTINGS, /* struct vm_settings, then the user's name and home as strings */
	VM_BOOT_WRITABLE, /* a string: a path on the disk of files */
	VM_BOOT_READ_ONLY,
	VM_BOOT_LINK,    /* strings: its path and its target */
	VM_BOOT_FILE,    /* a string, its path; then its bytes */
	VM_BOOT_MORE,    /* the same, to add to that file */
	VM_BOOT_NETWORK, /* from network_write_script() */
	VM_BOOT_START,   /* struct vm_start; the last */
};

struct vm_settings {
	uint32_t uid, gid, umask;
	uint64_t processes, process_memory_bytes; /* 0: no limit */
	struct port_map forward;
	char host_name[65];
};

struct vm_start {
	int64_t seconds, nanoseconds;
	uint8_t entropy[64];
};
