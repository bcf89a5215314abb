/* What a refused call is named and told. No such call is made. */
#include "tests/support/trial/machine.h"
#include "wall/filter.h"
#include "wall/filters.h"
#include "wall/privileges.h"
#include "wall/refusals.h"

#include <linux/securebits.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/socket.h>

#define HIGH (1ULL << 32)
#define FOREIGN "foreign_architecture", ENOSYS
#define FAMILY(number)                                                \
	{                                                             \
		SYS_socket, { number }, "socket.family", EAFNOSUPPORT \
	}
#define ALWAYS(name, error)                     \
	{                                       \
		SYS_##name, { 0 }, #name, error \
	}

/* clang-format off */
static const struct {
	int number;
	uint64_t arguments[3];
	const char *name;
	int error;
} calls[] = {
	{ SYS_getpid, { 0 }, FOREIGN }, { -1, { 0 }, FOREIGN }, { SYS_bpf | 0x40000000, { 0 }, FOREIGN },
	{ SYS_socket, { AF_INET, SOCK_STREAM }, FOREIGN },
	{ SYS_socket, { AF_NETLINK, SOCK_DGRAM, 4 }, FOREIGN },
	{ SYS_socketpair, { AF_UNIX, SOCK_STREAM }, FOREIGN },
	{ SYS_socket, { AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC }, "socket.unix_datagram", EACCES },
	{ SYS_socket, { AF_UNIX, SOCK_RAW }, "socket.unix_datagram", EACCES },
	{ SYS_socketpair, { AF_UNIX, SOCK_DGRAM }, "socketpair.datagram", EACCES },
	{ SYS_socket, { AF_UNIX | HIGH, SOCK_STREAM }, "socket.unix", EACCES },
	{ SYS_socket, { AF_PACKET }, "socket.packet", EPERM },
	{ SYS_socket, { AF_INET, SOCK_PACKET }, "socket.packet", EPERM },
	{ SYS_socket, { AF_VSOCK }, "socket.vsock", EAFNOSUPPORT },
	FAMILY(3), FAMILY(4), FAMILY(7), FAMILY(8), FAMILY(9), FAMILY(11), FAMILY(12), FAMILY(15),
	FAMILY(18), FAMILY(AF_INET | HIGH),
	{ SYS_socketpair, { AF_INET, SOCK_STREAM }, "socketpair.family", EAFNOSUPPORT },
	{ SYS_socketpair, { 0, SOCK_STREAM }, "socketpair.family", EAFNOSUPPORT },
	{ SYS_socket, { AF_NETLINK, SOCK_RAW, 2 }, "socket.netlink", EPROTONOSUPPORT },
	{ SYS_socket, { AF_NETLINK, SOCK_RAW, 5 }, "socket.netlink", EPROTONOSUPPORT },
	{ SYS_socket, { AF_INET, SOCK_RAW }, "socket.raw", EPERM },
	{ SYS_socket, { AF_INET6, SOCK_RAW | SOCK_NONBLOCK }, "socket.raw", EPERM },
	{ SYS_ioctl, { 0, TIOCSTI | HIGH }, "terminal_injection", EPERM },
	{ SYS_ioctl, { 0, TIOCLINUX }, "terminal_injection", EPERM },
	{ SYS_ioctl, { 0, TIOCSETD }, "terminal_discipline", EPERM },
	{ SYS_unshare, { CLONE_NEWNS | CLONE_NEWUSER }, "mount_namespace", EPERM },
	{ SYS_unshare, { 0x100000 }, "mount_namespace", EPERM },
	{ SYS_clone, { CLONE_NEWNS }, "mount_namespace", EPERM },
	{ SYS_unshare, { CLONE_NEWUSER }, "user_namespace", EPERM },
	{ SYS_clone, { CLONE_NEWUSER | 0x100000 }, "user_namespace", EPERM },
	ALWAYS(io_uring_setup, ENOSYS), ALWAYS(io_uring_enter, ENOSYS),
	ALWAYS(io_uring_register, ENOSYS), ALWAYS(bpf, EPERM), ALWAYS(perf_event_open, EPERM),
	ALWAYS(userfaultfd, EPERM), ALWAYS(add_key, EPERM), ALWAYS(request_key, EPERM),
	ALWAYS(keyctl, EPERM), ALWAYS(init_module, EPERM), ALWAYS(finit_module, EPERM),
	ALWAYS(delete_module, EPERM), ALWAYS(kexec_load, EPERM), ALWAYS(kexec_file_load, EPERM),
	ALWAYS(reboot, EPERM), ALWAYS(setns, EPERM), ALWAYS(mount, EPERM), ALWAYS(umount2, EPERM),
	ALWAYS(pivot_root, EPERM), ALWAYS(open_tree, EPERM), ALWAYS(move_mount, EPERM),
	ALWAYS(mount_setattr, EPERM), ALWAYS(fsopen, EPERM), ALWAYS(fspick, EPERM),
	ALWAYS(open_by_handle_at, EPERM), ALWAYS(swapon, EPERM), ALWAYS(swapoff, EPERM),
	ALWAYS(acct, EPERM), ALWAYS(quotactl, EPERM), ALWAYS(syslog, EPERM),
	ALWAYS(fanotify_init, EPERM),
#ifdef SYS_iopl
	ALWAYS(iopl, EPERM), ALWAYS(ioperm, EPERM), ALWAYS(modify_ldt, EPERM),
#endif
};
/* clang-format on */

static struct seccomp_notif waiting;
static struct seccomp_notif_resp answered;
static short events;

