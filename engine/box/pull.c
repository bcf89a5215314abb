#include "box/pull.h"

#include "base/fd.h"
#include "base/program.h"
#include "base/say.h"

#include <errno.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

static _Noreturn void become_tool(char *path, int channel)
{
	static char command[] = BOX_PULL_COMMAND;
	char *const argv[] = { path, command, NULL }, *const envp[] = { NULL };

	if (prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 && dup2(channel, STDIN_FILENO) >= 0 &&
	    dup2(channel, STDOUT_FILENO) >= 0 && close_range(STDERR_FILENO + 1, ~0U, 0) == 0)
		execve(path, argv, envp);
	_exit(EXIT_BROKEN);
}

static err_t converse(int channel, const struct policy *policy, const char *state_folder,
		      struct buf *answer)
{
	AUTO_BUF struct buf order = { .secret = true };

	buf_add_string(&order, state_folder);
	buf_add_string(&order, policy->box.image);
	buf_add_string(&order, policy->path.user);
	buf_add_string(&order, policy->path.password);
	policy_write(policy, &order);
	TRY(buf_status(&order));
	TRY(fd_write_all(channel, buf_view(&order)));
	if (shutdown(channel, SHUT_WR) < 0)
		return ERR_SYS;
	return fd_read_all(channel, sizeof(struct why), answer);
}

err_t box_pull(const struct policy *policy, const char *state_folder, struct why *why,
	       int *exit_code)
{
	AUTO_BUF struct buf answer = { 0 };
	char path[PATH_MAX];
	int ends[2], status = 0;

	*exit_code = EXIT_BROKEN;
	TRY(program_path("postern-tools", why, path));
	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
		return FAIL_SYS(why, "cannot make a channel to %s", path);

	AUTO_FD int ours = ends[0];
	AUTO_FD int theirs = ends[1];
	const pid_t pid = fork();

	if (pid < 0)
		return FAIL_SYS(why, "cannot start %s", path);
	if (pid == 0)
		become_tool(path, theirs);
	fd_drop(&theirs);
	if (converse(ours, policy, state_folder, &answer) != ERR_NONE)
		(void)kill(pid, SIGKILL);
	if (TEMP_FAILURE_RETRY(waitpid(pid, &status, 0)) < 0 || (status != 0 && answer.len == 0))
		return FAIL(why, ERR_SYS, "%s did not finish the pull", path);
	*exit_code = WIFEXITED(status) ? WEXITSTATUS(status) : EXIT_BROKEN;
	return status == 0 ? ERR_NONE : FAIL(why, ERR_CLOSED, "%s", buf_text(&answer));
}
