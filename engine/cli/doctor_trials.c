#include "cli/doctor_trials.h"

#include "base/child.h"
#include "base/fd.h"
#include "base/program.h"
#include "base/tree.h"
#include "changes/git.h"
#include "changes/workspace/workspace.h"
#include "confine/apparmor.h"
#include "confine/landlock.h"
#include "confine/mount.h"
#include "confine/namespaces.h"
#include "confine/obstacles.h"
#include "job/state.h"
#include "mediator/mediator.h"
#include "wall/filter.h"
#include "wall/kernel_folders.h"
#include "wall/network.h"
#include "wireguard/broker.h"
#include "wireguard/wireguard.h"

#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/landlock.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <unistd.h>

enum { STEP_MS = 10000, TRIAL_MS = 30000 };

#define FOUND(why, ...) FAIL((why), ERR_NONE, __VA_ARGS__)
#define STATE_AT_FAULT "the state folder's filesystem cannot hold one"
#define WITHOUT_OVERLAY "Boxes work, but copy large ignored folders. "

/* AppArmor lets the namespaces be made, and then refuses what their capabilities allow. */
static err_t try_namespaces(struct why *why)
{
	if (mount_new("tmpfs", "/dev", 0, NULL, why) != ERR_NONE)
		return FAIL_SYS(why, "made, but nothing can be mounted in them");
	return FOUND(why, "made, with a mount in them");
}

static err_t try_apparmor(struct why *why)
{
	struct why profile;
	struct trial_outcome namespaces;

	if (apparmor_confines_us(&profile))
		why_format(why, "confines this program with the profile %s", profile.text);
	else if (apparmor_restricts_namespaces())
		why_format(why, "restricts programs that have no profile");
	else if (apparmor_excepts_us())
		return FOUND(why, "Postern's profile allows it user namespaces");
	else
		return FOUND(why, "does not restrict user namespaces here");
	trial_run(trial_at(0), &namespaces);
	if (namespaces.ok)
		return FOUND(why, "%s, but user namespaces work", why->text);
	return FAIL(why, ERR_REFUSED, "%s, and user namespaces do not work", why->text);
}

static void advise_on_apparmor(UNUSED int error, struct why *remedy)
{
	char path[PATH_MAX], installed[PATH_MAX];
	struct why unused;

	if (apparmor_confines_us(&unused))
		obstacles_advise(EACCES, remedy);
	else if (program_path("../share/postern/apparmor/install", &unused, path) == ERR_NONE &&
		 realpath(path, installed))
		why_format(remedy, "Run: sudo %s", installed);
}

static err_t try_proc(struct why *why)
{
	TRY(kernel_folders_mount_proc("/proc", why));
	return FOUND(why, "the job can have its own");
}

static err_t try_network(struct why *why)
{
	struct network network;

	TRY(network_build(&(struct port_map){ 0 }, why, &network));
	return FOUND(why, "loopback alone, with IPv4%s", network.ipv6 ? " and IPv6" : " only");
}

/* The address is one for documentation, and the namespace has nothing but loopback. */
static err_t try_capture(struct why *why)
{
	const struct sockaddr_in outside = { AF_INET, htons(80), { htonl(0xc0000201) }, { 0 } };
	struct pollfd listeners[LISTENERS_MAX];
	struct network network;

	TRY(network_build(&(struct port_map){ 0 }, why, &network));
	if (network.capture_fd < 0)
		return FAIL(why, ERR_SYS, "%s", network.no_capture.text);
	for (size_t i = 0; i < network.listeners.count; i++)
		listeners[i] = (struct pollfd){ .fd = network.listeners.fds[i], .events = POLLIN };

	AUTO_FD int fd = socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);

	if (fd < 0 || (connect(fd, (const struct sockaddr *)&outside, sizeof outside) < 0 &&
		       errno != EINPROGRESS))
		return FAIL_SYS(why, "cannot make a connection to capture");
	if (poll(listeners, network.listeners.count, STEP_MS) <= 0)
		return FAIL(why, ERR_SYS, "the rules were taken, but caught no connection");
	return FOUND(why, "a direct connection was brought to the door");
}

static err_t try_seccomp(struct why *why)
{
	int notify_fd, status;
	size_t kind;

	TRY(filter_install(false, why, &notify_fd));

	const pid_t caller = fork();

	if (caller == 0) {
		fd_drop(&notify_fd);
		_exit(socket(AF_PACKET, SOCK_DGRAM, 0) >= 0);
	}
	if (caller < 0 || fd_wait(notify_fd, POLLIN, clock_ms() + STEP_MS) != ERR_NONE ||
	    filter_answer(notify_fd, &kind) != ERR_NONE ||
	    child_wait(caller, clock_ms() + STEP_MS, &status) != ERR_NONE || status != 0)
		return FAIL(why, ERR_SYS, "the filter was taken, but reported no refusal");
	return FOUND(why, "a forbidden call was refused and reported");
}