static bool listener(struct call *call)
{
	if (call_is(call, "poll")) {
		struct pollfd *watched = call_pointer(call, 0);

		CHECK((int)call->arguments[2] == 0);
		watched->revents = events;
	} else if ((unsigned)call->arguments[1] == SECCOMP_IOCTL_NOTIF_RECV) {
		/* The kernel takes only a zeroed one. */
		CHECK(!memcmp(call_pointer(call, 2), (char[sizeof waiting]){ 0 }, sizeof waiting));
		*(struct seccomp_notif *)call_pointer(call, 2) = waiting;
	} else {
		answered = *(struct seccomp_notif_resp *)call_pointer(call, 2);
	}
	return call_gives(call, 0);
}

TRIAL(filter, each_refusal_has_its_name_and_error)
{
	size_t kind;

	trial_stand_in = listener;
	events = POLLIN;
	for (trial_row = 0; trial_row < COUNT_OF(calls); trial_row++) {
		waiting = (struct seccomp_notif){ .id = trial_row + 1,
						  .data = { .nr = calls[trial_row].number,
							    .arch = filter_architecture } };
		memcpy(waiting.data.args, calls[trial_row].arguments, sizeof calls->arguments);
		CHECK(WATCHED(filter_answer(9, &kind)) == ERR_NONE);
		CHECK_TEXT(filter_kind_name(kind), calls[trial_row].name);
		CHECK(answered.id == waiting.id && answered.error == -calls[trial_row].error);
		CHECK(answered.flags == 0 && !filter_is_mediated(&waiting.data));
		waiting.data.arch++;
		CHECK(filter_classify(&waiting.data) == REFUSAL_FOREIGN);
	}
	for (int foreign = 0; foreign < 2; foreign++) {
		waiting.data = (struct seccomp_data){ SYS_connect, .arch = filter_architecture };
		waiting.data.arch += (unsigned)foreign;
		CHECK(filter_is_mediated(&waiting.data) == !foreign);
		waiting.data.nr = SYS_listen;
		CHECK(filter_is_mediated(&waiting.data) == !foreign);
	}
}

TRIAL(filter, a_caller_that_left_is_no_failure_and_a_listener_that_breaks_is)
{
	const struct {
		short events;
		const char *failing;
		int error;
		err_t err;
	} rows[] = {
		{ 0, NULL, 0, ERR_SHORT },
		{ POLLHUP, NULL, 0, ERR_CLOSED },
		{ POLLIN, "poll", EIO, ERR_SYS },
		{ POLLIN, "ioctl", ENOENT, ERR_SHORT },
		{ POLLIN, "ioctl", EINTR, ERR_SHORT },
		{ POLLIN, "ioctl", EIO, ERR_SYS },
		{ POLLIN, "ioctl#2", ENOENT, ERR_NONE },
		{ POLLIN, "ioctl#2", EIO, ERR_SYS },
	};
	size_t kind;

	trial_stand_in = listener;
	for (size_t i = 0; i < COUNT_OF(rows); i++) {
		events = rows[i].events;
		CHECK(FAILING(rows[i].failing, rows[i].error, filter_answer(9, &kind)) ==
		      rows[i].err);
	}
	memset(&waiting, 0xff, sizeof waiting);
	CHECK(!WATCHED(filter_receive(9, &(struct seccomp_notif){ .id = 1 })));
}

static bool note_filter(struct call *call)
{
	if (!call_is(call, "seccomp"))
		return false;

	const struct sock_fprog *whole = call_pointer(call, 2), *own = filters_for_jobs[trial_row];

	CHECK((unsigned)call->arguments[1] ==
	      (SECCOMP_FILTER_FLAG_NEW_LISTENER |
	       (trial_row & FILTER_MEDIATED ? SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV : 0)));
	/* The steps about strangers come first, unless the job can have other ids. */
	CHECK(trial_row >= FILTER_USER_NAMESPACES ? whole->len == own->len : whole->len > own->len);
	CHECK(!memcmp(whole->filter + whole->len - own->len, own->filter,
		      own->len * sizeof *own->filter));
	return call_gives(call, 0);
}

TRIAL(filter, each_set_of_options_installs_its_own, .rows = FILTER_VARIANTS, .sweeps = true)
{
	int fd = -1;

	trial_stand_in = note_filter;
	if (SUCCEEDS(filter_install((unsigned)trial_row, &cause, &fd)))
		CHECK(fd == 0);
}

TRIAL(privileges, none_is_left_but_roots_over_its_files, .rows = 2, .sweeps = true)
{
	const uint64_t kept = trial_row
				      ? 1 << CAP_DAC_OVERRIDE | 1 << CAP_FOWNER | 1 << CAP_FSETID |
						1U << CAP_SETFCAP | 1 << CAP_NET_BIND_SERVICE
				      : 0;

	/* A kernel that knows fewer capabilities than Linux 3.16 is not believed. */
	CHECK(FAILING("prctl#39", EINVAL, privileges_drop(&cause)) == ERR_SYS);
	become_user(0, 0);
	if (!SUCCEEDS((trial_row ? privileges_keep_over_files : privileges_drop)(&cause)))
		return;

	const struct capabilities left = own_capabilities();

	CHECK(left.effective == kept && left.permitted == kept && left.inheritable == 0);
	for (unsigned long each = 0; each < 64; each++)
		CHECK((prctl(PR_CAPBSET_READ, each) == 1) == (kept >> each & 1));
	CHECK(prctl(PR_GET_SECUREBITS) == (SECBIT_NOROOT_LOCKED | (kept ? 0 : SECBIT_NOROOT)));
	CHECK(prctl(PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0) == 1);
}

TRIAL(privileges, a_last_capability_that_stays_stops_the_job)
{
	CHECK(FAILING("prctl#40", EPERM, privileges_drop(&cause)) == ERR_SYS);
}
