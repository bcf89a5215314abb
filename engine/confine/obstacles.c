#include "confine/obstacles.h"

#include "base/fd.h"
#include "confine/apparmor.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/capability.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { MAX_FILE_BYTES = 16 << 20 };
enum obstacle { MASKED_PROC, PROFILE, NO_SETFCAP, FILTER, OBSTACLES };

struct place {
	const char *opening, *separator;
	const char *removes[OBSTACLES];
	bool default_filter_allows; /* so a filter is to blame only if nothing else is */
};

static const struct place pod = {
	"In the container's securityContext, set ",
	"; ",
	{ "procMount: Unmasked (with hostUsers: false in the pod)",
	  "appArmorProfile: {type: Unconfined}", "runAsUser: 1000",
	  "seccompProfile: {type: Unconfined}" },
	false,
};
static const struct place podman = {
	"Start the container with: ",
	" ",
	{ "--security-opt 'unmask=/proc/*'", "--security-opt apparmor=unconfined",
	  "--cap-add setfcap", "--security-opt seccomp=unconfined" },
	true,
};
static const struct place docker = {
	"Start the container with: ",
	" ",
	{ "--security-opt systempaths=unconfined", "--security-opt apparmor=unconfined",
	  "--cap-add setfcap", "--security-opt seccomp=unconfined" },
	false,
};
static const struct place elsewhere = {
	"To go on, ",
	", and ",
	{ "have the service or sandbox around Postern leave /proc unmasked",
	  "start Postern outside its present AppArmor profile, or let that allow userns, "
	  "capability, mount and pivot_root",
	  "run Postern as an ordinary user or give it CAP_SETFCAP",
	  "start Postern outside the seccomp filter that it is under" },
	true,
};

static bool file_has(const char *path, const char *text)
{
	AUTO_BUF struct buf found = { 0 };

	return fd_read_file(AT_FDCWD, path, MAX_FILE_BYTES, &found) == ERR_NONE &&
	       strstr(buf_text(&found), text);
}

/* A pod comes first, since its runtime may leave podman's or Docker's mark as well. */
static const struct place *find_place(void)
{
	if (getenv("KUBERNETES_SERVICE_HOST") || access("/run/secrets/kubernetes.io", F_OK) == 0)
		return &pod;
	if (access("/run/.containerenv", F_OK) == 0)
		return &podman;
	return access("/.dockerenv", F_OK) == 0 ? &docker : &elsewhere;
}

const char *obstacles_place(void)
{
	const struct place *place = find_place();

	if (place == &podman)
		return file_has("/proc/self/uid_map", " 4294967295") ? "rootful podman"
								     : "rootless podman";
	return place == &pod ? "a Kubernetes pod" : place == &docker ? "Docker" : NULL;
}

bool obstacles_root_lacks_setfcap(void)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = { { 0 } };

	return geteuid() == 0 && syscall(SYS_capget, &header, sets) == 0 &&
	       !(sets[0].effective & 1U << CAP_SETFCAP);
}

/* The kernel mounts no new /proc while the old one has a cover, but for that of an empty folder. */
static bool proc_is_masked(void)
{
	AUTO_BUF struct buf mounts = { 0 };
	struct cursor line, field;

	(void)!fd_read_file(AT_FDCWD, "/proc/self/mounts", MAX_FILE_BYTES, &mounts);
	for (struct cursor rest = buf_view(&mounts); cursor_until(&rest, '\n', &line) == ERR_NONE;)
		if (cursor_until(&line, ' ', &field) == ERR_NONE && cursor_eat(&line, "/proc/") &&
		    !cursor_eat(&line, "sys/fs/binfmt_misc ") && !cursor_eat(&line, "fs/nfsd "))
			return true;
	return false;
}

/* All that there are, not only the one that was met, so that one new start is enough. */
static bool list_remedies(bool blame_filter, bool has_own_proc, struct why *out)
{
	const struct place *place = find_place();
	struct why profile;
	bool found[OBSTACLES] = { !has_own_proc && proc_is_masked(), apparmor_confines_us(&profile),
				  obstacles_root_lacks_setfcap() };
	const bool any = found[MASKED_PROC] || found[PROFILE] || found[NO_SETFCAP];
	size_t count = 0;

	found[FILTER] =
		prctl(PR_GET_SECCOMP) > 0 && (any ? !place->default_filter_allows : blame_filter);
	for (size_t i = 0; i < OBSTACLES; i++)
		if (found[i] && count++ == 0)
			why_format(out, "%s%s", place->opening, place->removes[i]);
		else if (found[i])
			why_format(out, "%s%s%s", out->text, place->separator, place->removes[i]);
	return count > 0;
}

static const char *machine_setting(int error)
{
	if (file_has("/proc/sys/kernel/unprivileged_userns_clone", "0"))
		return "User namespaces are off; run: sudo sysctl "
		       "kernel.unprivileged_userns_clone=1";
	if (error == ENOSPC)
		return "The limit on namespaces is reached or is 0; raise the "
		       "user.max_*_namespaces settings with sysctl";
	if (error != EPERM && error != EACCES)
		return "Use a kernel with user, network, PID, IPC and mount namespaces, and check "
		       "the limit on processes";
	if (find_place() == &elsewhere && apparmor_restricts_namespaces() && !apparmor_excepts_us())
		return "AppArmor restricts user namespaces here; have an administrator load the "
		       "profile in packaging/apparmor (once installed, share/postern/apparmor)";
	return NULL;
}

void obstacles_advise(int error, struct why *remedy)
{
	const char *setting = machine_setting(error);

	if (setting || !list_remedies(true, false, remedy))
		why_format(remedy, "%s",
			   setting
				   ?: "A chroot, another sandbox or the host's AppArmor can forbid "
				      "this; start Postern outside it");
}

err_t obstacles_explain(struct why *why)
{
	struct why remedy;

	obstacles_advise(errno, &remedy);
	return FAIL(why, ERR_SYS, "%s. %s", why->text, remedy.text);
}

err_t obstacles_explain_if_found(struct why *why)
{
	const bool refused = errno == EPERM || errno == EACCES;
	struct why remedy;
	char self[2];
	/* Once init has mounted its /proc, the covers in it are its own. */
	const bool has_own_proc = readlink("/proc/self", self, sizeof self) == 1 && *self == '1';

	if (refused && list_remedies(false, has_own_proc, &remedy))
		why_format(why, "%s. %s", why->text, remedy.text);
	return ERR_SYS;
}
