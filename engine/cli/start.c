#include "base/child.h"
#include "base/fd.h"
#include "base/program.h"
#include "base/say.h"
#include "cli/job_command.h"

#include <fcntl.h>
#include <unistd.h>

/* The child becomes the box's supervisor. It sends the run's name once the box takes commands. */
static int await_supervisor(pid_t child, int ready_fd)
{
	AUTO_BUF struct buf name = { 0 };
	const uint64_t deadline_ms = clock_ms() + CHILD_IMAGE_MS;
	int status = 0;

	if (fd_read_until(ready_fd, 1024, deadline_ms, &name) == ERR_NONE && name.len > 0) {
		buf_add_u8(&name, '\n');
		return fd_write_all(STDOUT_FILENO, buf_view(&name)) == ERR_NONE ? 0 : EXIT_BROKEN;
	}
	if (child_wait(child, deadline_ms, &status) == ERR_LIMIT)
		say("the box did not start within 6 hours");
	return WIFEXITED(status) ? WEXITSTATUS(status) : EXIT_BROKEN;
}

static int run(const struct arguments *arguments)
{
	int ready[2];
	const pid_t child = pipe2(ready, O_CLOEXEC) < 0 ? -1 : child_fork();
	struct why why;

	if (child < 0) {
		why_format_errno(&why, "cannot start the box's supervisor");
		return say_why(&why, EXIT_BROKEN);
	}
	fd_drop(&ready[child ? 1 : 0]);
	if (child > 0)
		return await_supervisor(child, ready[0]);
	/* A box can live for days, and must not hold a lock or a pipe that it was started with. */
	for (int fd = STDERR_FILENO + 1; fd < ready[1]; fd++)
		(void)close(fd);
	(void)close_range((unsigned)ready[1] + 1, ~0U, 0);
	program_silence_helpers();
	return job_command_run(arguments, (struct job_defaults){ .mode = POLICY_GUARDED,
								 .wall = WALL_FILES,
								 .ready_fd = &ready[1] });
}

const struct command command_start = {
	.usage = "[options]",
	.description =
		"Starts a box with no command of its own, prints its name, and returns. Give it\n"
		"commands with `postern exec`, and end it with `postern stop`.\n",
	.examples = "  postern start --name job --preset npm\n"
		    "  postern exec job -- npm test\n"
		    "  postern stop job && postern diff job\n",
	.flags = job_flags,
	.policy_groups = JOB_POLICY_GROUPS,
	.run = run,
};
