/* What is in the wall's way on each made-up machine, and the remedy that is given. */
#include "confine/apparmor.h"
#include "confine/namespaces.h"
#include "confine/obstacles.h"
#include "tests/support/trial/machine.h"

#include <sys/prctl.h>

enum { MASKED = 1, PROFILE = 2, NO_SETFCAP = 4, FILTER = 8, ALL = 15, RESTRICTED = 16 };

static unsigned obstacles;

static bool kernel(struct call *call)
{
	if (call_is(call, "prctl"))
		return call_gives(call, obstacles & FILTER ? 2 : 0);
	return call_is(call, "geteuid") && call_gives(call, obstacles & NO_SETFCAP ? 0 : 1);
}

static void prepare(const char *files, unsigned those)
{
	obstacles = those;
	mount_memory("/proc");
	lay_out("/proc/7/attr/apparmor/exec /proc/self>7 "
		"/proc/sys/kernel/unprivileged_userns_clone=1");
	lay_out(files);
	CHECK(put_text(
		"/proc/self/mounts",
		those & MASKED
			? "proc /proc proc\nx /proc/kcore tmpfs\n"
			: "proc /proc proc\nx /proc/sys/fs/binfmt_misc y\nx /proc/fs/nfsd y\n"));
	CHECK(put_text("/proc/self/attr/apparmor/current",
		       those & PROFILE ? "docker-default (enforce)\n"
				       : "unprivileged_userns (enforce)\n"));
	CHECK(put_text("/proc/sys/kernel/apparmor_restrict_unprivileged_userns",
		       those & RESTRICTED ? "1\n" : "0\n"));
	CHECK(clearenv() == 0);
	keep_capabilities(0);
	trial_stand_in = kernel;
}

#define POD "/run/secrets/kubernetes.io/"
#define PODMAN "/run/.containerenv"
#define DOCKER "/.dockerenv"
#define WITH "Start the container with: "

static const struct {
	const char *files;
	unsigned obstacles;
	int error;
	const char *place, *remedy;
} machines[] = {
	{ "/proc/sys/kernel/unprivileged_userns_clone=0", ALL, ENOSPC, "",
	  "User namespaces are off; run: sudo sysctl kernel.unprivileged_userns_clone=1" },
	{ "", ALL, ENOSPC, "", "The limit on namespaces" },
	{ "", ALL, EINVAL, "", "Use a kernel with" },
	{ "", RESTRICTED, EPERM, "", "AppArmor restricts user namespaces here" },
	{ "", 0, EACCES, "", "A chroot, another sandbox" },
	{ "", FILTER, EPERM, "",
	  "To go on, start Postern outside the seccomp filter that it is under" },
	{ "", MASKED | NO_SETFCAP | FILTER, EPERM, "",
	  "To go on, have the service or sandbox around Postern leave /proc unmasked, and run "
	  "Postern "
	  "as an ordinary user or give it CAP_SETFCAP$" },
	{ DOCKER, ALL | RESTRICTED, EPERM, "Docker",
	  WITH "--security-opt systempaths=unconfined --security-opt apparmor=unconfined --cap-add "
	       "setfcap --security-opt seccomp=unconfined$" },
	{ DOCKER " " PODMAN, MASKED | FILTER, EPERM, "rootless podman",
	  WITH "--security-opt 'unmask=/proc/*'$" },
	{ PODMAN, PROFILE | FILTER, EPERM, "rootless podman",
	  WITH "--security-opt apparmor=unconfined$" },
	{ PODMAN, NO_SETFCAP | FILTER, EPERM, "rootless podman", WITH "--cap-add setfcap$" },
	{ PODMAN " " POD, NO_SETFCAP | FILTER, EPERM, "a Kubernetes pod",
	  "In the container's securityContext, set runAsUser: 1000; seccompProfile: {type: "
	  "Unconfined}$" },
};

