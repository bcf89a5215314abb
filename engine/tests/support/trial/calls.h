/* Stands between a test program and its libraries, for rig.h. */
#pragma once

#include <dlfcn.h>
#include <linux/nsfs.h>
#include <linux/sockios.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>

enum call_kind {
	GIVES_INT,
	GIVES_LONG,
	GIVES_POINTER,
	GIVES_DESCRIPTOR,
	GIVES_PAIR,
	GIVES_MEMORY,
	MOVES_MEMORY,
	NEVER_FAILS,
	CLOSES,
	FREES,
};

struct wrapped {
	const char *symbol, *name;
	enum call_kind kind;
	int path_at; /* which argument, or -1 */
	long (*real)(long, long, long, long, long, long, long);
};

static long intercept(struct wrapped *wrapped, const long arguments[7]);

/* All take their arguments as words. Hidden, so that only this program's own calls come here. */
#define WRAP_AS(symbol, name, kind, path_at)                                              \
	__attribute__((visibility("hidden"))) long wrapped_##symbol(                      \
		long a, long b, long c, long d, long e, long f, long g) __asm__(#symbol); \
	long wrapped_##symbol(long a, long b, long c, long d, long e, long f, long g)     \
	{                                                                                 \
		static struct wrapped wrapped = { #symbol, #name, kind, path_at, NULL };  \
                                                                                          \
		return intercept(&wrapped, (const long[]){ a, b, c, d, e, f, g });        \
	}
#define WRAP(symbol, kind, path_at) WRAP_AS(symbol, symbol, kind, path_at)
#define PLAIN(symbol) WRAP(symbol, GIVES_INT, -1)
#define BY_PATH(symbol, path_at) WRAP(symbol, GIVES_INT, path_at)
/* With _FORTIFY_SOURCE, some calls go to a second symbol. */
#define FORTIFIED(symbol, suffix, kind, path_at) \
	WRAP(symbol, kind, path_at) WRAP_AS(__##symbol##suffix, symbol, kind, path_at)

/* clang-format off */
FORTIFIED(open, _2, GIVES_DESCRIPTOR, 0) FORTIFIED(openat, _2, GIVES_DESCRIPTOR, 1)
FORTIFIED(read, _chk, GIVES_LONG, -1) FORTIFIED(pread, _chk, GIVES_LONG, -1)
FORTIFIED(recv, _chk, GIVES_LONG, -1) FORTIFIED(readlink, _chk, GIVES_LONG, 0)
FORTIFIED(realpath, _chk, GIVES_POINTER, 0) FORTIFIED(getcwd, _chk, GIVES_POINTER, -1)
FORTIFIED(poll, _chk, GIVES_INT, -1)
BY_PATH(access, 0) BY_PATH(faccessat, 1) BY_PATH(stat, 0) BY_PATH(lstat, 0) BY_PATH(fstatat, 1)
BY_PATH(statfs, 0) BY_PATH(mkdir, 0) BY_PATH(mkdirat, 1) BY_PATH(mknod, 0) BY_PATH(mknodat, 1)
BY_PATH(symlink, 1) BY_PATH(symlinkat, 2) BY_PATH(unlinkat, 1) BY_PATH(chmod, 0)
BY_PATH(fchmodat, 1) BY_PATH(chdir, 0) BY_PATH(chroot, 0) BY_PATH(execve, 0) BY_PATH(execvp, 0)
PLAIN(execveat) PLAIN(fchdir) PLAIN(fstat) PLAIN(fcntl) PLAIN(ioctl) PLAIN(dup2) PLAIN(dup3)
PLAIN(close_range) PLAIN(prctl) PLAIN(unshare) PLAIN(setns) PLAIN(setsid) PLAIN(setpgid)
PLAIN(fork) PLAIN(clone) PLAIN(kill) PLAIN(waitpid) PLAIN(sigprocmask) PLAIN(getrlimit)
PLAIN(setrlimit) PLAIN(bind) PLAIN(listen) PLAIN(connect) PLAIN(getsockopt) PLAIN(setsockopt)
PLAIN(getsockname) PLAIN(unlockpt) PLAIN(tcgetattr) PLAIN(tcsetattr) PLAIN(tcsetpgrp)
PLAIN(event_add) PLAIN(nftnl_expr_set_str) PLAIN(nftnl_rule_nlmsg_parse)
PLAIN(nftnl_set_elems_nlmsg_parse)
WRAP(write, GIVES_LONG, -1) WRAP(send, GIVES_LONG, -1) WRAP(sendmsg, GIVES_LONG, -1)
WRAP(recvmsg, GIVES_LONG, -1) WRAP(lseek, GIVES_LONG, -1) WRAP(tee, GIVES_LONG, -1)
WRAP(splice, GIVES_LONG, -1) WRAP(getrandom, GIVES_LONG, -1) WRAP(getdents64, GIVES_LONG, -1)
WRAP(process_vm_readv, GIVES_LONG, -1) WRAP(mmap, GIVES_LONG, -1) WRAP(signal, GIVES_LONG, -1)
WRAP(syscall, GIVES_LONG, -1)
WRAP(socket, GIVES_DESCRIPTOR, -1) WRAP(signalfd, GIVES_DESCRIPTOR, -1)
WRAP(memfd_create, GIVES_DESCRIPTOR, -1) WRAP(pipe2, GIVES_PAIR, -1)
WRAP(socketpair, GIVES_PAIR, -1) WRAP(close, CLOSES, -1)
WRAP(malloc, GIVES_MEMORY, -1) WRAP(calloc, GIVES_MEMORY, -1) WRAP(strdup, GIVES_MEMORY, -1)
WRAP(strndup, GIVES_MEMORY, -1) WRAP(realloc, MOVES_MEMORY, -1)
WRAP(reallocarray, MOVES_MEMORY, -1) WRAP(free, FREES, -1)
WRAP(nftnl_rule_alloc, GIVES_MEMORY, -1) WRAP(nftnl_rule_free, FREES, -1)
WRAP(nftnl_set_alloc, GIVES_MEMORY, -1) WRAP(nftnl_set_free, FREES, -1)
WRAP(event_new, GIVES_MEMORY, -1) WRAP(event_free, FREES, -1)
WRAP(nftnl_expr_alloc, GIVES_POINTER, -1)
WRAP(geteuid, NEVER_FAILS, -1) WRAP(getegid, NEVER_FAILS, -1) WRAP(clock_gettime, NEVER_FAILS, -1)

#define RAW(call, kind, path_at) { SYS_##call, { NULL, #call, kind, path_at, NULL } }
static const struct {
	long number;
	struct wrapped as;
} raw_calls[] = {
	RAW(mount, GIVES_LONG, 1), RAW(umount2, GIVES_LONG, 0), RAW(pivot_root, GIVES_LONG, 0),
	RAW(open_tree, GIVES_DESCRIPTOR, 1), RAW(move_mount, GIVES_LONG, 3),
	RAW(mount_setattr, GIVES_LONG, 1), RAW(clone, GIVES_LONG, -1), RAW(seccomp, GIVES_LONG, -1),
	RAW(capget, GIVES_LONG, -1), RAW(capset, GIVES_LONG, -1),
	RAW(pidfd_open, GIVES_DESCRIPTOR, -1), RAW(pidfd_getfd, GIVES_DESCRIPTOR, -1),
	RAW(landlock_create_ruleset, GIVES_DESCRIPTOR, -1), RAW(landlock_add_rule, GIVES_LONG, -1),
	RAW(landlock_restrict_self, GIVES_LONG, -1),
};
/* clang-format on */

/* Some calls are of one kind or another by their arguments. */
static struct wrapped classify(const struct wrapped *wrapped, const long **arguments)
{
	struct wrapped as = *wrapped;

	if (!strcmp(as.name, "syscall")) {
		as.kind = NEVER_FAILS;
		for (size_t i = 0; i < COUNT_OF(raw_calls); i++)
			if (raw_calls[i].number == **arguments)
				as = raw_calls[i].as;
		++*arguments;
	}

	const unsigned request = (unsigned)(*arguments)[1];

	if (!strcmp(as.name, "landlock_create_ruleset") && !**arguments)
		as.kind = GIVES_LONG;
	if ((!strcmp(as.name, "fcntl") && request == F_DUPFD_CLOEXEC) ||
	    (!strcmp(as.name, "ioctl") &&
	     (request == TIOCGPTPEER || request == NS_GET_PARENT || request == SIOCPROTOPRIVATE)))
		as.kind = GIVES_DESCRIPTOR;
	return as;
}

static long call_real(struct wrapped *wrapped, const long *a)
{
	if (!wrapped->real)
		wrapped->real = dlsym(RTLD_NEXT, wrapped->symbol);

	const long result = wrapped->real(a[0], a[1], a[2], a[3], a[4], a[5], a[6]);
	const enum call_kind kind = wrapped->kind;

	return kind == GIVES_INT || kind == GIVES_DESCRIPTOR || kind == GIVES_PAIR ? (int)result
										   : result;
}
