#include "doors/confine.h"

#include "wall/landlock.h"

#include <errno.h>
#include <fcntl.h>
#include <seccomp.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>

/* No call here opens a file, starts a program or reaches another process. */
static const int permitted[] = {
	SYS_read,         SYS_write,        SYS_readv,          SYS_writev,
	SYS_close,        SYS_splice,       SYS_pipe2,          SYS_sendto,
	SYS_recvfrom,     SYS_sendmsg,      SYS_recvmsg,        SYS_accept4,
	SYS_connect,      SYS_shutdown,     SYS_getsockname,    SYS_getsockopt,
	SYS_setsockopt,   SYS_epoll_ctl,    SYS_epoll_pwait,    SYS_ppoll,
	SYS_brk,          SYS_munmap,       SYS_mremap,         SYS_madvise,
	SYS_futex,        SYS_getrandom,    SYS_getpid,         SYS_clock_gettime,
	SYS_gettimeofday, SYS_rt_sigreturn, SYS_rt_sigprocmask, SYS_restart_syscall,
	SYS_exit,         SYS_exit_group,
#ifdef SYS_epoll_wait
	SYS_epoll_wait,   SYS_poll,         SYS_time,
#endif
#ifdef SYS_epoll_pwait2
	SYS_epoll_pwait2,
#endif
};

static const struct {
	int call;
	struct scmp_arg_cmp only;
} narrowed[] = {
	{ SYS_socket, { 0, SCMP_CMP_EQ, AF_INET, 0 } },
	{ SYS_socket, { 0, SCMP_CMP_EQ, AF_INET6, 0 } },
	{ SYS_mmap, { 2, SCMP_CMP_MASKED_EQ, PROT_EXEC, 0 } },
	{ SYS_mprotect, { 2, SCMP_CMP_MASKED_EQ, PROT_EXEC, 0 } },
	/* F_DUPFD to F_SETFL; the next ones take locks and send signals. */
	{ SYS_fcntl, { 1, SCMP_CMP_LE, F_SETFL, 0 } },
	{ SYS_fcntl, { 1, SCMP_CMP_EQ, F_SETPIPE_SZ, 0 } },
};

static int load_filter(scmp_filter_ctx filter)
{
	int result = seccomp_attr_set(filter, SCMP_FLTATR_API_SYSRAWRC, 1);

	for (size_t i = 0; result == 0 && i < COUNT_OF(permitted); i++)
		result = seccomp_rule_add(filter, SCMP_ACT_ALLOW, permitted[i], 0);
	for (size_t i = 0; result == 0 && i < COUNT_OF(narrowed); i++)
		result = seccomp_rule_add_array(filter, SCMP_ACT_ALLOW, narrowed[i].call, 1,
						&narrowed[i].only);
	return result == 0 ? seccomp_load(filter) : result;
}

err_t confine_doors(struct why *why)
{
	struct landlock_support support;
	struct landlock landlock;

	if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0)
		return FAIL_SYS(why, "cannot confine the doors");
	TRY(landlock_probe(why, &support));
	TRY(landlock_init(&support, support.file_rights, why, &landlock));
	TRY(landlock_enter(&landlock, why));

	/* An error, not a kill: a newer library that tries one more call must not end the run. */
	scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ERRNO(EPERM));

	if (!filter)
		return FAIL_MEMORY(why);
	errno = -load_filter(filter);

	const err_t err = errno ? FAIL_SYS(why, "cannot confine the doors") : ERR_NONE;

	seccomp_release(filter);
	return err;
}
