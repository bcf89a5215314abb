#include "wall/filter.h"

#include <errno.h>
#include <linux/netlink.h>
#include <linux/seccomp.h>
#include <poll.h>
#include <sched.h>
#include <seccomp.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>

enum { SOCKET_TYPE_BITS = 0xf, X32_BIT = 0x40000000 };

/* The kernel reads an int from these arguments, so the upper half must not tell two calls apart. */
#define INT_BITS 0xffffffffULL

struct condition {
	unsigned argument;
	enum scmp_compare compare; /* 0: no condition */
	uint64_t a, b;
};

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
#define CALL(name, error)                 \
	{                                 \
#name, SYS_##name, error, \
		{                         \
			{                 \
				0         \
			}                 \
		}                         \
	}

static const struct refusal {
	const char *name;
	int call, error;
	struct condition when[2];
} refusals[] = {
	{ "foreign_architecture", -1, ENOSYS, { { 0 } } },
	/* Only where Landlock cannot tell the job's own Unix sockets from those outside. */
	{ "socket.unix", SYS_socket, EACCES, { IS(0, AF_UNIX) } },
	/* A datagram pair can send to any path, and SOCK_RAW (3) is another name for one. */
	{ "socketpair.datagram",
	  SYS_socketpair,
	  EACCES,
	  { HAS(1, SOCKET_TYPE_BITS & ~1, SOCK_DGRAM) } },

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
#ifdef __x86_64__
	CALL(iopl, EPERM),
	CALL(ioperm, EPERM),
	CALL(modify_ldt, EPERM),
#endif
};

enum { FOREIGN = 0, FIRST_UNIX = 1, AFTER_UNIX = 3 };

_Static_assert(COUNT_OF(refusals) <= FILTER_MAX_KINDS, "raise FILTER_MAX_KINDS");

static int add_refusal(scmp_filter_ctx filter, const struct refusal *refusal)
{
	struct scmp_arg_cmp compares[COUNT_OF(refusal->when)];
	unsigned count = 0;

	for (; count < COUNT_OF(compares) && refusal->when[count].compare; count++) {
		const struct condition *when = &refusal->when[count];

		compares[count] =
			(struct scmp_arg_cmp){ when->argument, when->compare, when->a, when->b };
	}
	return seccomp_rule_add_array(filter, SCMP_ACT_NOTIFY, refusal->call, count, compares);
}

static int build_and_load(scmp_filter_ctx filter, bool refuse_unix_sockets)
{
	int result = seccomp_attr_set(filter, SCMP_FLTATR_ACT_BADARCH, SCMP_ACT_NOTIFY);

	if (result == 0)
		result = seccomp_attr_set(filter, SCMP_FLTATR_API_SYSRAWRC, 1);
	/* clone3 keeps its flags in memory, out of a filter's sight. libc then falls back to clone.
	 */
	if (result == 0)
		result = seccomp_rule_add(filter, SCMP_ACT_ERRNO(ENOSYS), SYS_clone3, 0);
	for (size_t i = refuse_unix_sockets ? FIRST_UNIX : AFTER_UNIX;
	     result == 0 && i < COUNT_OF(refusals); i++)
		result = add_refusal(filter, &refusals[i]);
	if (result == 0)
		result = seccomp_load(filter);
	return result == 0 ? seccomp_notify_fd(filter) : result;
}

err_t filter_install(bool refuse_unix_sockets, struct why *why, int *notify_fd)
{
	scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ALLOW);

	if (!filter)
		return FAIL_MEMORY(why);

	const int result = build_and_load(filter, refuse_unix_sockets);

	seccomp_release(filter);
	if (result < 0) {
		errno = -result;
		return FAIL(why, ERR_SYS, "cannot install the system-call filter: %s. %s",
			    strerror(errno),
			    errno == EBUSY ? "An outer sandbox already listens for calls; run "
					     "Postern outside it"
					   : "This kernel or container refuses seccomp filters; "
					     "see `postern doctor`");
	}
	*notify_fd = result;
	return ERR_NONE;
}

static bool holds(const struct condition *when, const struct seccomp_data *call)
{
	const uint64_t value = call->args[when->argument];

	if (when->compare == SCMP_CMP_MASKED_EQ)
		return (value & when->a) == when->b;
	if (when->compare == SCMP_CMP_NE)
		return value != when->a;
	return when->compare != SCMP_CMP_GT || value > when->a;
}

static size_t classify(const struct seccomp_data *call)
{
	if (call->arch != seccomp_arch_native() || call->nr & X32_BIT)
		return FOREIGN;
	for (size_t i = FIRST_UNIX; i < COUNT_OF(refusals); i++)
		if (refusals[i].call == call->nr && holds(&refusals[i].when[0], call) &&
		    holds(&refusals[i].when[1], call))
			return i;
	return FOREIGN;
}

err_t filter_answer(int notify_fd, size_t *kind)
{
	struct pollfd watched = { .fd = notify_fd, .events = POLLIN };
	struct seccomp_notif waiting = { 0 };

	/* The ioctl would block if no call were waiting. */
	if (poll(&watched, 1, 0) < 0)
		return ERR_SYS;
	if (!(watched.revents & POLLIN))
		return watched.revents & POLLHUP ? ERR_CLOSED : ERR_SHORT;
	if (ioctl(notify_fd, SECCOMP_IOCTL_NOTIF_RECV, &waiting) < 0)
		return errno == ENOENT || errno == EINTR ? ERR_SHORT : ERR_SYS;
	*kind = classify(&waiting.data);

	struct seccomp_notif_resp answer = { .id = waiting.id, .error = -refusals[*kind].error };

	if (ioctl(notify_fd, SECCOMP_IOCTL_NOTIF_SEND, &answer) < 0 && errno != ENOENT)
		return ERR_SYS;
	return ERR_NONE;
}

const char *filter_kind_name(size_t kind)
{
	REQUIRE(kind < COUNT_OF(refusals));
	return refusals[kind].name;
}
