/* Firecracker. The link is a vsock connection of the guest's, which arrives as a Unix socket. */
#include "base/child.h"
#include "base/fd.h"
#include "vm/boot.h"
#include "vm/monitor/monitor.h"
#include "vm/tool.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <unistd.h>

#define CONFIGURATION "/postern-vm/own/vm.json"
#define VSOCK "/postern-vm/own/v.sock"

/* With no "network-interfaces" there is no network card. The root comes from the initramfs. */
static err_t write_configuration(const struct vm_machine *machine, struct why *why)
{
	static const char *const names[] = VM_DISK_NAMES, *const images[] = VM_DISK_IMAGES;
	AUTO_FD int fd = open(CONFIGURATION, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0400);
	AUTO_BUF struct buf json = { 0 };

	buf_addf(&json,
		 "{\"boot-source\":{\"kernel_image_path\":\"" VM_KERNEL "\","
		 "\"initrd_path\":\"" VM_INITRAMFS "\","
		 "\"boot_args\":\"" VM_KERNEL_ARGUMENTS " console=ttyS0 reboot=k i8042.noaux "
		 "i8042.nomux i8042.dumbkbd " VM_LINK_VARIABLE "=" VM_LINK_VSOCK "\"},"
		 "\"machine-config\":{\"vcpu_count\":%" PRIu64 ",\"mem_size_mib\":%" PRIu64 "},"
		 "\"vsock\":{\"guest_cid\":3,\"uds_path\":\"" VSOCK "\"},\"drives\":[",
		 machine->cpus, machine->memory_mib);
	for (size_t i = 0; i < VM_DISKS; i++)
		buf_addf(&json,
			 "%s{\"drive_id\":\"%s\",\"path_on_host\":\"%s\","
			 "\"is_root_device\":false,\"is_read_only\":%s}",
			 i > 0 ? "," : "", names[i], images[i],
			 i == VM_SCRATCH_DISK ? "false" : "true");
	buf_add_text(&json, "]}\n");
	if (fd < 0 || json.failed || fd_write_all(fd, buf_view(&json)) != ERR_NONE)
		return FAIL_SYS(why, "cannot write Firecracker's configuration");
	return ERR_NONE;
}

static err_t listen_for_guest(struct why *why, int *out)
{
	AUTO_FD int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
	struct sockaddr_un address = { .sun_family = AF_UNIX };

	(void)snprintf(address.sun_path, sizeof address.sun_path, VSOCK "_%d", VM_VSOCK_PORT);
	if (fd < 0 || bind(fd, &address, sizeof address) < 0 || listen(fd, 1) < 0)
		return FAIL_SYS(why, "cannot listen for the guest");
	*out = fd_move(&fd);
	return ERR_NONE;
}

/* Only the first connection is taken, which is made before any command runs. */
static err_t accept_guest(int listener, pid_t pid, struct channel *bridge, struct why *why)
{
	AUTO_FD int only_once = listener;
	AUTO_FD int process = (int)syscall(SYS_pidfd_open, pid, 0);
	struct pollfd watched[] = { { only_once, POLLIN, 0 }, { process, POLLIN, 0 } };

	if (process < 0 || TEMP_FAILURE_RETRY(poll(watched, COUNT_OF(watched), -1)) < 0)
		return FAIL_SYS(why, "cannot wait for the guest");
	if (!watched[0].revents)
		return ERR_NONE;

	AUTO_FD int link = accept4(only_once, NULL, NULL, SOCK_CLOEXEC);

	return link < 0 ? FAIL_SYS(why, "cannot accept the guest")
			: monitor_hand_over(bridge, link, why);
}

static err_t launch(const struct vm_machine *machine, struct channel *bridge, struct why *why)
{
	AUTO_STRINGS struct strings argv = { 0 };
	AUTO_FD int listener = -1;
	int status;
	pid_t pid;

	if (vm_tool_add(&argv, (const char *[]){ machine->program, "--no-api", "--config-file",
						 CONFIGURATION, NULL }))
		return FAIL_MEMORY(why);
	TRY(write_configuration(machine, why));
	TRY(listen_for_guest(why, &listener));
	TRY(vm_tool_start(argv.items, launcher_firecracker.package, STDOUT_FILENO, why, &pid));
	TRY(accept_guest(fd_move(&listener), pid, bridge, why));
	if (child_wait(pid, CLOCK_NEVER, &status) == ERR_NONE && status == 0)
		return ERR_NONE;
	return FAIL(why, ERR_CLOSED, "Firecracker ended with status %d",
		    WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status));
}

const struct launcher launcher_firecracker = { "firecracker", "firecracker", launch };
