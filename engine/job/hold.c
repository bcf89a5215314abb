/* Signalling, freezing and winding down the job's processes. */
#include "base/clock.h"
#include "job/supervisor.h"

#include <sys/socket.h>

void job_signal(struct job *job, uint32_t id, int number, bool whole_group)
{
	if (job->ops->signal && id == INIT_EVERYONE && (number == SIGSTOP || number == SIGCONT))
		job->ops->signal(job->wall_self, number);
	init_note_put(&job->wall.init, INIT_SIGNAL,
		      (struct init_note){ id, (uint32_t)number, whole_group });
	job_send(job, &job->wall.init, NULL, 0);
}

enum freeze job_freeze(struct job *job)
{
	if (job->wall.enforced && !job->ops->signal &&
	    freezer_freeze(&job->freezer, job->wall.init_pid) == ERR_NONE)
		return FREEZE_CGROUP;
	job_signal(job, INIT_EVERYONE, SIGSTOP, true);
	return job->ops->signal ? FREEZE_SIGNAL_OUTSIDE : FREEZE_SIGNAL;
}

void job_thaw(struct job *job)
{
	if (job->freezer.on)
		freezer_thaw(&job->freezer);
	else if (job->context.hold != HOLD_OFF)
		job_signal(job, INIT_EVERYONE, SIGCONT, true);
	job->context.hold = HOLD_OFF;
}

static void on_grace_over(UNUSED evutil_socket_t fd, UNUSED short what, void *context)
{
	((struct job *)context)->over = true;
}

void job_wind_down(struct job *job)
{
	const struct timeval grace = clock_interval(JOB_GRACE_MS);

	if (job->context.stopping || job->over)
		return;
	job->context.stopping = true;
	/* With their channel gone, the doors cut every connection and exit. */
	(void)event_del(job->watches[WATCH_DOORS]);
	(void)shutdown(job->doors.fd, SHUT_WR);
	while (channel_await(&job->doors, clock_ms() + JOB_GRACE_MS, &(struct message){ 0 }) ==
	       ERR_NONE)
		;
	channel_fini(&job->doors);
	if (!job->stop_code)
		journal_event(job, "job.stop", &(struct buf){ 0 });
	job_thaw(job);
	job_signal(job, INIT_EVERYONE, SIGTERM, true);
	job->over |=
		event_base_once(job->context.loop, -1, EV_TIMEOUT, on_grace_over, job, &grace) < 0;
}

void job_leave_user(struct job *job)
{
	job_thaw(job);
	terminal_drain(&job->terminal);
	terminal_release(&job->terminal);
	parts_close(job);
}
