#include "vm/monitor/monitor.h"

#include "base/clock.h"
#include "base/fd.h"
#include "base/say.h"
#include "vm/tool.h"
#include "wire/cpio.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MAX_PART_BYTES = 256 << 20 };

const struct launcher *launcher_of(enum vm_launcher kind)
{
	return kind == LAUNCHER_FIRECRACKER ? &launcher_firecracker : &launcher_qemu;
}

/* At each boot, so that the guest's init is always of this build. */
static err_t make_initramfs(struct why *why)
{
	AUTO_BUF struct buf archive = { 0 };
	AUTO_BUF struct buf init = { 0 };

	if ((fd_read_file(AT_FDCWD, VM_MODULES, MAX_PART_BYTES, &archive) && errno != ENOENT) ||
	    fd_read_file(AT_FDCWD, VM_GUEST_PROGRAM, MAX_PART_BYTES, &init))
		return FAIL_SYS(why, "cannot read the guest's modules or its init");
	cpio_add(&archive, "init", S_IFREG | S_IRWXU, buf_view(&init));
	cpio_end(&archive);

	AUTO_FD int fd = open(VM_INITRAMFS, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR);

	if (fd < 0 || archive.failed || fd_write_all(fd, buf_view(&archive)) != ERR_NONE)
		return FAIL_SYS(why, "cannot write the guest's initramfs");
	return ERR_NONE;
}

/* Sparse, and with no journal, since it lasts for one boot. */
static err_t make_scratch_disk(uint64_t bytes, struct why *why)
{
	static const char features[] =
		"none,sparse_super2,filetype,extent,flex_bg,uninit_bg,dir_index,"
		"dir_nlink,ext_attr,large_file,huge_file,64bit";
	AUTO_FD int fd = open(VM_SCRATCH_IMAGE, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	AUTO_STRINGS struct strings argv = { 0 };

	if (fd < 0 || ftruncate(fd, (off_t)bytes) < 0)
		return FAIL_SYS(why, "cannot make the guest's disk");
	/* With no file of settings, so that the features are these whatever the distribution. */
	if (setenv("MKE2FS_CONFIG", "/dev/null", 1) < 0 ||
	    vm_tool_add(&argv, (const char *[]){ "mke2fs", "-q", "-F", "-b4096", "-I256", "-i8192",
						 "-m0", "-O", features, "-E",
						 "lazy_itable_init=1,nodiscard,num_backup_sb=0",
						 VM_SCRATCH_IMAGE, NULL }))
		return FAIL_MEMORY(why);
	return vm_tool_run(argv.items, "e2fsprogs", why);
}

err_t monitor_hand_over(struct channel *bridge, int link_fd, struct why *why)
{
	channel_put(bridge, VM_MESSAGE_LINK, cursor_of("", 0));
	if (channel_drain(bridge, &link_fd, 1, CLOCK_NEVER) != ERR_NONE)
		return FAIL(why, ERR_CLOSED, "the bridge has gone");
	channel_fini(bridge);
	return open("/dev/null", O_RDONLY) == STDIN_FILENO ? ERR_NONE
							   : FAIL_SYS(why, "cannot open /dev/null");
}

static err_t launch(struct channel *bridge, struct why *why)
{
	struct vm_machine machine;
	struct message message;

	TRY(make_initramfs(why));
	if (channel_await(bridge, CLOCK_NEVER, &message) || message.type != VM_MESSAGE_MACHINE ||
	    cursor_copy(&message.body, sizeof machine, &machine))
		return FAIL(why, ERR_CLOSED, "the bridge has gone");
	TRY(make_scratch_disk(machine.disk_bytes, why));
	return launcher_of(machine.launcher)->launch(&machine, bridge, why);
}

int monitor_main(void)
{
	struct channel bridge;
	struct why why;

	channel_init(&bridge, MONITOR_BRIDGE_FD, sizeof(struct vm_machine));

	const err_t err = launch(&bridge, &why);

	if (err != ERR_NONE)
		(void)dprintf(STDERR_FILENO, "%s\n", why.text);
	channel_fini(&bridge);
	return err == ERR_NONE ? 0 : EXIT_NO_WALL;
}
