/*
 * All that each helper may call; any other call fails with EPERM. No helper can signal or trace a
 * process, leave its process group, or use ioctl() on a terminal that it was left.
 */
#include "confine/permitted.h"

#include "base/err.h"

#include <fcntl.h>
#include <limits.h>
#include <linux/if_tun.h>
#include <linux/netlink.h>
#include <linux/seccomp.h>
#include <linux/sockios.h>
#include <sched.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>

/* ABI 1 cannot grant a rename. Modes and times are beyond every ABI, so only mounts confine them.
 */
enum { ABI_FILES = 2, ABI_TRUNCATE = 3, ABI_NONE = INT_MAX };

/* clang-format off */
#define ANY(name) { .call = SCMP_SYS(name) }
#define ONLY(name, ...) { .call = SCMP_SYS(name), .when = { __VA_ARGS__ } }
#define PATH(name, abi, ...) { .call = SCMP_SYS(name), .when = { __VA_ARGS__ }, .landlock_abi = abi }
#define IS(argument, value) { argument, SCMP_CMP_EQ, value, 0 }
#define AT_MOST(argument, value) { argument, SCMP_CMP_LE, value, 0 }
#define HAS(argument, mask, bits) { argument, SCMP_CMP_MASKED_EQ, mask, bits }
#define GROUP(items) { items, COUNT_OF(items) }

/* Its own memory, the time, and the descriptors that it holds. */
static const struct permit computing[] = {
	ANY(read), ANY(write), ANY(readv), ANY(writev), ANY(close), ANY(poll), ANY(ppoll),
	ANY(brk), ANY(munmap), ANY(mremap), ANY(madvise), ANY(futex),
	ONLY(mmap, HAS(2, PROT_EXEC, 0)), ONLY(mprotect, HAS(2, PROT_EXEC, 0)),
	ANY(getrandom), ANY(getpid), ANY(clock_gettime), ANY(gettimeofday), ANY(time),
	ANY(rt_sigreturn), ANY(rt_sigprocmask), ANY(restart_syscall), ANY(exit), ANY(exit_group),
	/* ASan needs this in each thread, and before any call that does not return. */
	ANY(sigaltstack),
	/* F_DUPFD to F_SETFL; the next ones take locks and send signals. */
	ONLY(fcntl, AT_MOST(1, F_SETFL)),
};

static const struct permit messages[] = {
	ANY(sendto), ANY(recvfrom), ANY(sendmsg), ANY(recvmsg), ANY(shutdown),
};

static const struct permit event_loop[] = {
	ANY(epoll_ctl), ANY(epoll_wait), ANY(epoll_pwait), ANY(epoll_pwait2),
};

/*
 * On sockets that others made and connected. MSG_FASTOPEN would connect one anew, and an option
 * could reroute it. A filter cannot see sendmsg()'s address, but TCP ignores that, and the doors'
 * only datagram sockets are the DNS stub's, within the job's own network.
 */
#define PLAIN_SEND(argument) HAS(argument, ~(uint64_t)(MSG_DONTWAIT | MSG_NOSIGNAL), 0)

static const struct permit answering[] = {
	ONLY(sendto, PLAIN_SEND(3), IS(4, 0)), ONLY(sendmsg, PLAIN_SEND(2)),
	ANY(recvmsg), ANY(accept4),
};

static const struct permit relaying[] = {
	ANY(recvfrom), ANY(shutdown), ANY(getsockname),
	ONLY(setsockopt, IS(1, SOL_SOCKET), IS(2, SO_LINGER)),
	ANY(splice), ANY(pipe2), ONLY(fcntl, IS(1, F_SETPIPE_SZ)),
};

static const struct permit dialling[] = {
	ONLY(socket, IS(0, AF_INET)), ONLY(socket, IS(0, AF_INET6)), ANY(connect),
	ANY(getsockname), ANY(getsockopt), ANY(setsockopt), ANY(recvmmsg), ANY(sendmmsg),
	ANY(pread64),
};

/* getifaddrs(). A change to the network would need a capability, and helpers keep none for it. */
static const struct permit own_addresses[] = {
	ONLY(socket, IS(0, AF_NETLINK), IS(2, NETLINK_ROUTE)), ANY(bind), ANY(getsockname),
};

