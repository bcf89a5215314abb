#include "box/pull.h"

#include "base/child.h"
#include "base/fd.h"
#include "base/program.h"
#include "base/say.h"

#include <sys/socket.h>
#include <unistd.h>

enum { MAX_REQUESTS_BYTES = 16 << 20 };

static err_t send_order(int channel, const struct policy *policy, const char *state_folder)
{
	AUTO_BUF struct buf order = { .secret = true };

	buf_add_string(&order, state_folder);
	buf_add_string(&order, policy->box.image);
	buf_add_string(&order, policy->path.user);
	buf_add_string(&order, policy->path.password);
	policy_write(policy, &order);
	TRY(buf_status(&order));
	TRY(fd_write_all(channel, buf_view(&order)));
	return shutdown(channel, SHUT_WR) < 0 ? ERR_SYS : ERR_NONE;
}

err_t box_pull(const struct policy *policy, const char *state_folder, struct why *why,
	       int *exit_code, struct buf *requests)
{
	AUTO_BUF struct buf answer = { 0 };
	char path[PATH_MAX], command[] = BOX_PULL_COMMAND;
	int ends[2], status;
	pid_t pid;

	*exit_code = EXIT_BROKEN;
	TRY(program_path("postern-tools", why, path));
	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
		return FAIL_SYS(why, "cannot make a channel to %s", path);

	AUTO_FD int ours = ends[0];
	AUTO_FD int theirs = ends[1];
	const struct child_plan plan = {
		.path = path,
		.argv = (char *[]){ path, command, NULL },
		.streams = { theirs, theirs, STDERR_FILENO },
		.dies_with_us = true,
	};

	if (child_start(&plan, &pid) != ERR_NONE)
		return FAIL_SYS(why, "cannot start %s", path);
	fd_drop(&theirs);
	if (send_order(ours, policy, state_folder) != ERR_NONE)
		(void)kill(pid, SIGKILL);

	const err_t err = child_collect(pid, ours, MAX_REQUESTS_BYTES, clock_ms() + CHILD_IMAGE_MS,
					&answer, &status);

	struct cursor rest = buf_view(&answer);
	const char *reason;

	if (err != ERR_NONE || !WIFEXITED(status) || cursor_string(&rest, &reason) != ERR_NONE)
		return FAIL(why, ERR_SYS, "%s did not finish the pull", path);
	*exit_code = WEXITSTATUS(status);
	buf_add_cursor(requests, rest);
	if (status != 0)
		return FAIL(why, ERR_CLOSED, "%s", reason);
	return requests->failed ? FAIL_MEMORY(why) : ERR_NONE;
}

err_t box_pull_record(struct job *job, struct cursor requests)
{
	while (requests.left > 0) {
		AUTO_BUF struct buf fields = { 0 };
		struct cursor packed;

		TRY(cursor_counted(&requests, sizeof(uint16_t), &packed));
		buf_add_cursor(&fields, packed);
		journal_event(job, "image.request", &fields);
	}
	return ERR_NONE;
}