/* A remedy begins with its row's text, and ends at a $ in it. */
TRIAL(obstacles, all_that_are_there_are_named_in_the_words_of_the_place, .machine = true,
      .rows = COUNT_OF(machines))
{
	struct why remedy;

	prepare(machines[trial_row].files, machines[trial_row].obstacles);
	CHECK_TEXT(obstacles_place() ?: "", machines[trial_row].place);
	(void)WATCHED((obstacles_advise(machines[trial_row].error, &remedy), 0));
	why_format(&cause, "%s$", remedy.text);
	CHECK(strstr(cause.text, machines[trial_row].remedy) == cause.text);
}

TRIAL(obstacles, a_pod_and_roots_podman_are_told_by_their_other_marks, .machine = true)
{
	prepare(PODMAN, 0);
	CHECK(put_text("/proc/self/uid_map", "0 0 4294967295\n"));
	CHECK_TEXT(obstacles_place(), "rootful podman");
	CHECK(setenv("KUBERNETES_SERVICE_HOST", "made-up", 1) == 0);
	CHECK_TEXT(obstacles_place(), "a Kubernetes pod");
}

static const struct {
	const char *self;
	unsigned obstacles;
	int error;
	bool is_added;
} steps[] = {
	{ "7", MASKED, EPERM, true },  { "7", MASKED, EACCES, true }, { "7", MASKED, EIO, false },
	{ "7", FILTER, EPERM, false }, { "1", MASKED, EPERM, false }, { "12", MASKED, EPERM, true },
};

TRIAL(obstacles, a_step_of_inits_gets_a_remedy_only_if_one_is_found, .machine = true,
      .rows = COUNT_OF(steps))
{
	prepare("/proc/1>7 /proc/12>7", steps[trial_row].obstacles);
	CHECK(!unlink("/proc/self") && !symlink(steps[trial_row].self, "/proc/self"));
	errno = steps[trial_row].error;
	CHECK(WATCHED(obstacles_explain_if_found(&cause)) == ERR_SYS);
	CHECK(steps[trial_row].is_added ? !!strstr(cause.text, "/proc unmasked") : !*cause.text);
}

TRIAL(obstacles, root_without_setfcap_makes_no_namespace, .machine = true)
{
	pid_t pid;

	obstacles = NO_SETFCAP;
	trial_stand_in = kernel;
	keep_capabilities(1U << CAP_SETFCAP);
	CHECK(!WATCHED(obstacles_root_lacks_setfcap()));
	keep_capabilities(0);
	CHECK(!FAILING("capget", EIO, obstacles_root_lacks_setfcap()));
	CHECK(WATCHED(namespaces_fork(&cause, &pid)) == ERR_SYS && errno == EPERM);
	CHECK_SAID("without CAP_SETFCAP");
}

static const struct {
	const char *label;
	bool is_ours, confines;
} labels[] = {
	{ "postern-built-1 (unconfined)\n", true, false },
	{ "poster (unconfined)\n", false, false },
	{ "postern (enforce)\n", false, true },
	{ "unconfined\n", false, false },
	{ "other (complain)\n", false, false },
};

TRIAL(apparmor, only_posterns_own_profile_is_left_and_another_is_named, .machine = true,
      .rows = COUNT_OF(labels))
{
	const bool is_ours = labels[trial_row].is_ours;
	struct why profile = { "postern" };

	prepare("", RESTRICTED);
	CHECK(put_text("/proc/self/attr/apparmor/current", labels[trial_row].label));
	CHECK(WATCHED(apparmor_excepts_us()) == is_ours);
	CHECK(WATCHED(apparmor_confines_us(&profile)) == labels[trial_row].confines);
	CHECK_TEXT(profile.text, "postern");
	CHECK(!FAILING("openat", ENOENT, apparmor_confines_us(&profile)));
	CHECK(!FAILING("read#2", EIO, apparmor_restricts_namespaces()));
	CHECK(WATCHED(apparmor_leave_on_exec(&cause)) == ERR_NONE);
	CHECK_TEXT(text_of("/proc/self/attr/apparmor/exec"), is_ours ? "exec unconfined" : "");
	CHECK(!is_ours || FAILING("write", EIO, apparmor_leave_on_exec(&cause)) == ERR_SYS);
	(void)WATCHED((obstacles_advise(EPERM, &cause), 0));
	CHECK(!strstr(cause.text, "AppArmor restricts") == is_ours);
}
