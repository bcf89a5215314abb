#include "image/helper.h"

#include "base/child.h"
#include "base/fd.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <unistd.h>

enum { MAX_OUTPUT_BYTES = 1 << 20, MAX_MINUTES = 60, LAST_WORDS_BYTES = 400 };

/* Not $PATH, which may name a folder of the workspace. */
static const char *const program_folders[] = { "/usr/local/bin", "/usr/bin",
					       "/bin",           "/usr/sbin",
					       "/sbin",          "/run/current-system/sw/bin" };

static bool find(const char *name, char out[PATH_MAX])
{
	for (size_t i = 0; i < COUNT_OF(program_folders); i++) {
		(void)snprintf(out, PATH_MAX, "%s/%s", program_folders[i], name);
		if (access(out, X_OK) == 0)
			return true;
	}
	return false;
}

static struct cursor last_line(struct cursor text)
{
	text = cursor_trim(text);

	const uint8_t *end = text.left ? memrchr(text.at, '\n', text.left) : NULL;

	if (end)
		text = cursor_of(end + 1, text.left - (size_t)(end + 1 - text.at));
	return cursor_of(text.at, text.left < LAST_WORDS_BYTES ? text.left : LAST_WORDS_BYTES);
}

err_t helper_run(const char *const argv[], const char *package, int folder, struct why *why,
		 struct buf *output)
{
	char path[PATH_MAX];
	int ends[2], status;
	pid_t pid;

	if (!find(argv[0], path))
		return FAIL(why, ERR_REFUSED, "%s is missing; install the package %s", argv[0],
			    package);
	if (pipe2(ends, O_CLOEXEC) < 0)
		return FAIL_SYS(why, "cannot start %s", path);

	AUTO_FD int ours = ends[0];
	AUTO_FD int theirs = ends[1];
	const struct child_plan plan = {
		.path = path,
		.argv = (char *const *)argv,
		.streams = { -1, theirs, theirs },
		.folder_fd = folder < 0 ? 0 : folder,
		.dies_with_us = true,
	};
	const uint64_t deadline_ms = clock_ms() + (uint64_t)MAX_MINUTES * 60 * 1000;

	if (child_start(&plan, &pid) != ERR_NONE)
		return FAIL_SYS(why, "cannot start %s", path);
	fd_drop(&theirs);

	const err_t err = child_collect(pid, ours, MAX_OUTPUT_BYTES, deadline_ms, output, &status);

	if (err != ERR_NONE)
		why_format_errno(why, "gave up on %s", argv[0]);
	else if (status != 0)
		return FAIL(why, ERR_SYS, "%s failed: %.*s", argv[0],
			    CURSOR_ARGS(last_line(buf_view(output))));
	return err;
}
