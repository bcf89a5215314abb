/* The job's standard streams, and its last output. */
#include "tests/job/rig.h"

#include <pty.h>

TRIAL(watch, a_stream_gets_a_way_unless_it_is_the_jobs_terminal, .keeps = true)
{
	static const enum wall_kind walls[] = { WALL_NONE, WALL_VM, WALL_FILES, WALL_NET,
						WALL_NET };
	int master, terminal;

	if (openpty(&master, &terminal, NULL, NULL, NULL) < 0)
		trial_skip("no terminal can be made here");
	for (size_t row = 0; row < COUNT_OF(walls); row++) {
		begin();
		policy.wall = walls[row];
		request.argv = row == 4 ? NULL : request.argv;
		CHECK(dup2(init.fd, STDOUT_FILENO) == STDOUT_FILENO);
		CHECK(dup2(terminal, STDERR_FILENO) == STDERR_FILENO);

		const bool chooses = row == 2 || row == 3;
		const enum stream_way way =
			row == 2 ? stream_choose_way(terminal, NULL) : STREAM_AS_IT_IS;

		CHECK(job_choose_streams(&job) >> 1 == (way == STREAM_REOPENED ? 2 : 0));
		CHECK(job.streams.ways[STDOUT_FILENO] ==
		      (chooses ? STREAM_RELAYED : STREAM_AS_IT_IS));
		CHECK(job.streams.ways[STDERR_FILENO] == way);
	}
}

TRIAL(watch, output_that_is_not_read_is_waited_for_as_the_job_would_be, .keeps = true, .rows = 5)
{
	static const char *const wanted[] = {
		"waits 1000 waits 1000 waits 1000 stop 125 the job's last output was not read",
		"waits 1000 stop 125",
		"waits 1000 stop 143",
		"waits 1000 stop 7",
		"stop 124 cannot write the job's standard output: No space",
	};
	int theirs[STREAM_COUNT] = { -1, -1, -1 }, ends[2];

	begin();
	CHECK(!pipe(ends) && dup2(ends[1], STDOUT_FILENO) == STDOUT_FILENO);
	job.streams.ways[STDOUT_FILENO] = STREAM_RELAYED;
	CHECK(!streams_start(&job.streams, job.context.loop, theirs));
	job.context.signal_fd = open("/dev/null", O_RDONLY);
	policy.limits.timeout_seconds = trial_row == 0 ? 2 : 0;
	job.started_ms = 1000;
	job.context.stopping = trial_row == 1;
	job.ending_signal = trial_row == 2 ? SIGTERM : 0;
	job.stop_code = trial_row == 3 ? 7 : 0;
	if (trial_row == 4)
		job.streams.outlets[0].error = ENOSPC;
	else
		CHECK(write(theirs[STDOUT_FILENO], "x", 1) == 1);
	trial_stand_in = stalls;
	(void)WATCHED((job_finish_streams(&job), 0));
	CHECK(!strncmp(outcome(), wanted[trial_row], strlen(wanted[trial_row])));
	CHECK(job.streams.outlets[0].pipe == -1);
}
