/*
 * Runs while Postern is built, and prints the definitions for filters.h. At run time libseccomp
 * would slow each start, and it can drop rules and still succeed when an allocation fails.
 *
 * usage: compile-filters [ARCHITECTURE]
 *
 * Calls are numbered as on the building machine. libseccomp translates them for the target, and
 * leaves out those that it lacks.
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
	SCMP_SYS(read),           SCMP_SYS(write),           SCMP_SYS(readv),
	SCMP_SYS(writev),         SCMP_SYS(close),           SCMP_SYS(splice),
	SCMP_SYS(pipe2),          SCMP_SYS(sendto),          SCMP_SYS(recvfrom),
	SCMP_SYS(sendmsg),        SCMP_SYS(recvmsg),         SCMP_SYS(accept4),
	SCMP_SYS(connect),        SCMP_SYS(shutdown),        SCMP_SYS(getsockname),
	SCMP_SYS(getsockopt),     SCMP_SYS(setsockopt),      SCMP_SYS(epoll_ctl),
	SCMP_SYS(epoll_pwait),    SCMP_SYS(ppoll),           SCMP_SYS(brk),
	SCMP_SYS(munmap),         SCMP_SYS(mremap),          SCMP_SYS(madvise),
	SCMP_SYS(futex),          SCMP_SYS(getrandom),       SCMP_SYS(getpid),
	SCMP_SYS(clock_gettime),  SCMP_SYS(gettimeofday),    SCMP_SYS(rt_sigreturn),
	SCMP_SYS(rt_sigprocmask), SCMP_SYS(restart_syscall), SCMP_SYS(exit),
	SCMP_SYS(exit_group),     SCMP_SYS(epoll_wait),      SCMP_SYS(poll),
	SCMP_SYS(time),
#ifdef SYS_epoll_pwait2
	SCMP_SYS(epoll_pwait2),
#endif
};

static const struct {
	int call;
	struct scmp_arg_cmp only;
} narrowed[] = {
	{ SCMP_SYS(socket), { 0, SCMP_CMP_EQ, AF_INET, 0 } },
	{ SCMP_SYS(socket), { 0, SCMP_CMP_EQ, AF_INET6, 0 } },
	{ SCMP_SYS(mmap), { 2, SCMP_CMP_MASKED_EQ, PROT_EXEC, 0 } },
	{ SCMP_SYS(mprotect), { 2, SCMP_CMP_MASKED_EQ, PROT_EXEC, 0 } },
	/* F_DUPFD to F_SETFL; the next ones take locks and send signals. */
	{ SCMP_SYS(fcntl), { 1, SCMP_CMP_LE, F_SETFL, 0 } },
	{ SCMP_SYS(fcntl), { 1, SCMP_CMP_EQ, F_SETPIPE_SZ, 0 } },
};

static void must(bool succeeded)
{
	if (!succeeded || errno == ENOMEM) {
		(void)fputs("cannot compile the system-call filters\n", stderr);
		exit(EXIT_FAILURE);
	}
}

/* Constants such as TIOCSTI come from the building machine's headers. These two agree on them. */
static bool shares_constants(uint32_t architecture)
{
	return architecture == SCMP_ARCH_X86_64 || architecture == SCMP_ARCH_AARCH64;
}

static uint32_t target_named(const char *name)
{
	const uint32_t native = seccomp_arch_native();
	const uint32_t target = name ? seccomp_arch_resolve_name(name) : native;

	if (target != native && !(shares_constants(native) && shares_constants(target))) {
		(void)fprintf(stderr,
			      "cannot cross-compile the system-call filters for %s, only between "
			      "x86_64 and aarch64; build on that architecture\n",
			      name);
		exit(EXIT_FAILURE);
	}
	return target;
}

static scmp_filter_ctx new_filter(uint32_t target, uint32_t otherwise)
{
	scmp_filter_ctx filter = seccomp_init(otherwise);

	if (target != seccomp_arch_native())
		must(seccomp_arch_add(filter, target) == 0 &&
		     seccomp_arch_remove(filter, SCMP_ARCH_NATIVE) == 0);
	return filter;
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

static scmp_filter_ctx for_job(uint32_t target, size_t first_refusal)
{
	scmp_filter_ctx filter = new_filter(target, SCMP_ACT_ALLOW);

	must(seccomp_attr_set(filter, SCMP_FLTATR_ACT_BADARCH, SCMP_ACT_NOTIFY) == 0);
	/* clone3 keeps its flags in memory, out of a filter's sight. libc then falls back to clone.
	 */
	must(seccomp_rule_add(filter, SCMP_ACT_ERRNO(ENOSYS), SCMP_SYS(clone3), 0) == 0);
	for (size_t i = first_refusal; i < refusal_count; i++)
		add_refusal(filter, &refusals[i]);
	return filter;
}

static scmp_filter_ctx for_doors(uint32_t target)
{
	/* An error, not a kill: a newer library that tries one more call must not end the run. */
	scmp_filter_ctx filter = new_filter(target, SCMP_ACT_ERRNO(EPERM));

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

int main(int argc, char **argv)
{
	const uint32_t target = target_named(argc > 1 ? argv[1] : NULL);

	must(seccomp_api_set(API_WITH_NOTIFY) == 0);
	printf("#include \"wall/filters.h\"\nconst uint32_t filter_architecture = 0x%x;\n", target);
	print("filter_for_job", for_job(target, REFUSAL_AFTER_UNIX));
	print("filter_for_job_without_unix_sockets", for_job(target, REFUSAL_FIRST_UNIX));
	print("filter_for_doors", for_doors(target));
	must(fflush(stdout) == 0);
	return 0;
}
