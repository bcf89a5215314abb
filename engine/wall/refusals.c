#include "wall/refusals.h"

#include "wall/filter.h"

#include <errno.h>
#include <linux/netlink.h>
#include <sched.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>

enum { SOCKET_TYPE_BITS = 0xf };
/* Newer kernels' flag for a mount namespace with nothing in it. To clone() it means another thing.
 */
enum { UNSHARE_EMPTY_MOUNTS = 0x100000 };

/* The kernel reads an int from these arguments, so the upper half must not tell two calls apart. */
#define INT_BITS 0xffffffffULL

#define IS(argument, value)                                   \
	{                                                     \
		argument, SCMP_CMP_MASKED_EQ, INT_BITS, value \
	}
#define HAS(argument, mask, bits)                        \
	{                                                \
		argument, SCMP_CMP_MASKED_EQ, mask, bits \
	}
#define OTHER_THAN(argument, value)             \
	{                                       \
		argument, SCMP_CMP_NE, value, 0 \
	}
#define ABOVE(argument, value)                  \
	{                                       \
		argument, SCMP_CMP_GT, value, 0 \
	}
/* SOCK_RAW (3) is another name for one. */
#define DATAGRAM HAS(1, SOCKET_TYPE_BITS & ~1, SOCK_DGRAM)
#define CALL(name, error)                     \
	{                                     \
#name, SCMP_SYS(name), error, \
		{                             \
			{                     \
				0             \
			}                     \
		}                             \
	}