static err_t try_landlock(struct why *why)
{
	struct landlock_support support;
	struct landlock landlock;

	TRY(landlock_probe(why, &support));
	if (!support.file_rights)
		return FAIL(why, ERR_SYS, "%s",
			    support.abi ? "ABI 1 is too old to use" : "missing or switched off");
	TRY(landlock_init(&support, LANDLOCK_ACCESS_FS_READ_DIR, why, &landlock));
	TRY(landlock_enter(&landlock, why));

	AUTO_FD int root = open("/", O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	if (root >= 0)
		return FAIL(why, ERR_SYS, "a domain was entered, but refuses nothing");
	return FOUND(why, "ABI %d; a folder that was not granted stayed closed", support.abi);
}

static err_t try_unix_sockets(struct why *why)
{
	struct landlock_support support;

	TRY(landlock_probe(why, &support));
	if (support.own_unix_sockets)
		return FOUND(why, "the job's own are told from those outside");
	TRY(mediator_probe(why));
	return FOUND(why, "a mediator can tell the job's own from those outside");
}

static err_t try_state(struct why *why)
{
	char state[PATH_MAX];

	TRY(state_folder(why, state));
	if (access(state, W_OK) < 0)
		return FAIL_SYS(why, "cannot write in %s", state);
	return FOUND(why, "%s", state);
}

/* A folder that takes the place of a removed one needs both a whiteout and an attribute. */
static err_t use_overlay(const char *folder, struct why *why)
{
	if (chdir(folder) < 0 || tree_make(AT_FDCWD, "lower/old", 0700) != ERR_NONE ||
	    mkdir("upper", 0700) < 0 || mkdir("work", 0700) < 0)
		return FAIL_SYS(why, "cannot make the layers");
	if (mount_new("overlay", "/dev", 0,
		      "lowerdir=lower,upperdir=upper,workdir=work," WORKSPACE_OVERLAY_OPTIONS,
		      why) != ERR_NONE) {
		if (errno == ENODEV)
			return FAIL(why, ERR_SYS, "this kernel has no overlay filesystem loaded");
		if (errno == EPERM || errno == EACCES)
			return FAIL_SYS(why, "cannot mount one");
		return FAIL_SYS(why, STATE_AT_FAULT);
	}
	if (rmdir("/dev/old") < 0 || mkdir("/dev/old", 0700) < 0)
		return FAIL_SYS(why, STATE_AT_FAULT);
	return FOUND(why, "mounted and written to, in the state folder");
}

static err_t try_overlay(struct why *why)
{
	char state[PATH_MAX], name[] = "doctor-XXXXXX";

	TRY(state_folder(why, state));
	if (chdir(state) < 0 || !mkdtemp(name))
		return FAIL_SYS(why, "cannot make a folder in %s", state);

	const err_t err = use_overlay(name, why);
	const int error = errno;

	if (chdir(state) < 0 || tree_remove(AT_FDCWD, name) != ERR_NONE)
		return FAIL_SYS(why, "cannot remove %s/%s", state, name);
	errno = error;
	return err;
}

static void advise_on_overlay(int error, struct why *remedy)
{
	if (error == ENODEV)
		why_format(remedy, WITHOUT_OVERLAY "Run: sudo modprobe overlay");
	else if (error == EPERM || error == EACCES)
		why_format(remedy, WITHOUT_OVERLAY "Have AppArmor or SELinux allow overlay mounts");
	else if (obstacles_place())
		why_format(remedy, "%s, such as a volume", remedy->text);
}

static err_t try_git(struct why *why)
{
	struct git_program git;

	if (git_find(why, &git) != ERR_NONE)
		return FAIL(why, ERR_CLOSED, "not installed");
	return FOUND(why, "%s", git.path);
}

static err_t try_programs(struct why *why)
{
	char path[PATH_MAX];

	for (const char *const *name = program_names; *name; name++) {
		TRY(program_path(*name, why, path));
		if (access(path, X_OK) < 0)
			return FAIL_SYS(why, "cannot run %s", path);
	}
	return FOUND(why, "all are beside this one");
}

static const struct trial trials[] = {
	{ "user namespaces", true, RUNS_INSIDE, try_namespaces, "", obstacles_advise },
	{ "AppArmor", true, NEEDS_NONE, try_apparmor,
	  "In Postern's source folder, run: sudo packaging/apparmor/install", advise_on_apparmor },
	{ "/proc", true, RUNS_INSIDE, try_proc, "", obstacles_advise },
	{ "network", true, RUNS_INSIDE, try_network,
	  "Let this program use netlink sockets: see the container's or the service's profile",
	  NULL },
	{ "seccomp", true, NEEDS_NONE, try_seccomp,
	  "Use Linux 5.12 or later with CONFIG_SECCOMP_FILTER, outside any sandbox that refuses "
	  "filters or listens for calls",
	  NULL },
	{ "helper programs", true, NEEDS_NONE, try_programs, "Run make again, or reinstall Postern",
	  NULL },
	{ "state folder", true, NEEDS_NONE, try_state,
	  "Set XDG_STATE_HOME to a folder that you can write in", NULL },
	{ "git", false, NEEDS_NONE, try_git,
	  "No box can start, since git makes its patch; guard, run and trace work. Install git",
	  NULL },
	{ "capture", false, RUNS_INSIDE, try_capture,
	  "The wall holds, but only programs that obey proxy variables get out. Run: sudo modprobe "
	  "-a nf_tables nft_tproxy",
	  NULL },
	{ "Landlock", false, NEEDS_NONE, try_landlock,
	  "The wall holds, with one layer fewer. Use Linux 5.19 or later, with landlock in its "
	  "lsm= setting",
	  NULL },
	{ "Unix sockets", false, NEEDS_NONE, try_unix_sockets,
	  "Behind the net wall, a job gets socket pairs only. For a job that needs more, use "
	  "postern box or --allow-unix-sockets",
	  NULL },
	{ "overlay", false, RUNS_INSIDE, try_overlay,
	  WITHOUT_OVERLAY "Set XDG_STATE_HOME to a folder on ext4, xfs or btrfs",
	  advise_on_overlay },
	{ "WireGuard", false, MAKES_ITS_OWN, wireguard_trial,
	  "Only --wireguard needs it. " BROKER_REMEDY, NULL },
};

const struct trial *trial_at(size_t index)
{
	return index < COUNT_OF(trials) ? &trials[index] : NULL;
}

static void conclude(const struct trial *trial, err_t err, struct trial_outcome *outcome)
{
	const int error = errno;

	outcome->ok = err == ERR_NONE;
	why_format(&outcome->remedy, "%s", outcome->ok ? "" : trial->remedy);
	if (!outcome->ok && trial->advise)
		trial->advise(error, &outcome->remedy);
}

static _Noreturn void be_child(const struct trial *trial, uid_t uid, gid_t gid, int report)
{
	struct trial_outcome outcome;
	err_t err = ERR_SYS;

	memset(&outcome, 0, sizeof outcome);
	why_format(&outcome.detail, "cannot prepare the trial");
	if (prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 && prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0)
		err = trial->namespaces == RUNS_INSIDE
			      ? namespaces_map_ids(uid, gid, &outcome.detail)
			      : ERR_NONE;
	conclude(trial, err ?: trial->run(&outcome.detail), &outcome);
	_exit(fd_write_all(report, cursor_of(&outcome, sizeof outcome)) != ERR_NONE);
}

_Static_assert(sizeof(struct trial_outcome) <= PIPE_BUF, "an outcome must come in one write");

static err_t await_child(pid_t child, int report, struct trial_outcome *out)
{
	const bool ended = fd_wait(report, POLLIN, clock_ms() + TRIAL_MS) == ERR_NONE;
	const bool told = ended && read(report, out, sizeof *out) == sizeof *out;

	(void)child_end(child, told ? 0 : SIGKILL);
	if (told)
		return ERR_NONE;
	errno = 0;
	return FAIL(&out->detail, ERR_SYS, "the trial %s", ended ? "was killed" : "did not end");
}

static err_t run_in_child(const struct trial *trial, struct trial_outcome *out)
{
	const uid_t uid = geteuid();
	const gid_t gid = getegid();
	int ends[2];
	pid_t child;

	if (pipe2(ends, O_CLOEXEC) < 0)
		return FAIL_SYS(&out->detail, "cannot make a pipe");

	AUTO_FD int from_child = ends[0];
	AUTO_FD int to_parent = ends[1];

	if (trial->namespaces == RUNS_INSIDE)
		TRY(namespaces_fork(&out->detail, &child));
	else if ((child = child_fork()) < 0)
		return FAIL_SYS(&out->detail, "cannot fork");
	if (child == 0)
		be_child(trial, uid, gid, to_parent);
	fd_drop(&to_parent);
	return await_child(child, from_child, out);
}

void trial_run(const struct trial *trial, struct trial_outcome *out)
{
	const err_t err = run_in_child(trial, out);

	if (err != ERR_NONE)
		conclude(trial, err, out);
}
