/*
 * A VM has two walls, both of them files walls. Behind the box's own, which has the doors, the
 * bridge stands in for init: it is to the supervisor what init is, and to the doors a job like any
 * other. Behind the second, which has no doors, the monitor runs the guest.
 */
#pragma once

#include "base/buf.h"
#include "base/strings.h"
#include "policy/policy.h"

/* What those two find in their roots. */
#define VM_PROGRAM "/postern-vm/postern-vm"
#define VM_GUEST_PROGRAM "/postern-vm/postern-guest"
#define VM_KERNEL "/postern-vm/kernel"
#define VM_MODULES "/postern-vm/modules"
#define VM_ROOT_IMAGE "/postern-vm/root"
#define VM_FILES_IMAGE "/postern-vm/files"
#define VM_OWN_FOLDER "/postern-vm/own"    /* the monitor's */
#define VM_ROUND_STORE "/postern-vm/round" /* the bridge's */

/* The standard streams of `postern-vm bridge`, and of `postern-vm monitor`. */
enum { BRIDGE_SUPERVISOR_FD, BRIDGE_MONITOR_FD, BRIDGE_CONSOLE_FD };
enum { MONITOR_BRIDGE_FD };

enum { VM_MAX_MESSAGE_BYTES = 16 << 10 };

/* Beside those of enum init_message. */
enum vm_message {
	/* From the supervisor to the bridge. */
	VM_MESSAGE_PLAN = 64, /* struct bridge_plan */
	VM_MESSAGE_FINISH,
	/* And back. */
	VM_MESSAGE_READY, /* a byte: 1 if the guest captures */
	VM_MESSAGE_UDP,   /* 64 bits: the datagrams that the guest says it has refused */
	VM_MESSAGE_FINISHED,
	/* The exit code as a byte; the reason, with no text of the guest's; then lines that may
	   have. */
	VM_MESSAGE_FAILED,
	/* From the supervisor to the monitor, by way of the bridge, once the files are packed. */
	VM_MESSAGE_MACHINE, /* struct vm_machine */
	/* And back, beside the link's descriptor. */
	VM_MESSAGE_LINK,
};

struct vm_machine {
	enum vm_launcher launcher;
	bool emulated;
	uint64_t cpus, memory_mib, disk_bytes;
	char program[4096];
};

struct bridge_plan {
	struct vm_machine machine;
	uint64_t silence_seconds; /* after which a guest counts as hung */
	struct strings packed; /* the paths that make up the disk of files; none lies in another */
	struct strings writable; /* where changes come back */
	struct buf boot;         /* frames for the guest, all but the last */
};

void bridge_plan_put(const struct bridge_plan *plan, struct buf *out);
MUST_USE err_t bridge_plan_get(struct cursor body, struct bridge_plan *out);
void bridge_plan_fini(struct bridge_plan *plan);