const struct refusal refusals[] = {
	{ "foreign_architecture", -1, ENOSYS, { { 0 } } },
	{ "connect.outside", -1, EACCES, { { 0 } } },
	{ "connect.unreadable_program", -1, EPERM, { { 0 } } },

	/* A datagram can be sent to any path, with no connect(). */
	{ "socket.unix_datagram", SYS_socket, EACCES, { IS(0, AF_UNIX), DATAGRAM } },
	{ "socketpair.datagram", SYS_socketpair, EACCES, { DATAGRAM } },
	{ "socket.unix", SYS_socket, EACCES, { IS(0, AF_UNIX) } },

	/* All families but Unix (1), IPv4 (2), IPv6 (10) and netlink (16). The first match names
	   it. */
	{ "socket.packet", SYS_socket, EPERM, { IS(0, AF_PACKET) } },
	{ "socket.vsock", SYS_socket, EAFNOSUPPORT, { IS(0, AF_VSOCK) } },
	{ "socket.family", SYS_socket, EAFNOSUPPORT, { ABOVE(0, AF_NETLINK) } },
	{ "socket.family", SYS_socket, EAFNOSUPPORT, { IS(0, 3) } },
	{ "socket.family", SYS_socket, EAFNOSUPPORT, { HAS(0, INT_BITS & ~3ULL, 4) } },
	{ "socket.family", SYS_socket, EAFNOSUPPORT, { HAS(0, INT_BITS & ~1ULL, 8) } },
	{ "socket.family", SYS_socket, EAFNOSUPPORT, { IS(0, 11) } },
	{ "socket.family", SYS_socket, EAFNOSUPPORT, { HAS(0, INT_BITS & ~3ULL, 12) } },
	{ "socketpair.family", SYS_socketpair, EAFNOSUPPORT, { OTHER_THAN(0, AF_UNIX) } },
	/* Of netlink, only routes (0) and socket lists (4), which show this namespace alone. */
	{ "socket.netlink",
	  SYS_socket,
	  EPROTONOSUPPORT,
	  { IS(0, AF_NETLINK), ABOVE(2, NETLINK_SOCK_DIAG) } },
	{ "socket.netlink", SYS_socket, EPROTONOSUPPORT, { IS(0, AF_NETLINK), HAS(2, 2, 2) } },
	/* SOCK_RAW, and SOCK_PACKET (10), which turns an IPv4 socket into a packet socket. */
	{ "socket.raw", SYS_socket, EPERM, { IS(0, AF_INET), HAS(1, 2 | 1, SOCK_RAW) } },
	{ "socket.raw", SYS_socket, EPERM, { IS(0, AF_INET6), HAS(1, 2 | 1, SOCK_RAW) } },
	{ "socket.packet",
	  SYS_socket,
	  EPERM,
	  { IS(0, AF_INET), HAS(1, SOCKET_TYPE_BITS, SOCK_PACKET) } },

	{ "terminal_injection", SYS_ioctl, EPERM, { IS(1, TIOCSTI) } },
	{ "terminal_injection", SYS_ioctl, EPERM, { IS(1, TIOCLINUX) } },
	{ "terminal_discipline", SYS_ioctl, EPERM, { IS(1, TIOCSETD) } },
	/* With mounts of its own, a job could shed those that pin Postern's files in place. */
	{ "mount_namespace", SYS_unshare, EPERM, { HAS(0, CLONE_NEWNS, CLONE_NEWNS) } },
	{ "mount_namespace",
	  SYS_unshare,
	  EPERM,
	  { HAS(0, UNSHARE_EMPTY_MOUNTS, UNSHARE_EMPTY_MOUNTS) } },
	{ "mount_namespace", SYS_clone, EPERM, { HAS(0, CLONE_NEWNS, CLONE_NEWNS) } },
	{ "user_namespace", SYS_unshare, EPERM, { HAS(0, CLONE_NEWUSER, CLONE_NEWUSER) } },
	{ "user_namespace", SYS_clone, EPERM, { HAS(0, CLONE_NEWUSER, CLONE_NEWUSER) } },

	/* A ring makes sockets without passing this filter. ENOSYS makes libraries fall back. */
	CALL(io_uring_setup, ENOSYS),
	CALL(io_uring_enter, ENOSYS),
	CALL(io_uring_register, ENOSYS),
	CALL(bpf, EPERM),
	CALL(perf_event_open, EPERM),
	CALL(userfaultfd, EPERM),
	CALL(add_key, EPERM),
	CALL(request_key, EPERM),
	CALL(keyctl, EPERM),
	CALL(init_module, EPERM),
	CALL(finit_module, EPERM),
	CALL(delete_module, EPERM),
	CALL(kexec_load, EPERM),
	CALL(kexec_file_load, EPERM),
	CALL(reboot, EPERM),
	CALL(setns, EPERM),
	CALL(mount, EPERM),
	CALL(umount2, EPERM),
	CALL(pivot_root, EPERM),
	CALL(open_tree, EPERM),
	CALL(move_mount, EPERM),
	CALL(mount_setattr, EPERM),
	CALL(fsopen, EPERM),
	CALL(fspick, EPERM),
	CALL(open_by_handle_at, EPERM),
	CALL(swapon, EPERM),
	CALL(swapoff, EPERM),
	CALL(acct, EPERM),
	CALL(quotactl, EPERM),
	CALL(syslog, EPERM),
	CALL(fanotify_init, EPERM),
	/* Where these do not exist, libseccomp gives them numbers that no call has. */
	CALL(iopl, EPERM),
	CALL(ioperm, EPERM),
	CALL(modify_ldt, EPERM),
};

const size_t refusal_count = COUNT_OF(refusals);

bool refusal_applies(const struct refusal *refusal, unsigned options)
{
	if (!strcmp(refusal->name, "socket.unix"))
		return options & FILTER_NO_UNIX_SOCKETS;
	if (!strcmp(refusal->name, "socket.unix_datagram"))
		return options & FILTER_MEDIATED;
	if (!strcmp(refusal->name, "socketpair.datagram"))
		return options & (FILTER_NO_UNIX_SOCKETS | FILTER_MEDIATED);
	if (!strcmp(refusal->name, "user_namespace"))
		return !(options & FILTER_USER_NAMESPACES);
	return true;
}

_Static_assert(COUNT_OF(refusals) <= FILTER_MAX_KINDS, "raise FILTER_MAX_KINDS");
