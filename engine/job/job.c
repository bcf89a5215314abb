#include "job/job.h"

#include "base/clock.h"
#include "base/fd.h"
#include "base/say.h"
#include "box/box.h"
#include "secrets/secrets.h"
#include "vm/host/vm.h"

#include <errno.h>
#include <sys/wait.h>
#include <unistd.h>

const char *job_folder(const struct job *job)
{
	return job->box ? box_folder(job->box) : job->folder;
}

const char *job_wall_name(const struct job *job)
{
	return !job->wall.enforced ? "none" : job->vm ? "vm" : job->box ? "files" : "net";
}

void job_send(struct job *job, struct channel *channel, const int *fds, size_t fd_count)
{
	const err_t err = channel->fd < 0
				  ? ERR_CLOSED
				  : channel_drain(channel, fds, fd_count, clock_ms() + JOB_SEND_MS);

	/* A peer that has gone is noticed, and explained, where its channel is read. */
	if (err != ERR_NONE && err != ERR_CLOSED)
		job_stop(job, EXIT_BROKEN,
			 channel == &job->doors ? "the doors do not answer"
						: "init does not answer");
}

void job_explain_start_error(const struct job *job, const char *command, const char *folder,
			     int error, struct why *why)
{
	if (error == INIT_BAD_FOLDER)
		why_format(why, "cannot enter the folder %s", folder);
	else
		why_format(why, "%s: %s", command,
			   error == ENOENT && !strchr(command, '/') ? "command not found"
								    : strerror(error));
	if (job->box && error == ENOENT)
		box_explain_not_found(job->box, command, why);
}

static void reap(pid_t pid)
{
	if (pid <= 0)
		return;
	(void)kill(pid, SIGKILL);
	(void)TEMP_FAILURE_RETRY(waitpid(pid, NULL, 0));
}

static void release(struct job *job, int code)
{
	struct why why;

	control_close(job);

	wall_fini(&job->wall);
	vm_free(job);
	terminal_fini(&job->terminal);
	display_fini(&job->display);
	channel_fini(&job->doors);
	reap(job->doors_pid);
	/* After a whole run the signer only syncs, and we do not wait for that. */
	if (!job->recorded)
		reap(job->signer.pid);
	signer_link_fini(&job->signer);
	box_free(job->box);
	secrets_free(job->secrets);
	if (job->run.fd >= 0 && !(job->recorded && job->request->save) &&
	    run_folder_remove(&job->run, &why) != ERR_NONE)
		say("%s", why.text);
	run_folder_close(&job->run);
	control_fini(job, code);
	strings_fini(&job->closing_lines);
	fd_drop(&job->out_fd);
	fd_drop(&job->signal_fd);
	strings_fini(&job->argv);
	strings_fini(&job->variables);
	view_fini(&job->view);
	if (job->loop)
		event_base_free(job->loop);
}

int job_run(const struct job_request *request)
{
	struct job job = {
		.request = request,
		.policy = request->policy,
		.run.fd = -1,
		.out_fd = -1,
		.signal_fd = -1,
		.doors.fd = -1,
		.control.fd = -1,
		.signer = NO_LINK,
		.terminal.master = -1,
		.display = { .json = request->json, .terminal = &job.terminal },
	};
	struct why why;

	TAILQ_INIT(&job.control.calls);
	wall_init(&job.wall);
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
	release(&job, code);
	return code;
}
