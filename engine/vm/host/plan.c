/* Which machine a job gets, and what its monitor and its bridge are shown. */
#include "base/fd.h"
#include "base/program.h"
#include "box/parts.h"
#include "image/store.h"
#include "vm/host/vm.h"
#include "vm/monitor/monitor.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#define KVM "/dev/kvm"
#define EMULATE "--accel tcg runs the VM in software, which is slow"

enum { LEAST_MEMORY_MIB = 128, USUAL_MEMORY_MIB = 2048, LEAST_DISK_BYTES = 16 << 20 };
enum { MAX_CPU_LIST_BYTES = 16 << 20 };

#define USUAL_DISK_BYTES (8ULL << 30)
#define MOST_DISK_BYTES (1ULL << 40)

static err_t choose_size(const struct policy *policy, struct vm_machine *machine, struct why *why)
{
	const struct limits *limits = &policy->limits;

	machine->cpus = limits->cpus ? limits->cpus : machine->emulated ? 1 : 2;
	machine->memory_mib = limits->memory_bytes ? limits->memory_bytes >> 20 : USUAL_MEMORY_MIB;
	machine->disk_bytes = limits->disk_bytes ? limits->disk_bytes : USUAL_DISK_BYTES;
	if (machine->memory_mib < LEAST_MEMORY_MIB)
		return FAIL(why, ERR_LIMIT, "a VM needs --memory of at least 128MiB");
	if (machine->disk_bytes < LEAST_DISK_BYTES || machine->disk_bytes > MOST_DISK_BYTES)
		return FAIL(why, ERR_LIMIT, "a VM needs --disk of 16MiB to 1TiB");
	if (limits->processes > 0 && (geteuid() == 0 || policy->box.root))
		return FAIL(why, ERR_LIMIT,
			    "a limit on processes does not bind root in a VM; run Postern as an "
			    "ordinary user with no --root, or rely on --memory and --cpus");
	return ERR_NONE;
}

/* Inside some VMs, /dev/kvm opens although no guest can run. */
static bool processor_has_virtualisation(void)
{
#ifdef __x86_64__
	AUTO_BUF struct buf text = { 0 };

	return fd_read_file(AT_FDCWD, "/proc/cpuinfo", MAX_CPU_LIST_BYTES, &text) == ERR_NONE &&
	       (strstr(buf_text(&text), " vmx ") || strstr(buf_text(&text), " svm "));
#else
	return true;
#endif
}

static err_t check_kvm(enum vm_accel accel, struct why *why)
{
	AUTO_FD int kvm = open(KVM, O_RDWR | O_CLOEXEC);

	if (kvm < 0)
		return FAIL(why, ERR_SYS, "cannot open " KVM ": %s. %s" EMULATE, strerror(errno),
			    errno == EACCES ? "Join the group kvm; or " : "");
	if (accel != ACCEL_KVM && !processor_has_virtualisation())
		return FAIL(why, ERR_REFUSED,
			    KVM " opens, but the processor shows neither vmx nor svm, so a guest "
				"would not run. " EMULATE "; --accel kvm tries all the same");
	return ERR_NONE;
}

static err_t find_launcher(struct vm_machine *machine, struct why *why)
{
	const struct launcher *launcher = launcher_of(machine->launcher);
	struct cursor search_path = cursor_of_text(box_search_path());
	char folder[PATH_MAX], path[2 * PATH_MAX];

	while (box_next_folder(&search_path, folder)) {
		(void)snprintf(path, sizeof path, "%s/%s", folder, launcher->program);
		if (*folder == '/' && access(path, X_OK) == 0 && realpath(path, machine->program))
			return ERR_NONE;
	}
	return FAIL(why, ERR_REFUSED, "a VM needs %s on the PATH; install the package %s",
		    launcher->program, launcher->package);
}

static err_t show_program(struct box_root *root, const char *target, struct why *why)
{
	char path[PATH_MAX];

	TRY(program_path(strrchr(target, '/') + 1, why, path));
	return box_root_place(root, BOX_SHOWN, path, target);
}

