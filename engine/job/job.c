#include "job/job.h"

#include "base/child.h"
#include "base/fd.h"
#include "base/say.h"
#include "job/supervisor.h"
#include "path/protocol.h"

static err_t remove_unless_kept(const struct job *job, struct why *why)
{
	if (job->context.discarded)
		return run_folder_remove_confined(&job->run, why);
	return job->recorded && job->request->save ? ERR_NONE : run_folder_remove(&job->run, why);
}

/* A tunnel ends with its path process, so what the job sent last must be out by then. */
static void end_path(struct job *job)
{
	int status;

	if (job->context.path_program && job->recorded && !job->stop_code)
		(void)!child_wait(job->path_pid, clock_ms() + PATH_LINGER_MS, &status);
	else
		(void)child_end(job->path_pid, SIGKILL);
}

static void release(struct job *job, int code)
{
	struct why why;

	parts_close(job);
	wall_fini(&job->wall);
	terminal_fini(&job->terminal);
	streams_fini(&job->streams);
	display_fini(&job->display);
	channel_fini(&job->doors);
	(void)child_end(job->doors_pid, SIGKILL);
	end_path(job);
	channel_fini(&job->path);
	/* After a whole run the signer only syncs, and we do not wait for that. */
	if (!job->recorded)
		(void)child_end(job->signer.pid, SIGKILL);
	signer_link_fini(&job->signer);
	if (job->wall_self)
		job->ops->free(job->wall_self);
	if (job->run.fd >= 0 && remove_unless_kept(job, &why) != ERR_NONE)
		say("%s", why.text);
	run_folder_close(&job->run);
	EACH_PART(job, free, i)
		CALL_PART(job, free, i, code);
	strings_fini(&job->context.notes);
	strings_fini(&job->closing_lines);
	fd_drop(&job->out_fd);
	fd_drop(&job->context.signal_fd);
	strings_fini(&job->argv);
	strings_fini(&job->variables);
	view_fini(&job->view);
	name_files_fini(&job->name_files);
	if (job->context.loop)
		event_base_free(job->context.loop);
}

int job_run(const struct job_request *request)
{
	struct job job = {
		.context = { .job = &job,
			     .request = request,
			     .policy = request->policy,
			     .run = &job.run,
			     .state_folder = job.state_folder,
			     .stop_why = &job.stop_why,
			     .closing_lines = &job.closing_lines,
			     .wall = &job.wall,
			     .view = &job.view,
			     .variables = &job.variables,
			     .doors = &job.doors,
			     .signer = &job.signer.channel,
			     .signal_fd = -1,
			     .folder = job.folder,
			     .trust_folder = job.state_folder,
			     .alarm_fd = -1 },
		.request = request,
		.ops = request->wall,
		.policy = request->policy,
		.run.fd = -1,
		.out_fd = -1,
		.doors.fd = -1,
		.path.fd = -1,
		.signer = NO_LINK,
		.terminal.master = -1,
		.display = { .json = request->json, .terminal = &job.terminal },
	};
	struct why why;

	wall_init(&job.wall);
	streams_init(&job.streams);
	signals_note_inherited(&job);

	int code = job_start(&job, &why);

	if (code == 0)
		job_watch(&job);
	else if (job.recorded)
		job_stop(&job, code, why.text);
	else
		say("%s", why.text);
	if (job.recorded)
		code = job_finish(&job);
	else if (job.context.fetched_in_vain)
		job_record_fetch(&job, code);
	release(&job, code);
	return code;
}
