/* The file that --out names. */
#include "base/files.h"
#include "job/supervisor.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

static bool is_in_state_folder(const struct job *job, const char *path)
{
	const char *slash = strrchr(path, '/');
	char given[PATH_MAX], folder[PATH_MAX], state[PATH_MAX];

	(void)snprintf(given, sizeof given, "%.*s.", slash ? (int)(slash + 1 - path) : 0, path);
	return realpath(given, folder) && realpath(job->state_folder, state) &&
	       path_within(folder, state);
}

/* An earlier job may have left a link at the path, or on the way, to have us empty the key. */
static err_t open_without_links(struct job *job, const char *path, struct why *why)
{
	const bool is_stream = path_within(path, "/dev") || path_within(path, "/proc");

	if (is_in_state_folder(job, path))
		return FAIL(why, ERR_REFUSED, "--out %s is in the state folder; name another",
			    path);
	job->out_fd = open(path,
			   O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC | O_NOCTTY |
				   (is_stream && !path_within(path, "/dev/shm") ? 0 : O_NOFOLLOW),
			   0600);
	if (job->out_fd < 0 && errno == ELOOP)
		return FAIL(why, ERR_REFUSED, "--out %s is a link; name the file itself", path);
	return job->out_fd < 0 ? FAIL_SYS(why, "cannot write to --out %s", path) : ERR_NONE;
}

static bool is_among(int fd, const struct strings *paths)
{
	struct stat own, other;

	for (size_t i = 0; i < paths->count; i++)
		if (fstat(fd, &own) == 0 && stat(paths->items[i], &other) == 0 &&
		    own.st_dev == other.st_dev && own.st_ino == other.st_ino)
			return true;
	return false;
}

err_t out_file_open(struct job *job, struct why *why)
{
	const struct job_request *request = job->request;

	if (!request->out_file)
		return ERR_NONE;
	TRY(open_without_links(job, request->out_file, why));
	if (is_among(job->out_fd, &job->policy->files))
		return FAIL(why, ERR_REFUSED,
			    "--out would overwrite the policy file; name another");
	if (is_among(job->out_fd, &job->policy->password_files))
		return FAIL(why, ERR_REFUSED, "--out would overwrite a path's keys; name another");
	return ERR_NONE;
}

err_t out_file_empty(const struct job *job, struct why *why)
{
	/* EINVAL: it is a pipe or a terminal. */
	if (job->out_fd >= 0 && ftruncate(job->out_fd, 0) < 0 && errno != EINVAL)
		return FAIL_SYS(why, "cannot empty %s", job->request->out_file);
	return ERR_NONE;
}