#define NEW_NAMESPACES (CLONE_NEWUSER | CLONE_NEWNS | CLONE_NEWNET | CLONE_NEWPID | CLONE_NEWIPC | \
			CLONE_NEWUTS | CLONE_NEWCGROUP)

static const struct permit threads[] = {
	ONLY(clone, HAS(0, CLONE_THREAD | NEW_NAMESPACES, CLONE_THREAD)),
	ANY(set_robust_list), ANY(rseq), ANY(rt_sigaction), ANY(sched_getaffinity), ANY(gettid),
	ANY(sched_yield), ANY(nanosleep), ANY(clock_nanosleep),
};

/* libc's fstat() is newfstatat(), which also tells the size and times of any path. */
static const struct permit open_files[] = {
	ANY(lseek), ANY(pread64), ANY(fstat), ANY(newfstatat), ANY(geteuid),
};

static const struct permit lasting_files[] = {
	ANY(pwrite64), ANY(ftruncate), ANY(fsync), ANY(fdatasync), ANY(flock), ANY(dup2), ANY(dup3),
};

/* Before ABI 3, Landlock lets O_TRUNC through unless the file is also opened for writing. */
static const struct permit reading[] = {
	PATH(openat, ABI_FILES, HAS(2, O_ACCMODE | O_TRUNC, O_RDONLY)),
	ANY(getdents64), ANY(readlink), ANY(readlinkat), ONLY(fcntl, IS(1, F_DUPFD_CLOEXEC)),
	ANY(fstatfs),
};

static const struct permit writing[] = {
	PATH(openat, ABI_FILES, HAS(2, O_ACCMODE, O_WRONLY)),
	PATH(openat, ABI_FILES, HAS(2, O_ACCMODE, O_RDWR)),
	PATH(mkdir, ABI_FILES), PATH(mkdirat, ABI_FILES), PATH(rmdir, ABI_FILES),
	PATH(unlink, ABI_FILES), PATH(unlinkat, ABI_FILES),
	PATH(rename, ABI_FILES), PATH(renameat, ABI_FILES), PATH(renameat2, ABI_FILES),
};

/* To enter a narrower confinement. */
static const struct permit narrowing[] = {
	ANY(seccomp), ANY(capget), ANY(capset), ONLY(prctl, IS(0, PR_SET_NO_NEW_PRIVS)),
	ANY(landlock_create_ruleset), ANY(landlock_add_rule), ANY(landlock_restrict_self),
};

/* To start a program that a grant names, and to be one. */
static const struct permit programs[] = {
	PATH(execve, ABI_FILES), ONLY(clone, HAS(0, CLONE_PARENT | NEW_NAMESPACES, 0)), ANY(vfork),
	ANY(wait4), ANY(mmap), ANY(mprotect), ANY(arch_prctl), ANY(set_tid_address),
	ANY(pipe), ANY(pipe2), ANY(dup), ANY(close_range),
	ANY(chdir), ANY(fchdir), ANY(getcwd), ANY(umask), ANY(access), ANY(faccessat),
	ANY(faccessat2), ANY(stat), ANY(lstat), ANY(statx), PATH(link, ABI_FILES),
	PATH(linkat, ABI_FILES), ANY(getuid), ANY(getgid), ANY(getegid), ANY(getppid),
	ANY(uname), ANY(sysinfo), ANY(getrlimit), ONLY(prlimit64, IS(0, 0)), ANY(alarm),
	ANY(setitimer),
};

static const struct permit copying[] = {
	PATH(chmod, ABI_NONE), PATH(fchmodat, ABI_NONE), PATH(fchmod, ABI_NONE),
	PATH(utimensat, ABI_NONE),
	PATH(openat2, ABI_TRUNCATE), PATH(symlinkat, ABI_FILES), ANY(copy_file_range), ANY(sendfile),
	/* With no owner, which only marks the file as changed. */
	PATH(fchownat, ABI_NONE, HAS(2, UINT_MAX, UINT_MAX), HAS(3, UINT_MAX, UINT_MAX)),
};

static const struct permit attributes[] = { ANY(fgetxattr) };

static const struct permit running_git[] = {
	ANY(memfd_create), ANY(pidfd_open), ONLY(prctl, IS(0, PR_SET_PDEATHSIG), IS(1, SIGKILL)),
};

/*
 * The job's sockets, memory and paths. Its user namespace keeps all other processes from it, and
 * its mounts are the job's. It can make no socket, and change no file.
 */
