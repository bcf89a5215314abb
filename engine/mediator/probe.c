#include "base/fd.h"
#include "mediator/mediator.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/seccomp.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

/* Each call has arguments that the kernel's own code refuses, or that ask for nothing. */
err_t mediator_probe(struct why *why)
{
	const unsigned flags =
		SECCOMP_FILTER_FLAG_NEW_LISTENER | SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV;
	AUTO_BUF struct buf scope = { 0 };

	if (syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, flags, NULL) >= 0 || errno != EFAULT)
		return FAIL(why, ERR_SYS, "a mediator needs the seccomp of Linux 5.19");
	if (syscall(SYS_pidfd_getfd, -1, 0, 0) >= 0 || errno != EBADF ||
	    process_vm_readv(0, NULL, 0, NULL, 0, 0) < 0)
		return FAIL_SYS(why, "a mediator needs pidfd_getfd and process_vm_readv");
	if (fd_read_file(AT_FDCWD, "/proc/sys/kernel/yama/ptrace_scope", 64, &scope) == ERR_NONE &&
	    cursor_is(cursor_trim(buf_view(&scope)), "3"))
		return FAIL(why, ERR_SYS, "a mediator needs kernel.yama.ptrace_scope below 3");
	return ERR_NONE;
}
