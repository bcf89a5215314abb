/* The guest's boot configuration. */
#include "vm/boot.h"
#include "box/parts.h"
#include "vm/frame.h"
#include "vm/host/vm.h"

#include <pwd.h>
#include <sys/stat.h>
#include <unistd.h>

enum { FILE_PART_BYTES = VM_FRAME_MAX_BYTES / 2 };

/* The second string may be NULL. */
static void put(struct buf *boot, enum vm_boot_kind kind, struct cursor before, const char *first,
		const char *second, struct cursor after)
{
	const size_t begun = vm_frame_begin(boot, VM_BOOT, kind);

	buf_add_cursor(boot, before);
	buf_add_string(boot, first);
	if (second)
		buf_add_string(boot, second);
	buf_add_cursor(boot, after);
	vm_frame_end(boot, begun);
}

static void put_settings(const struct vm *vm, struct buf *boot)
{
	const bool as_root = vm->context->policy->box.root;
	const struct passwd *user = getpwuid(as_root ? 0 : geteuid());
	struct vm_settings settings = {
		.uid = as_root ? 0 : geteuid(),
		.gid = as_root ? 0 : getegid(),
		.umask = umask(0),
		.processes = vm->context->policy->limits.processes,
		.process_memory_bytes = vm->context->policy->limits.process_memory_bytes,
		.forward = vm->context->policy->forward,
	};

	(void)umask(settings.umask);
	(void)gethostname(settings.host_name, sizeof settings.host_name - 1);
	put(boot, VM_BOOT_SETTINGS, cursor_of(&settings, sizeof settings),
	    user ? user->pw_name : "postern", vm->box->home_given, cursor_of("", 0));
}

static err_t add_mount(struct bridge_plan *plan, const struct box_mount *mount)
{
	const bool writable = mount->kind != BOX_SHOWN;
	bool is_packed = false;

	for (size_t i = 0; i < plan->packed.count; i++)
		is_packed |= box_path_is_within(mount->target, plan->packed.items[i]);
	put(&plan->boot, writable ? VM_BOOT_WRITABLE : VM_BOOT_READ_ONLY, cursor_of("", 0),
	    mount->target, NULL, cursor_of("", 0));
	if (writable)
		TRY(strings_add(&plan->writable, mount->target));
	return is_packed ? ERR_NONE : strings_add(&plan->packed, mount->target);
}

/* The image takes the place of the host's system, but for what --read names there. */
static bool is_for_guest(const struct box_mount *mount)
{
	return !mount->of_system && mount->kind != BOX_TEMPORARY;
}

err_t vm_plan_mounts(struct vm *vm)
{
	const struct box_root *root = &vm->box->root;
	struct bridge_plan *plan = &vm->plan;

	put_settings(vm, &plan->boot);
	for (size_t i = 0; i < root->mount_count; i++)
		if (root->mounts[i].kind != BOX_LINK && is_for_guest(&root->mounts[i]))
			TRY(add_mount(plan, &root->mounts[i]));
	for (size_t i = 0; i < root->mount_count; i++)
		if (root->mounts[i].kind == BOX_LINK && is_for_guest(&root->mounts[i]))
			put(&plan->boot, VM_BOOT_LINK, cursor_of("", 0), root->mounts[i].target,
			    root->mounts[i].source, cursor_of("", 0));
	return buf_status(&plan->boot);
}

static err_t put_file(struct buf *boot, const struct shown_file *file)
{
	struct cursor rest = buf_view(&file->content), part;
	enum vm_boot_kind kind = VM_BOOT_FILE;

	do {
		TRY(cursor_take(&rest, rest.left < FILE_PART_BYTES ? rest.left : FILE_PART_BYTES,
				&part));
		put(boot, kind, cursor_of("", 0), file->path, NULL, part);
		kind = VM_BOOT_MORE;
	} while (rest.left > 0);
	return ERR_NONE;
}

err_t vm_plan_surroundings(struct vm *vm)
{
	struct buf *boot = &vm->plan.boot;

	/* The host's ssh settings are no part of an image. */
	for (size_t i = 0; i < vm->context->view->file_count; i++)
		if (!box_path_is_within(vm->context->view->files[i].path, "/etc/ssh"))
			TRY(put_file(boot, &vm->context->view->files[i]));

	const size_t begun = vm_frame_begin(boot, VM_BOOT, VM_BOOT_NETWORK);

	TRY(network_write_script(&vm->context->wall->network, boot));
	vm_frame_end(boot, begun);
	return ERR_NONE;
}
