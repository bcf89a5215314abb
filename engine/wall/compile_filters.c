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
#include "confine/permitted.h"
#include "wall/refusals.h"

#include <errno.h>
#include <linux/filter.h>
#include <stdio.h>
#include <stdlib.h>

/* The level of libseccomp's interface that has notifications, whatever the building kernel has. */
enum { API_WITH_NOTIFY = 5 };

/* Root in a box has one user and one group. These calls report success and do nothing. */
static const int pretended[] = {
	SCMP_SYS(chown),    SCMP_SYS(fchown),    SCMP_SYS(lchown),    SCMP_SYS(fchownat),
	SCMP_SYS(setuid),   SCMP_SYS(setreuid),  SCMP_SYS(setresuid), SCMP_SYS(setgid),
	SCMP_SYS(setregid), SCMP_SYS(setresgid), SCMP_SYS(setgroups),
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

static scmp_filter_ctx for_job(uint32_t target, unsigned options)
{
	scmp_filter_ctx filter = new_filter(target, SCMP_ACT_ALLOW);

	must(seccomp_attr_set(filter, SCMP_FLTATR_ACT_BADARCH, SCMP_ACT_NOTIFY) == 0);
	/* clone3 keeps its flags in memory, out of a filter's sight. libc then falls back to clone.
	 */
	must(seccomp_rule_add(filter, SCMP_ACT_ERRNO(ENOSYS), SCMP_SYS(clone3), 0) == 0);
	for (size_t i = REFUSAL_FIRST_CALL; i < refusal_count; i++)
		if (refusal_applies(&refusals[i], options))
			add_refusal(filter, &refusals[i]);
	if (options & FILTER_MEDIATED)
		must(seccomp_rule_add(filter, SCMP_ACT_NOTIFY, SCMP_SYS(listen), 0) == 0 &&
		     seccomp_rule_add(filter, SCMP_ACT_NOTIFY, SCMP_SYS(connect), 0) == 0);
	for (size_t i = 0; options & FILTER_PRETENDS_ROOT && i < COUNT_OF(pretended); i++)
		must(seccomp_rule_add(filter, SCMP_ACT_ERRNO(0), pretended[i], 0) == 0);
	return filter;
}

static void add_permit(scmp_filter_ctx filter, const struct permit *permit)
{
	unsigned count = 0;

	while (count < COUNT_OF(permit->when) && permit->when[count].op)
		count++;
	must(seccomp_rule_add_array(filter, SCMP_ACT_ALLOW, permit->call, count, permit->when) ==
	     0);
}

static scmp_filter_ctx for_helper(uint32_t target, const struct permitted *helper,
				  int *landlock_abi)
{
	/* An error, not a kill: a newer library that tries one more call must not end the run. */
	scmp_filter_ctx filter = new_filter(target, SCMP_ACT_ERRNO(EPERM));

	must(seccomp_rule_add(filter, SCMP_ACT_ERRNO(ENOSYS), SCMP_SYS(clone3), 0) == 0);
	for (const struct permit_group *group = helper->groups;
	     group < helper->groups + PERMITTED_MAX_GROUPS; group++)
		for (size_t i = 0; i < group->count; i++) {
			add_permit(filter, &group->items[i]);
			if (group->items[i].landlock_abi > *landlock_abi)
				*landlock_abi = group->items[i].landlock_abi;
		}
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

static void print_helpers(uint32_t target)
{
	int landlock_abi[HELPER_COUNT] = { 0 };
	char name[64];

	for (size_t i = 0; i < HELPER_COUNT; i++) {
		(void)snprintf(name, sizeof name, "filter_for_%s", permitted[i].name);
		print(name, for_helper(target, &permitted[i], &landlock_abi[i]));
	}
	printf("#include \"confine/helpers.h\"\nconst struct helper_filter helper_filters[] = {\n");
	for (size_t i = 0; i < HELPER_COUNT; i++)
		printf("\t{ \"%s\", &filter_for_%s, %d },\n", permitted[i].name, permitted[i].name,
		       landlock_abi[i]);
	printf("};\n");
}

static void print_jobs(uint32_t target)
{
	char names[FILTER_VARIANTS][96];

	for (unsigned options = 0; options < FILTER_VARIANTS; options++) {
		(void)snprintf(names[options], sizeof *names, "filter_for_job%s%s%s%s",
			       options & FILTER_NO_UNIX_SOCKETS ? "_without_unix_sockets" : "",
			       options & FILTER_MEDIATED ? "_mediated" : "",
			       options & FILTER_USER_NAMESPACES ? "_with_user_namespaces" : "",
			       options & FILTER_PRETENDS_ROOT ? "_as_root" : "");
		print(names[options], for_job(target, options));
	}
	printf("const struct sock_fprog *const filters_for_jobs[] = {\n");
	for (unsigned options = 0; options < FILTER_VARIANTS; options++)
		printf("\t&%s,\n", names[options]);
	printf("};\n");
}

int main(int argc, char **argv)
{
	const uint32_t target = target_named(argc > 1 ? argv[1] : NULL);

	must(seccomp_api_set(API_WITH_NOTIFY) == 0);
	printf("#include \"wall/filters.h\"\nconst uint32_t filter_architecture = 0x%x;\n", target);
	print_jobs(target);
	print_helpers(target);
	must(fflush(stdout) == 0);
	return 0;
}