/* A kernel of the user's may need no modules, and passes over those that do not fit it. */
static err_t show_kernel(struct vm *vm, struct why *why)
{
	const char *own = vm->context->policy->vm.kernel;
	struct image_kernel prepared;
	struct stat status;
	const err_t err = image_kernel_find(vm->context->state_folder, why, &prepared);

	if (err == ERR_NONE)
		TRY(box_root_place(&vm->monitor_root, BOX_SHOWN, prepared.modules, VM_MODULES));
	if (!*own) {
		TRY(err);
		memcpy(vm->kernel, prepared.version, sizeof prepared.version);
		return box_root_place(&vm->monitor_root, BOX_SHOWN,
				      *prepared.elf ? prepared.elf : prepared.kernel, VM_KERNEL);
	}
	errno = EISDIR;
	if (!realpath(own, vm->kernel) || access(own, R_OK) < 0 || stat(own, &status) < 0 ||
	    !S_ISREG(status.st_mode))
		return FAIL(why, ERR_LIMIT, "--kernel %s is no readable file", own);
	return box_root_place(&vm->monitor_root, BOX_SHOWN, vm->kernel, VM_KERNEL);
}

/* The bridge writes the disk of files, and the monitor can only read it. */
static err_t show_disks(struct vm *vm, struct why *why)
{
	const int run = vm->context->run->fd;
	char root[PATH_MAX], files[2 * PATH_MAX], own[2 * PATH_MAX];

	TRY(image_disk(box_image(vm->box), why, root));
	if (snprintf(vm->stage, sizeof vm->stage, "%s/vm/stage", vm->context->run->path) >=
		    PATH_MAX ||
	    mkdirat(run, "vm", S_IRWXU) < 0 || mkdirat(run, "vm/stage", S_IRWXU) < 0 ||
	    mkdirat(run, "vm/own", S_IRWXU) < 0 || mknodat(run, "vm/files", S_IFREG | 0600, 0) < 0)
		return FAIL_SYS(why, "cannot make the VM's files in %s", vm->context->run->path);
	(void)snprintf(files, sizeof files, "%s/vm/files", vm->context->run->path);
	(void)snprintf(own, sizeof own, "%s/vm/own", vm->context->run->path);
	vm->monitor_root.stage = vm->stage;
	TRY(box_root_place(&vm->box->root, BOX_PRIVATE, files, VM_FILES_IMAGE));
	TRY(box_root_place(&vm->monitor_root, BOX_SHOWN, files, VM_FILES_IMAGE));
	TRY(box_root_place(&vm->monitor_root, BOX_SHOWN, root, VM_ROOT_IMAGE));
	return box_root_place(&vm->monitor_root, BOX_PRIVATE, own, VM_OWN_FOLDER);
}

static err_t show_round_store(struct vm *vm, struct why *why)
{
	char path[2 * PATH_MAX];

	if (mknodat(vm->context->run->fd, "vm/round", S_IFREG | 0600, 0) < 0)
		return FAIL_SYS(why, "cannot make the VM's files in %s", vm->context->run->path);
	(void)snprintf(path, sizeof path, "%s/vm/round", vm->context->run->path);
	return box_root_place(&vm->box->root, BOX_PRIVATE, path, VM_ROUND_STORE);
}

/* No workspace, home or secret: only the system and what the guest is made of. */
static err_t furnish_monitor(struct vm *vm, struct why *why)
{
	const struct vm_machine *machine = &vm->plan.machine;
	struct box_root *root = &vm->monitor_root;
	struct landlock_support landlock;

	TRY(landlock_probe(why, &landlock));
	root->view.hides_outside_sockets = !landlock.own_unix_sockets;
	root->trust_folder = BOX_TRUST_FOLDER;
	TRY(box_root_add_system(root));
	TRY(box_root_place(root, BOX_SHOWN, machine->program, machine->program));
	if (!machine->emulated)
		TRY(box_root_place(root, BOX_DEVICE, KVM, KVM));
	TRY(show_program(root, VM_PROGRAM, why));
	TRY(show_program(root, VM_GUEST_PROGRAM, why));
	TRY(show_kernel(vm, why));
	TRY(show_disks(vm, why));
	return box_root_hide_closed(root, why);
}

err_t vm_plan(struct vm *vm, struct why *why)
{
	const struct policy *policy = vm->context->policy;
	struct bridge_plan *bridge = &vm->plan;

	bridge->machine.launcher = policy->vm.launcher;
	bridge->machine.emulated = policy->vm.accel == ACCEL_TCG;
	bridge->silence_seconds = policy->limits.handshake_seconds;
	TRY(choose_size(policy, &bridge->machine, why));
	if (!bridge->machine.emulated)
		TRY(check_kvm(policy->vm.accel, why));
	TRY(find_launcher(&bridge->machine, why));
	TRY(vm_plan_mounts(vm));
	TRY(show_program(&vm->box->root, VM_PROGRAM, why));
	TRY(furnish_monitor(vm, why));
	return show_round_store(vm, why);
}
