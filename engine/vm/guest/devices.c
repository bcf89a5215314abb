/* From an empty initramfs to a link and three disks. */
#include "base/clock.h"
#include "base/fd.h"
#include "vm/guest/guest.h"

#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <linux/vm_sockets.h>
#include <stdio.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
	DEVICE_WAIT_MS = 20000,
	RETRY_US = 2000,
	MAX_SERIAL_BYTES = 64,
	MAX_MODULE_BYTES = 64 << 20
};

static void mount_kernel_folder(const char *type, const char *target)
{
	(void)mkdir(target, 0755);
	MUST(mount(type, target, type, MS_NOSUID, NULL) == 0, "cannot mount %s", target);
}

/* Without its signature, which proves nothing here and is slow to check. */
static void load_module(const char *path)
{
	static const char mark[] = "~Module signature appended~\n";
	AUTO_BUF struct buf module = { 0 };

	if (fd_read_file(AT_FDCWD, path, MAX_MODULE_BYTES, &module) != ERR_NONE)
		return;
	if (module.len > strlen(mark) &&
	    !strcmp(buf_text(&module) + module.len - strlen(mark), mark))
		buf_truncate(&module, module.len - strlen(mark));
	(void)syscall(SYS_init_module, buf_text(&module), module.len, "");
}

/* One that fails may be built in, or be of another kernel. What is really missing shows later. */
static void load_modules(const char *pattern, bool wanted)
{
	glob_t found;

	if (glob(pattern, 0, NULL, &found) != 0)
		return;
	for (size_t i = 0; i < found.gl_pathc; i++) {
		if (wanted)
			load_module(found.gl_pathv[i]);
		(void)unlink(found.gl_pathv[i]);
	}
	globfree(&found);
}

/* The port appears, and then is connected, a moment after its driver has loaded. */
static int open_port(void)
{
	AUTO_FD int port = -1;
	glob_t found;

	if (glob("/dev/vport*p1", 0, NULL, &found) != 0) {
		errno = ENODEV;
		return -1;
	}
	port = open(found.gl_pathv[0], O_RDWR | O_CLOEXEC | O_NONBLOCK);
	globfree(&found);

	struct pollfd state = { port, POLLOUT, 0 };

	return poll(&state, 1, 0) == 1 && state.revents == POLLOUT ? fd_move(&port) : -1;
}

static int connect_to_host(void)
{
	const struct sockaddr_vm host = { .svm_family = AF_VSOCK,
					  .svm_cid = VMADDR_CID_HOST,
					  .svm_port = VM_VSOCK_PORT };
	AUTO_FD int fd = socket(AF_VSOCK, SOCK_STREAM | SOCK_CLOEXEC, 0);

	if (fd < 0 || connect(fd, (const struct sockaddr *)&host, sizeof host) < 0 ||
	    fcntl(fd, F_SETFL, O_NONBLOCK) < 0)
		return -1;
	return fd_move(&fd);
}

int guest_find_link(const char *kind)
{
	const bool by_vsock = strcmp(kind, VM_LINK_VSOCK) == 0;

	mount_kernel_folder("devtmpfs", "/dev");
	mount_kernel_folder("sysfs", "/sys");
	load_modules("/modules/*.ko", true);
	load_modules("/modules/vsock/*.ko", by_vsock);
	for (const uint64_t deadline_ms = clock_ms() + DEVICE_WAIT_MS; clock_ms() < deadline_ms;) {
		const int fd = by_vsock ? connect_to_host() : open_port();

		if (fd >= 0)
			return fd;
		(void)usleep(RETRY_US);
	}
	guest_die("cannot reach the host; the kernel needs VIRTIO_MMIO and %s",
		  by_vsock ? "VIRTIO_VSOCKETS" : "VIRTIO_CONSOLE");
}

/* QEMU's order differs between machines, so it gives names. Firecracker keeps the order. */
void guest_find_disk(size_t index, char out[16])
{
	static const char *const names[] = VM_DISK_NAMES;

	for (size_t i = 0; i < VM_DISKS; i++) {
		AUTO_BUF struct buf serial = { 0 };
		char path[64];

		(void)snprintf(path, sizeof path, "/sys/block/vd%c/serial", (char)('a' + i));
		if (fd_read_file(AT_FDCWD, path, MAX_SERIAL_BYTES, &serial) == ERR_NONE &&
		    cursor_is(buf_view(&serial), names[index])) {
			index = i;
			break;
		}
	}
	(void)snprintf(out, 16, "/dev/vd%c", (char)('a' + index));
}
