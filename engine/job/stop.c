/* Ending a run against the job's will. */
#include "base/clock.h"
#include "base/say.h"
#include "job/supervisor.h"

void job_note_stop(struct job *job, int code, const char *reason)
{
	if (job->stop_code)
		return;
	job->stop_code = code;
	why_format(&job->stop_why, "%s", reason);
}

void job_stop(struct job *job, int code, const char *reason)
{
	job_note_stop(job, code, reason);
	job->over = true;
}

void job_send(struct job *job, struct channel *channel, const int *fds, size_t fd_count)
{
	const err_t err = channel->fd < 0
				  ? ERR_CLOSED
				  : channel_drain(channel, fds, fd_count, clock_ms() + JOB_SEND_MS);

	/* A peer that has gone is noticed, and explained, where its channel is read. */
	if (err != ERR_NONE && err != ERR_CLOSED)
		job_stop(job, EXIT_BROKEN,
			 channel == &job->doors  ? "the doors do not answer"
			 : channel == &job->path ? "the path process stalled"
						 : "init does not answer");
}
