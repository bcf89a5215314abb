/* Calls into the tables of job/part.h that more than one of the supervisor's files makes. */
#include "job/supervisor.h"

#include <errno.h>

const struct wall_ops no_wall = { .name = "none" }, net_wall = { .name = "net" };

void *job_part(const struct job *job, const struct job_part *part)
{
	for (size_t i = 0; i < JOB_MAX_PARTS; i++)
		if (job->request->parts[i] == part)
			return job->part_selves[i];
	return NULL;
}

bool parts_deliver(struct job *job, uint64_t ticket, struct cursor answer)
{
	EACH_PART(job, deliver, i)
		if (CALL_PART(job, deliver, i, ticket, answer))
			return true;
	return false;
}

void parts_close(struct job *job)
{
	EACH_PART(job, close, i)
		CALL_PART(job, close, i);
}

void job_explain_start_error(const struct job *job, const char *command, const char *folder,
			     int error, struct why *why)
{
	if (error == INIT_BAD_FOLDER)
		why_format(why, "cannot enter the folder %s", folder);
	else if (error == INIT_NO_INTERPRETER)
		why_format(why,
			   "%s is there, but its interpreter or loader is not; check a script's #! "
			   "line, and that it has no Windows (CRLF) line ends",
			   command);
	else
		why_format(why, "%s: %s", command,
			   error == ENOENT && !strchr(command, '/') ? "command not found"
								    : strerror(error));
	if (error == ENOENT && job->ops->explain_not_found)
		job->ops->explain_not_found(job->wall_self, command, why);
}
