#include "vm/tool.h"

#include "base/fd.h"

#include <errno.h>
#include <fcntl.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

enum { QUOTED_BYTES = 400 };

err_t vm_tool_start(char *const argv[], const char *package, int output_fd, struct why *why,
		    pid_t *pid)
{
	posix_spawn_file_actions_t plan;

	(void)posix_spawn_file_actions_init(&plan);
	errno = posix_spawn_file_actions_adddup2(&plan, output_fd, STDOUT_FILENO);
	if (!errno)
		errno = posix_spawn_file_actions_adddup2(&plan, STDOUT_FILENO, STDERR_FILENO);
	if (!errno)
		errno = posix_spawn_file_actions_addopen(&plan, STDIN_FILENO, "/dev/null", O_RDONLY,
							 0);
	if (!errno)
		errno = posix_spawnp(pid, argv[0], &plan, NULL, argv, environ);

	const int error = errno;

	(void)posix_spawn_file_actions_destroy(&plan);
	if (error == ENOENT)
		return FAIL(why, ERR_REFUSED, "a VM needs %s; install the package %s", argv[0],
			    package);
	errno = error;
	return error ? FAIL_SYS(why, "cannot start %s", argv[0]) : ERR_NONE;
}

err_t vm_tool_run(char *const argv[], const char *package, struct why *why)
{
	AUTO_FD int output = memfd_create("output", MFD_CLOEXEC);
	char said[QUOTED_BYTES] = "";
	int status;
	pid_t pid = 0;

	if (output < 0)
		return FAIL_SYS(why, "cannot start %s", argv[0]);
	TRY(vm_tool_start(argv, package, output, why, &pid));
	if (TEMP_FAILURE_RETRY(waitpid(pid, &status, 0)) != pid)
		return FAIL_SYS(why, "cannot wait for %s", argv[0]);
	if (status == 0)
		return ERR_NONE;
	if (pread(output, said, sizeof said - 1, 0) <= 0)
		return FAIL(why, ERR_REFUSED, "%s failed", argv[0]);
	return FAIL(why, ERR_REFUSED, "%s failed: %.*s", argv[0],
		    CURSOR_ARGS(cursor_trim(cursor_of_text(said))));
}

err_t vm_tool_add(struct strings *argv, const char *const words[])
{
	for (; *words; words++)
		TRY(strings_add(argv, *words));
	return ERR_NONE;
}
