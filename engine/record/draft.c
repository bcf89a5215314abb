#include "record/draft.h"

#include "base/fd.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

void draft_fini(struct draft *draft)
{
	if (draft->fd >= 0 && *draft->temporary)
		(void)unlink(draft->temporary);
	fd_drop(&draft->fd);
}

/* A job may have left a link at the path. It is replaced, unless it is one of /dev's own. */
static bool is_stream(const char *path)
{
	struct stat status;

	return lstat(path, &status) == 0 && !S_ISREG(status.st_mode) &&
	       (!S_ISLNK(status.st_mode) || strncmp(path, "/dev/", strlen("/dev/")) == 0);
}

err_t draft_open(const char *path, struct why *why, struct draft *draft)
{
	uint32_t random = 0;

	*draft = (struct draft){ .fd = -1, .path = path };
	if (is_stream(path))
		draft->fd = open(path, O_WRONLY | O_APPEND | O_NOCTTY | O_CLOEXEC);
	else if (fd_random(sizeof random, &random) == ERR_NONE &&
		 snprintf(draft->temporary, PATH_MAX, "%s.%08x", path, random) < PATH_MAX)
		draft->fd = open(draft->temporary, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
	else
		errno = ENAMETOOLONG;
	return draft->fd < 0 ? FAIL_SYS(why, "cannot write %s", path) : ERR_NONE;
}

err_t draft_add(struct draft *draft, struct cursor bytes, struct why *why)
{
	if (fd_write_all(draft->fd, bytes) != ERR_NONE)
		return FAIL_SYS(why, "cannot write %s", draft->path);
	return ERR_NONE;
}

err_t draft_publish(struct draft *draft, struct why *why)
{
	if (*draft->temporary &&
	    (fsync(draft->fd) < 0 || rename(draft->temporary, draft->path) < 0))
		return FAIL_SYS(why, "cannot write %s", draft->path);
	fd_drop(&draft->fd);
	return ERR_NONE;
}
