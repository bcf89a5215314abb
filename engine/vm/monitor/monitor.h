/* Starts the program that runs a guest. See protocol.h for its place. */
#pragma once

#include "base/channel.h"
#include "vm/protocol.h"

#define VM_INITRAMFS "/postern-vm/own/initramfs"
#define VM_SCRATCH_IMAGE "/postern-vm/own/scratch"
/* In the order of VM_DISK_NAMES. The guest may write only the last. */
#define VM_DISK_IMAGES                                          \
	{                                                       \
		VM_ROOT_IMAGE, VM_FILES_IMAGE, VM_SCRATCH_IMAGE \
	}
/*
 * A panic reboots, and a reboot ends the VM. The job is taken to own the guest's kernel, so what
 * would defend that kernel from it only costs time.
 */
#define VM_KERNEL_ARGUMENTS                                                                    \
	"quiet panic=-1 oops=panic cryptomgr.notests mitigations=off init_on_alloc=0 audit=0 " \
	"lsm=landlock rcupdate.rcu_expedited=1"

struct launcher {
	const char *program, *package;
	/*
	 * Runs a guest with the kernel, initramfs and disks above, its console on standard output,
	 * and no network card. It calls monitor_hand_over(), and need not return.
	 */
	err_t (*launch)(const struct vm_machine *machine, struct channel *bridge, struct why *why);
};

extern const struct launcher launcher_qemu, launcher_firecracker;

const struct launcher *launcher_of(enum vm_launcher kind);
/* Gives the bridge its end of the link, and closes the channel to it. */
MUST_USE err_t monitor_hand_over(struct channel *bridge, int link_fd, struct why *why);
/* Gives the exit status. */
int monitor_main(void);
