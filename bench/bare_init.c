/*
 * The least that a guest's init can do, as the reference for the VM wall. It says that it runs, and
 * then reads the serial port until a byte that is not zero comes.
 */
#include <fcntl.h>
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mount.h>
#include <sys/reboot.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { TRIES = 10000, RETRY_US = 2000 };

static int open_port(void)
{
	glob_t found;
	int port = -1;

	if (mount("devtmpfs", "/dev", "devtmpfs", 0, NULL) < 0 ||
	    glob("/modules/*virtio*.ko", 0, NULL, &found) != 0)
		return -1;
	for (size_t i = 0; i < found.gl_pathc; i++)
		(void)syscall(SYS_finit_module, open(found.gl_pathv[i], O_RDONLY), "", 0);
	for (unsigned i = 0; port < 0 && i < TRIES && usleep(RETRY_US) == 0; i++)
		if (glob("/dev/vport*p1", 0, NULL, &found) == 0)
			port = open(found.gl_pathv[0], O_RDWR);
	return port;
}

int main(void)
{
	static char bytes[1 << 18];
	ssize_t n;

	if (getpid() != 1 || !getenv("postern_bare"))
		return 2;
	(void)dprintf(STDOUT_FILENO, "up\n");

	const int port = open_port();

	if (write(port, "?", 1) == 1) {
		while ((n = read(port, bytes, sizeof bytes)) > 0 && bytes[n - 1] == 0)
			;
		if (write(port, "!", 1) == 1)
			(void)pause();
	}
	return reboot(RB_AUTOBOOT);
}
