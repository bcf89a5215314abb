#include "image/helper.h"

#include "base/clock.h"
#include "base/fd.h"
#include "base/say.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MAX_OUTPUT_BYTES = 1 << 20, MAX_MINUTES = 60, STEP_BYTES = 4096, LAST_WORDS_BYTES = 400 };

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

static _Noreturn void become(const char *path, const char *const argv[], int folder, int output)
{
	const int nothing = open("/dev/null", O_RDONLY | O_CLOEXEC);
	sigset_t none;

	(void)sigemptyset(&none);
	if (prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 && sigprocmask(SIG_SETMASK, &none, NULL) == 0 &&
	    (folder < 0 || fchdir(folder) == 0) && dup2(nothing, STDIN_FILENO) >= 0 &&
	    dup2(output, STDOUT_FILENO) >= 0 && dup2(output, STDERR_FILENO) >= 0)
		execv(path, (char *const *)argv);
	_exit(EXIT_CANNOT_RUN);
}

static err_t collect(int fd, struct buf *output)
{
	const uint64_t deadline_ms = clock_ms() + (uint64_t)MAX_MINUTES * 60 * 1000;
	uint8_t piece[STEP_BYTES];

	while (output->len < MAX_OUTPUT_BYTES) {
		TRY(fd_wait(fd, POLLIN, deadline_ms));

		const ssize_t n = TEMP_FAILURE_RETRY(read(fd, piece, sizeof piece));

		if (n <= 0)
			return n == 0 ? buf_status(output) : ERR_SYS;
		buf_add(output, piece, (size_t)n);
	}
	errno = EFBIG;
	return ERR_LIMIT;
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
	int ends[2], status = 0;

	if (!find(argv[0], path))
		return FAIL(why, ERR_REFUSED, "%s is missing; install the package %s", argv[0],
			    package);
	if (pipe2(ends, O_CLOEXEC) < 0)
		return FAIL_SYS(why, "cannot start %s", path);

	AUTO_FD int ours = ends[0];
	AUTO_FD int theirs = ends[1];
	const pid_t pid = fork();

	if (pid < 0)
		return FAIL_SYS(why, "cannot start %s", path);
	if (pid == 0)
		become(path, argv, folder, theirs);
	fd_drop(&theirs);

	const err_t err = collect(ours, output);

	if (err != ERR_NONE) {
		why_format_errno(why, "gave up on %s", argv[0]);
		(void)kill(pid, SIGKILL);
	}
	if (TEMP_FAILURE_RETRY(waitpid(pid, &status, 0)) < 0)
		return FAIL_SYS(why, "cannot wait for %s", argv[0]);
	if (err == ERR_NONE && status != 0)
		return FAIL(why, ERR_SYS, "%s failed: %.*s", argv[0],
			    CURSOR_ARGS(last_line(buf_view(output))));
	return err;
}
