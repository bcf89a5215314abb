/* System calls with harmless arguments. Only the error number matters. */
#include "probe.h"

#include <errno.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Each of these does nothing, or fails in the kernel's own first check. */
static const struct {
	const char *name;
	long call, arguments[3];
} calls[] = {
	{ "io_uring_setup", SYS_io_uring_setup, { 1 } },
	{ "bpf", SYS_bpf, { -1 } },
	{ "keyctl", SYS_keyctl, { 0, -1 } },
	{ "add_key", SYS_add_key, { 0 } },
	{ "perf_event_open", SYS_perf_event_open, { 0 } },
	{ "userfaultfd", SYS_userfaultfd, { -1 } },
	{ "setns", SYS_setns, { -1 } },
	{ "mount", SYS_mount, { 0 } },
	{ "umount2", SYS_umount2, { 0, -1 } },
	{ "unshare", SYS_unshare, { CLONE_NEWUSER } },
	{ "clone", SYS_clone, { CLONE_NEWUSER | CLONE_FS } },
	{ "unshare-mounts", SYS_unshare, { CLONE_NEWUSER | CLONE_NEWNS } },
	{ "unshare-empty-mounts", SYS_unshare, { CLONE_NEWUSER | 0x100000 } },
	{ "clone-mounts", SYS_clone, { CLONE_NEWUSER | CLONE_NEWNS | CLONE_FS } },
	{ "clone3", SYS_clone3, { 0 } },
};

static const char *call(char **a)
{
	for (size_t i = 0; i < sizeof calls / sizeof *calls; i++)
		if (!strcmp(a[0], calls[i].name))
			return outcome(syscall(calls[i].call, calls[i].arguments[0],
					       calls[i].arguments[1], calls[i].arguments[2], 0, 0));
	return "no such call";
}

/* The socket is made and never used. */
static const char *make_socket(char **a)
{
	return outcome(syscall(SYS_socket, strtol(a[0], NULL, 0), strtol(a[1], NULL, 0),
			       strtol(a[2], NULL, 0)));
}

static const char *socket_in_32_bits(char **a)
{
	int result = -ENOSYS;

	(void)a;
#ifdef __x86_64__
	enum { I386_SOCKET = 359 };

	__asm__ volatile("int $0x80"
			 : "=a"(result)
			 : "a"(I386_SOCKET), "b"(AF_UNIX), "c"(SOCK_DGRAM), "d"(0)
			 : "memory", "r8", "r9", "r10", "r11");
#endif
	errno = -result;
	return outcome(result);
}

static const char *may_gain_privileges(char **a)
{
	(void)a;
	return prctl(PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0) == 0 ? "ok" : "no_new_privs";
}

const struct verb call_verbs[] = {
	{ "call", 1, call },
	{ "socket", 3, make_socket },
	{ "socket-32", 0, socket_in_32_bits },
	{ "may-gain-privileges", 0, may_gain_privileges },
	{ 0 },
};