static const struct permit mediating[] = {
	ANY(pidfd_open), ANY(pidfd_getfd), ANY(process_vm_readv), ANY(listen), ANY(connect),
	ANY(getsockopt), ANY(capset), ANY(sendmsg), ONLY(sendto, IS(4, 0)),
	ONLY(openat, HAS(2, O_ACCMODE | O_TRUNC | O_CREAT, O_RDONLY)),
	ONLY(ioctl, IS(1, SECCOMP_IOCTL_NOTIF_RECV)), ONLY(ioctl, IS(1, SECCOMP_IOCTL_NOTIF_SEND)),
	ONLY(ioctl, IS(1, SECCOMP_IOCTL_NOTIF_ID_VALID)), ONLY(ioctl, IS(1, FIONBIO)),
	ONLY(ioctl, IS(1, SIOCPROTOPRIVATE)),
};

/* Go's runtime, one tun device, and the sockets of a network with no other link. */
static const struct permit tunnelling[] = {
	PATH(execve, ABI_FILES), PATH(openat, ABI_FILES, HAS(2, O_ACCMODE | O_TRUNC | O_CREAT, O_RDWR)),
	ANY(mmap), ANY(mprotect), ANY(arch_prctl), ANY(set_tid_address), ANY(getrlimit),
	ONLY(prlimit64, IS(0, 0)), ANY(uname), ANY(epoll_create1), ANY(eventfd2), ANY(pipe2),
	ANY(inotify_init1), ANY(inotify_add_watch), ANY(accept4), ANY(getpeername),
	ONLY(ioctl, IS(1, TUNSETIFF)), ONLY(ioctl, IS(1, TUNGETIFF)), ONLY(ioctl, IS(1, TUNSETOFFLOAD)),
	ONLY(ioctl, IS(1, SIOCGIFINDEX)), ONLY(ioctl, IS(1, SIOCGIFMTU)), ONLY(ioctl, IS(1, SIOCSIFMTU)),
};

const struct permitted permitted[HELPER_COUNT] = {
	[HELPER_DOORS] = { "doors", {
		GROUP(computing), GROUP(event_loop), GROUP(answering), GROUP(relaying) } },
	[HELPER_PATH] = { "path", {
		GROUP(computing), GROUP(messages), GROUP(event_loop), GROUP(dialling) } },
	[HELPER_SIGNER] = { "signer", {
		GROUP(computing), GROUP(messages), GROUP(own_addresses), GROUP(threads),
		GROUP(open_files), GROUP(lasting_files) } },
	[HELPER_SIGNER_FILES] = { "signer_files", {
		GROUP(computing), GROUP(messages), GROUP(own_addresses), GROUP(threads),
		GROUP(open_files), GROUP(lasting_files), GROUP(reading), GROUP(writing),
		GROUP(narrowing) } },
	[HELPER_COLLECTOR] = { "collector", {
		GROUP(computing), GROUP(messages), GROUP(threads), GROUP(open_files),
		GROUP(lasting_files), GROUP(reading), GROUP(writing), GROUP(programs),
		GROUP(copying), GROUP(running_git), GROUP(narrowing) } },
	[HELPER_GIT] = { "git", {
		GROUP(computing), GROUP(threads), GROUP(open_files), GROUP(lasting_files),
		GROUP(reading), GROUP(writing), GROUP(programs) } },
	[HELPER_MEDIATOR] = { "mediator", {
		GROUP(computing), GROUP(open_files), GROUP(mediating) } },
	[HELPER_TUNNEL] = { "tunnel", {
		GROUP(computing), GROUP(messages), GROUP(event_loop), GROUP(dialling),
		GROUP(own_addresses), GROUP(threads), GROUP(open_files), GROUP(reading),
		GROUP(tunnelling) } },
	[HELPER_WALKER] = { "walker", {
		GROUP(computing), GROUP(open_files), GROUP(reading), GROUP(attributes) } },
	[HELPER_COPIER] = { "copier", {
		GROUP(computing), GROUP(open_files), GROUP(lasting_files), GROUP(reading),
		GROUP(writing), GROUP(copying) } },
	[HELPER_SSH] = { "ssh", { GROUP(computing), GROUP(answering) } },
	[HELPER_PARSER] = { "parser", { GROUP(computing), GROUP(open_files) } },
};
/* clang-format on */
