/*
 * Runs while Postern is built, and prints the definitions for filters.h. At run time libseccomp
 * would slow each start, and it can drop rules and still succeed when an allocation fails.
 */
#include "base/err.h"
#include "wall/refusals.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/syscall.h>

/* The level of libseccomp's interface that has notifications, whatever the building kernel has. */
enum { API_WITH_NOTIFY = 5 };

/* All that the doors may call. None opens a file, starts a program or reaches another process. */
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

static void must(bool succeeded)
{
	if (!succeeded || errno == ENOMEM) {
		(void)fputs("cannot compile the system-call filters\n", stderr);
		exit(EXIT_FAILURE);
	}
}

static void add_refusal(scmp_filter_ctx filter, const struct refusal *refusal)
{
	struct scmp_arg_cmp compares[COUNT_OF(refusal->when)];
	unsigned count = 0;

	for (; count < COUNT_OF(compares) && refusal->when[count].compare; count++) {
		const struct condition *when = &refusal->when[count];

		compares[count] =
			(struct scmp_arg_cmp){ when->argument, when->compare, when->a, when->b };
	}
	must(seccomp_rule_add_array(filter, SCMP_ACT_NOTIFY, refusal->call, count, compares) == 0);
}

static scmp_filter_ctx for_job(size_t first_refusal)
{
	scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ALLOW);

	must(seccomp_attr_set(filter, SCMP_FLTATR_ACT_BADARCH, SCMP_ACT_NOTIFY) == 0);
	/* clone3 keeps its flags in memory, out of a filter's sight. libc then falls back to clone.
	 */
	must(seccomp_rule_add(filter, SCMP_ACT_ERRNO(ENOSYS), SYS_clone3, 0) == 0);
	for (size_t i = first_refusal; i < refusal_count; i++)
		add_refusal(filter, &refusals[i]);
	return filter;
}

static scmp_filter_ctx for_doors(void)
{
	/* An error, not a kill: a newer library that tries one more call must not end the run. */
	scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ERRNO(EPERM));

	for (size_t i = 0; i < COUNT_OF(permitted); i++)
		must(seccomp_rule_add(filter, SCMP_ACT_ALLOW, permitted[i], 0) == 0);
	for (size_t i = 0; i < COUNT_OF(narrowed); i++)
		must(seccomp_rule_add_array(filter, SCMP_ACT_ALLOW, narrowed[i].call, 1,
					    &narrowed[i].only) == 0);
	return filter;
}

static void print(const char *name, scmp_filter_ctx filter)
{
	FILE *program = tmpfile();
	struct sock_filter step;
	unsigned count = 0;

	must(program && seccomp_export_bpf(filter, fileno(program)) == 0 &&
	     fseek(program, 0, SEEK_SET) == 0);
	printf("static struct sock_filter %s_steps[] = {\n", name);
	for (; fread(&step, sizeof step, 1, program) == 1; count++)
		printf("\t{ 0x%02x, %u, %u, 0x%08x },\n", step.code, step.jt, step.jf, step.k);
	printf("};\nconst struct sock_fprog %s = { %u, %s_steps };\n", name, count, name);
	must(count > 0 && !ferror(program) && fclose(program) == 0);
	seccomp_release(filter);
}

int main(void)
{
	must(seccomp_api_set(API_WITH_NOTIFY) == 0);
	printf("#include \"wall/filters.h\"\nconst uint32_t filter_architecture = 0x%x;\n",
	       seccomp_arch_native());
	print("filter_for_job", for_job(REFUSAL_AFTER_UNIX));
	print("filter_for_job_without_unix_sockets", for_job(REFUSAL_FIRST_UNIX));
	print("filter_for_doors", for_doors());
	must(fflush(stdout) == 0);
	return 0;
}
