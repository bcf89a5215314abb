/*
 * without FEATURE -- COMMAND...
 *
 * Runs COMMAND as if the kernel lacked FEATURE: a seccomp filter gives the errors of such a kernel.
 * It is a prop for tests and confines nothing. "mediator" takes Landlock too, or none is needed.
 */
#include <err.h>
#include <errno.h>
#include <linux/filter.h>
#include <linux/netlink.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { EXIT_USAGE = 2, EXIT_NOT_FOUND = 127 };

/* The call fails if the low words of its first and third arguments, masked, have these values. */
struct refusal {
	const char *feature;
	uint32_t call, error;
	struct {
		uint32_t mask, value;
	} first, third;
};

static const struct refusal refusals[] = {
	{ "landlock", SYS_landlock_create_ruleset, ENOSYS, { 0 }, { 0 } },
	{ "mediator", SYS_landlock_create_ruleset, ENOSYS, { 0 }, { 0 } },
	{ "mediator", SYS_pidfd_getfd, EPERM, { 0 }, { 0 } },
	{ "capture", SYS_socket, EPROTONOSUPPORT, { ~0u, AF_NETLINK }, { ~0u, NETLINK_NETFILTER } },
	{ "userns", SYS_unshare, EPERM, { CLONE_NEWUSER, CLONE_NEWUSER }, { 0 } },
	{ "userns", SYS_clone, EPERM, { CLONE_NEWUSER, CLONE_NEWUSER }, { 0 } },
	{ "userns", SYS_clone3, ENOSYS, { 0 }, { 0 } },
	{ "chroot", SYS_chroot, EPERM, { 0 }, { 0 } },
	{ "signals", SYS_kill, EACCES, { 0 }, { 0 } },
	{ "seccomp", SYS_seccomp, ENOSYS, { 0 }, { 0 } },
	{ "seccomp", SYS_prctl, EINVAL, { ~0u, PR_SET_SECCOMP }, { 0 } },
};

/* In one filter, since it may take away the means of adding another. */
struct program {
	struct sock_filter code[128];
	unsigned short length;
};

static void add_refusal(struct program *program, const struct refusal *refusal)
{
	const struct sock_filter code[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, refusal->call, 0, 7),
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args[0])),
		BPF_STMT(BPF_ALU | BPF_AND | BPF_K, refusal->first.mask),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, refusal->first.value, 0, 4),
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args[2])),
		BPF_STMT(BPF_ALU | BPF_AND | BPF_K, refusal->third.mask),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, refusal->third.value, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | refusal->error),
	};

	for (size_t i = 0; i < sizeof code / sizeof *code; i++)
		program->code[program->length++] = code[i];
}

int main(int argc, char **argv)
{
	struct program program = { 0 };

	for (size_t i = 0; argc > 3 && i < sizeof refusals / sizeof *refusals; i++)
		if (strcmp(argv[1], refusals[i].feature) == 0)
			add_refusal(&program, &refusals[i]);
	if (program.length == 0 || strcmp(argv[2], "--") != 0)
		errx(EXIT_USAGE,
		     "usage: without landlock|mediator|capture|userns|seccomp|signals|chroot "
		     "-- COMMAND...");
	program.code[program.length++] =
		(struct sock_filter)BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW);
	const struct sock_fprog filter = { .len = program.length, .filter = program.code };

	if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0 ||
	    prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) < 0)
		err(EXIT_USAGE, "cannot install the filter");
	execvp(argv[3], argv + 3);
	err(EXIT_NOT_FOUND, "%s", argv[3]);
}
