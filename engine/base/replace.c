#include "base/replace.h"

#include "base/fd.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

void replacement_fini(struct replacement *output)
{
	if (output->fd >= 0 && *output->temporary)
		(void)unlink(output->temporary);
	fd_drop(&output->fd);
}

/* A job may have left a link at the path. It is replaced, unless it is one of /dev's own. */
static bool is_stream(const char *path)
{
	struct stat status;

	return lstat(path, &status) == 0 && !S_ISREG(status.st_mode) &&
	       (!S_ISLNK(status.st_mode) || strncmp(path, "/dev/", strlen("/dev/")) == 0);
}

err_t replacement_open(const char *path, struct why *why, struct replacement *output)
{
	uint32_t random = 0;

	*output = (struct replacement){ .fd = -1, .path = path };
	if (is_stream(path))
		output->fd = open(path, O_WRONLY | O_APPEND | O_NOCTTY | O_CLOEXEC);
	else if (fd_random(sizeof random, &random) == ERR_NONE &&
		 snprintf(output->temporary, PATH_MAX, "%s.%08x", path, random) < PATH_MAX)
		output->fd = open(output->temporary, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
	else
		errno = ENAMETOOLONG;
	return output->fd < 0 ? FAIL_SYS(why, "cannot write %s", path) : ERR_NONE;
}

err_t replacement_add(struct replacement *output, struct cursor bytes, struct why *why)
{
	if (fd_write_all(output->fd, bytes) != ERR_NONE)
		return FAIL_SYS(why, "cannot write %s", output->path);
	return ERR_NONE;
}

err_t replacement_publish(struct replacement *output, struct why *why)
{
	if (*output->temporary &&
	    (fsync(output->fd) < 0 || rename(output->temporary, output->path) < 0))
		return FAIL_SYS(why, "cannot write %s", output->path);
	fd_drop(&output->fd);
	return ERR_NONE;
}
