#include "wall/build.h"

#include "base/clock.h"
#include "base/program.h"
#include "base/say.h"
#include "confine/apparmor.h"
#include "confine/namespaces.h"
#include "confine/obstacles.h"
#include "wall/filter.h"
#include "wall/privileges.h"
#include "wall/refusals.h"
#include "wall/streams.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/prctl.h>
#include <unistd.h>

/* Nothing of the supervisor's stays open but its standard streams: no folder and no channel. */
static bool leave_supervisor(int channel_fd)
{
	return prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 && setsid() >= 0 &&
	       dup2(channel_fd, PROGRAM_CHANNEL_FD) >= 0 &&
	       fcntl(PROGRAM_CHANNEL_FD, F_SETFD, 0) == 0 &&
	       close_range(PROGRAM_CHANNEL_FD + 1, ~0U, 0) == 0;
}

/* Late, since a private view grants the terminals that they lead to. */
static err_t leave_streams(int null, unsigned reopened, struct why *why)
{
	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
		if (!(reopened >> fd & 1) && dup2(null, fd) < 0)
			return FAIL_SYS(why, "cannot open /dev/null");
	return ERR_NONE;
}

static err_t reopen_streams(unsigned reopened, struct why *why)
{
	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
		if (reopened >> fd & 1)
			TRY(stream_reopen(fd, why));
	return ERR_NONE;
}

static enum unix_sockets choose_unix_sockets(const struct build *build)
{
	const struct private_view *private_view = build->plan->private_view;

	if (build->plan->policy->allow_unix_sockets)
		return UNIX_SOCKETS_ALL;
	if (build->landlock.own_unix_sockets ||
	    (private_view && private_view->hides_outside_sockets))
		return UNIX_SOCKETS_OWN;
	return build->plan->can_mediate ? UNIX_SOCKETS_MEDIATED : UNIX_SOCKETS_REFUSED;
}

static unsigned choose_filter(const struct policy *policy, enum unix_sockets unix_sockets)
{
	return (unix_sockets == UNIX_SOCKETS_REFUSED ? FILTER_NO_UNIX_SOCKETS : 0U) |
	       (unix_sockets == UNIX_SOCKETS_MEDIATED ? FILTER_MEDIATED : 0U) |
	       (policy->allow_user_namespaces ? FILTER_USER_NAMESPACES : 0U) |
	       (policy->box.root ? FILTER_PRETENDS_ROOT : 0U);
}

static err_t build_view(const struct wall_plan *plan, struct why *why)
{
	if (plan->private_view ? plan->private_view->enter(plan->private_view, plan->view, why)
			       : view_enter_shared(plan->view, why))
		return obstacles_explain_if_found(why);
	/* By path, since the folder that we came in with may lie under a cover. */
	if (chdir(plan->folder) < 0)
		return FAIL_SYS(why, "the job cannot enter %s; start it from another folder",
				plan->folder);
	return ERR_NONE;
}

static err_t enter_landlock(const struct build *build, struct why *why)
{
	const struct private_view *private_view = build->plan->private_view;
	uint64_t rights = private_view ? build->landlock.file_rights : 0;
	struct landlock landlock;

	/* Handling any file right stops renames across folders, unless REFER is granted. */
	if (!build->plan->policy->allow_unix_sockets && build->landlock.own_unix_sockets)
		rights |= LANDLOCK_FS_RESOLVE_UNIX | LANDLOCK_FS_REFER;
	TRY(landlock_init(&build->landlock, rights, why, &landlock));
	if (private_view)
		TRY(private_view->grant(private_view, &landlock, why));
	else
		TRY(landlock_grant(&landlock, "/", LANDLOCK_FS_REFER, why));
	return landlock_enter(&landlock, why);
}

static err_t hand_over(struct channel *supervisor, const struct network *network, int notify_fd,
		       enum unix_sockets unix_sockets, struct why *why)
{
	struct buf *out = channel_begin(supervisor, INIT_BUILT);
	int fds[LISTENERS_MAX + 2];
	size_t count = network->listeners.count;

	buf_add_u8(out, (uint8_t)unix_sockets);
	buf_add_u8(out, network->ipv6);
	buf_add_string(out, network->no_capture.text);
	listeners_put(&network->listeners, out);
	channel_end(supervisor);
	memcpy(fds, network->listeners.fds, count * sizeof *fds);
	fds[count++] = notify_fd;
	if (network->capture_fd >= 0)
		fds[count++] = network->capture_fd;
	if (channel_drain(supervisor, fds, count, CLOCK_NEVER) != ERR_NONE)
		return FAIL_SYS(why, "cannot hand over the wall's sockets");
	return ERR_NONE;
}

/* Every descriptor made here is close-on-exec, and the process ends in exec or _exit. */
static err_t build_wall(const struct build *build, struct channel *supervisor, struct why *why)
{
	static char name[] = "postern-init";
	char *const argv[] = { name, NULL }, *const envp[] = { NULL };
	const int init_program = open(build->init_path, O_PATH | O_CLOEXEC);
	const int null = open("/dev/null", O_RDWR | O_CLOEXEC);
	const bool as_root = build->plan->policy->box.root;
	struct network network;
	int notify_fd;

	if (init_program < 0)
		return FAIL_SYS(why, "cannot open %s (Postern's programs must stay together)",
				build->init_path);
	if ((as_root ? namespaces_map_to_root : namespaces_map_ids)(build->uid, build->gid, why))
		return obstacles_explain(why);
	if (!build->plan->policy->allow_user_namespaces)
		TRY(apparmor_leave_on_exec(why));
	if (network_build(&build->plan->policy->forward, why, &network) != ERR_NONE)
		return errno == EPERM || errno == EACCES ? obstacles_explain(why) : ERR_SYS;
	TRY(reopen_streams(build->plan->reopened_streams, why));
	TRY(build_view(build->plan, why));
	TRY(as_root ? privileges_keep_over_files(why) : privileges_drop(why));
	TRY(enter_landlock(build, why));
	TRY(leave_streams(null, build->plan->reopened_streams, why));

	const enum unix_sockets unix_sockets = choose_unix_sockets(build);

	if (filter_install(choose_filter(build->plan->policy, unix_sockets), why, &notify_fd))
		return FAIL(why, ERR_SYS, "%s. %s", why->text,
			    errno == EBUSY ? "An outer sandbox already listens for calls; run "
					     "Postern outside it"
					   : "This kernel or container refuses seccomp filters; "
					     "see `postern doctor`");
	TRY(hand_over(supervisor, &network, notify_fd, unix_sockets, why));
	execveat(init_program, "", argv, envp, AT_EMPTY_PATH);
	return FAIL_SYS(why, "cannot start %s", build->init_path);
}

void build_and_become_init(const struct build *build, int channel_fd)
{
	struct channel supervisor;
	struct why why;

	if (!leave_supervisor(channel_fd))
		_exit(EXIT_NO_WALL);
	channel_init(&supervisor, PROGRAM_CHANNEL_FD, 0);
	if (build_wall(build, &supervisor, &why) != ERR_NONE) {
		buf_fini(&supervisor.out);
		channel_put(&supervisor, INIT_FAILED, cursor_of_text(why.text));
	}
	_exit(channel_drain(&supervisor, NULL, 0, CLOCK_NEVER) ? EXIT_BROKEN : EXIT_NO_WALL);
}
