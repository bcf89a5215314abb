#include "wall/wall.h"

#include "base/child.h"
#include "base/fd.h"
#include "base/program.h"
#include "confine/apparmor.h"
#include "confine/namespaces.h"
#include "confine/obstacles.h"
#include "wall/build.h"

#include <sys/socket.h>
#include <unistd.h>

enum { BUILD_WAIT_MS = 60000 };

void wall_init(struct wall *wall)
{
	*wall = (struct wall){ .init.fd = -1, .network.capture_fd = -1, .notify_fd = -1 };
}

static err_t start_without_wall(struct wall *wall, struct why *why)
{
	int fd;

	TRY(listeners_add(&wall->network.listeners, LISTENER_HTTP, AF_INET, 0, why));
	TRY(listeners_add(&wall->network.listeners, LISTENER_SOCKS, AF_INET, 0, why));
	TRY(apparmor_leave_on_exec(why));
	TRY(program_start("postern-init", why, &wall->init_pid, &fd));
	channel_init(&wall->init, fd, sizeof(struct why));
	return ERR_NONE;
}

err_t wall_start(struct wall *wall, const struct wall_plan *plan, struct why *why)
{
	struct build build = { .plan = plan, .uid = geteuid(), .gid = getegid() };
	int pair[2];

	TRY(landlock_probe(why, &wall->landlock));
	wall->unix_sockets = UNIX_SOCKETS_ALL;
	wall->enforced = plan->policy->wall != WALL_NONE;
	if (!wall->enforced)
		return start_without_wall(wall, why);
	TRY(program_path(plan->private_view ? plan->private_view->init_program : "postern-init",
			 why, build.init_path));
	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair) < 0)
		return FAIL_SYS(why, "cannot make a channel to init");

	AUTO_FD int theirs = pair[1];

	channel_init(&wall->init, pair[0], 2 * sizeof(struct why));
	if (namespaces_fork(why, &wall->init_pid) != ERR_NONE)
		return obstacles_explain(why);
	if (wall->init_pid == 0) {
		build.landlock = wall->landlock;
		build_and_become_init(&build, theirs);
	}
	return ERR_NONE;
}

static err_t read_built(struct wall *wall, struct cursor body)
{
	struct network *network = &wall->network;
	const char *no_capture;
	uint8_t unix_sockets, ipv6;

	TRY(cursor_u8(&body, &unix_sockets));
	TRY(cursor_u8(&body, &ipv6));
	TRY(cursor_string(&body, &no_capture));
	TRY(listeners_get(&body, &wall->init, &network->listeners));
	wall->unix_sockets = unix_sockets;
	network->ipv6 = ipv6;
	why_format(&network->no_capture, "%s", no_capture);
	wall->notify_fd = channel_take_fd(&wall->init);
	network->capture_fd = channel_take_fd(&wall->init);
	return wall->notify_fd < 0 ? ERR_SYNTAX : ERR_NONE;
}

err_t wall_await(struct wall *wall, struct why *why)
{
	struct message message;

	if (!wall->enforced)
		return ERR_NONE;
	if (channel_await(&wall->init, clock_ms() + BUILD_WAIT_MS, &message) != ERR_NONE)
		return FAIL(why, ERR_CLOSED, "the process that builds the wall ended or stalled");
	if (message.type == INIT_FAILED)
		return FAIL(why, ERR_REFUSED, "%.*s", CURSOR_ARGS(message.body));
	if (message.type != INIT_BUILT || read_built(wall, message.body) != ERR_NONE)
		return FAIL(why, ERR_SYNTAX, "the wall's sockets did not arrive");
	return ERR_NONE;
}

enum { INIT_END_MS = 10000 };

void wall_kill(struct wall *wall)
{
	channel_fini(&wall->init);
	/* With no wall, init must live long enough to kill its commands. */
	if (wall->init_pid > 0)
		(void)kill(wall->init_pid, wall->enforced ? SIGKILL : SIGCONT);
}

void wall_stop(struct wall *wall)
{
	int status;

	wall_kill(wall);
	/* With no wall, a job can stop init again. */
	if (wall->enforced || wall->init_pid < 1)
		(void)child_end(wall->init_pid, SIGKILL);
	else
		(void)!child_wait(wall->init_pid, clock_ms() + INIT_END_MS, &status);
	wall->init_pid = 0;
}

void wall_fini(struct wall *wall)
{
	wall_stop(wall);
	listeners_fini(&wall->network.listeners);
	fd_drop(&wall->network.capture_fd);
	fd_drop(&wall->notify_fd);
}
