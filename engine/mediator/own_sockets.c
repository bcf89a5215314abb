#include "mediator/own_sockets.h"

#include "base/fd.h"

#include <errno.h>
#include <linux/capability.h>
#include <linux/sockios.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

/* linux/un.h has it, but cannot be included beside sys/un.h. */
enum { SIOCUNIXFILE = SIOCPROTOPRIVATE };
enum { FIRST_SWEEP_AT = 64 };
enum { READS_CALLERS = 1 << CAP_SYS_PTRACE, OPENS_SOCKET_FILES = 1 << CAP_NET_ADMIN };

err_t own_sockets_init(struct own_sockets *own)
{
	int pair[2];

	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, pair) < 0)
		return ERR_SYS;
	fd_drop(&pair[1]);
	own->knocker = pair[0];
	own->count = 0;
	own->sweep_at = FIRST_SWEEP_AT;
	return ERR_NONE;
}

static bool set_capabilities(uint32_t in_force)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	const struct __user_cap_data_struct kept[_LINUX_CAPABILITY_U32S_3] = {
		{ .effective = in_force, .permitted = READS_CALLERS | OPENS_SOCKET_FILES }
	};

	return syscall(SYS_capset, &header, kept) == 0;
}

/* With the second in force, a netlink socket of the job's could be connected to any group. */
bool own_sockets_lower_capabilities(void)
{
	return set_capabilities(READS_CALLERS);
}

struct sockaddr_un own_sockets_address(int file)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };

	(void)snprintf(address.sun_path, sizeof address.sun_path, "self/fd/%d", file);
	return address;
}

/* The kernel looks for the listener before it finds that the knocker is connected already. */
bool own_sockets_knock(const struct own_sockets *own, int file)
{
	const struct sockaddr_un address = own_sockets_address(file);

	return connect(own->knocker, (const struct sockaddr *)&address, sizeof address) == 0 ||
	       errno != ECONNREFUSED;
}

int own_sockets_find(const struct own_sockets *own, const struct stat *status)
{
	for (size_t i = 0; i < own->count; i++)
		if (own->items[i].inode == status->st_ino && own->items[i].device == status->st_dev)
			return own->items[i].file;
	return -1;
}

/* Nothing tells us of a close(), so the dead are dropped whenever the list has doubled. */
static void sweep(struct own_sockets *own)
{
	for (size_t i = own->count; i-- > 0;) {
		if (own_sockets_knock(own, own->items[i].file))
			continue;
		fd_drop(&own->items[i].file);
		own->items[i] = own->items[--own->count];
	}
	own->sweep_at = FIRST_SWEEP_AT + 2 * own->count;
}

/* -1 and ENOENT unless it is a Unix socket that is bound to a path. */
static int open_file_of(int socket)
{
	int family;

	if (getsockopt(socket, SOL_SOCKET, SO_DOMAIN, &family, &(socklen_t){ sizeof family }) < 0)
		return -1;
	errno = ENOENT;
	if (family != AF_UNIX || !set_capabilities(OPENS_SOCKET_FILES))
		return -1;

	const int file = ioctl(socket, SIOCUNIXFILE);

	REQUIRE(own_sockets_lower_capabilities());
	return file;
}

int own_sockets_listen(struct own_sockets *own, int socket, int backlog)
{
	AUTO_FD int file = open_file_of(socket);
	struct stat status;

	if (file < 0 ? errno != ENOENT : fstat(file, &status) < 0)
		return errno;
	if (own->count >= own->sweep_at || own->count == OWN_SOCKETS_MAX)
		sweep(own);

	const bool is_new = file >= 0 && own_sockets_find(own, &status) < 0;

	if (is_new && own->count == OWN_SOCKETS_MAX)
		return ENOBUFS;
	/* First: an accepted socket has its listener's file too, and cannot listen. */
	if (listen(socket, backlog) < 0)
		return errno;
	if (is_new)
		own->items[own->count++] =
			(struct own_socket){ fd_move(&file), status.st_dev, status.st_ino };
	return 0;
}
