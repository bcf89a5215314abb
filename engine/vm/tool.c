#include "vm/tool.h"

#include "base/child.h"
#include "base/fd.h"

#include <errno.h>
#include <sys/mman.h>
#include <unistd.h>

enum { QUOTED_BYTES = 400 };

err_t vm_tool_start(char *const argv[], const char *package, int output_fd, struct why *why,
		    pid_t *pid)
{
	const struct child_plan plan = { argv[0], argv, .streams = { -1, output_fd, output_fd } };

	if (child_start(&plan, pid) == ERR_NONE)
		return ERR_NONE;
	if (errno != ENOENT)
		return FAIL_SYS(why, "cannot start %s", argv[0]);
	return FAIL(why, ERR_REFUSED, "a VM needs %s; install the package %s", argv[0], package);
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
	if (child_wait(pid, clock_ms() + CHILD_IMAGE_MS, &status) != ERR_NONE)
		return FAIL_SYS(why, "gave up on %s", argv[0]);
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
