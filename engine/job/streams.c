/* The job's standard streams, from choosing their ways to its last output. */
#include "base/clock.h"
#include "base/fd.h"
#include "base/say.h"
#include "job/supervisor.h"

#include <poll.h>
#include <sys/param.h>
#include <unistd.h>

enum { LAST_OUTPUT_POLL_MS = 1000 };

uint8_t job_choose_streams(struct job *job)
{
	const enum wall_kind wall = job->policy->wall;
	unsigned reopened = 0;

	/* A VM's bridge is a relay already. */
	if (!job->request->argv || wall == WALL_NONE || wall == WALL_VM)
		return 0;

	const bool has_own_terminal = terminal_is_wanted();

	for (int fd = 0; fd < STREAM_COUNT; fd++) {
		if (!has_own_terminal || !isatty(fd))
			job->streams.ways[fd] =
				stream_choose_way(fd, wall_is_box(wall) ? NULL : &job->view);
		reopened |= (unsigned)(job->streams.ways[fd] == STREAM_REOPENED) << fd;
	}
	return (uint8_t)reopened;
}

err_t job_send_streams(struct job *job, int terminal, struct why *why)
{
	int theirs[STREAM_COUNT] = { -1, -1, -1 }, sent[STREAM_COUNT];
	err_t err = streams_start(&job->streams, job->context.loop, theirs);

	/* A file's size limit is then an error of the relay's write, which is reported. */
	(void)signal(SIGXFSZ, SIG_IGN);
	job->started_ms = clock_ms();
	for (int fd = 0; fd < STREAM_COUNT; fd++)
		sent[fd] = theirs[fd] >= 0               ? theirs[fd]
			   : terminal >= 0 && isatty(fd) ? terminal
							 : fd;
	if (err != ERR_NONE)
		err = FAIL_SYS(why, "cannot relay the job's standard streams");
	else if (channel_drain(&job->wall.init, sent, STREAM_COUNT, job->started_ms + JOB_SEND_MS))
		err = FAIL(why, ERR_CLOSED, "init did not start");
	for (int fd = 0; fd < STREAM_COUNT; fd++)
		fd_drop(&theirs[fd]);
	return err;
}

/* A slow reader is waited for as long as the job itself would have been. */
static void await_readers(struct job *job)
{
	const uint64_t limit_ms = 1000 * job->policy->limits.timeout_seconds;
	const struct outlet *outlets = job->streams.outlets;
	uint64_t deadline_ms = limit_ms ? job->started_ms + limit_ms : CLOCK_NEVER;

	while (!streams_flush(&job->streams)) {
		struct pollfd watched[] = {
			{ outlets[0].held.len ? outlets[0].to : -1, POLLOUT, 0 },
			{ outlets[1].held.len ? outlets[1].to : -1, POLLOUT, 0 },
			{ job->context.signal_fd, POLLIN, 0 }
		};

		job->ending_signal = job_take_ending_signal(job) ?: job->ending_signal;
		if (job->stop_code || job->context.stopping || job->ending_signal)
			deadline_ms = MIN(deadline_ms, clock_ms() + JOB_GRACE_MS);
		if (clock_ms() >= deadline_ms) {
			job_note_stop(job,
				      job->ending_signal ? EXIT_SIGNAL_BASE + job->ending_signal
							 : EXIT_LIMIT,
				      "the job's last output was not read in time, and is lost");
			return;
		}
		(void)poll(watched, COUNT_OF(watched), LAST_OUTPUT_POLL_MS);
	}
}

void job_finish_streams(struct job *job)
{
	struct why why;

	await_readers(job);
	for (size_t i = 0; i < COUNT_OF(job->streams.outlets); i++) {
		const struct outlet *outlet = &job->streams.outlets[i];

		if (!outlet->error)
			continue;
		why_format(&why, "cannot write the job's standard %s: %s",
			   outlet->to == STDOUT_FILENO ? "output" : "error",
			   strerror(outlet->error));
		job_note_stop(job, EXIT_BROKEN, why.text);
	}
	streams_fini(&job->streams);
}
