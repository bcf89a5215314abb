#include "base/replace.h"

#include "base/files.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

void replacement_fini(struct replacement *output)
{
	const int saved = errno;

	if (*output->temporary)
		(void)unlinkat(output->dir, output->temporary, 0);
	*output->temporary = '\0';
	fd_drop(&output->fd);
	errno = saved;
}

err_t replacement_begin(int dir, const char *name, struct replacement *output)
{
	*output = (struct replacement){ .dir = dir, .path = name };
	(void)snprintf(output->temporary, PATH_MAX, "%s.new", name);
	(void)unlinkat(dir, output->temporary, 0);
	output->fd = tree_create(dir, output->temporary, 0600);
	return output->fd < 0 ? ERR_SYS : ERR_NONE;
}

err_t replacement_commit(struct replacement *output, bool lasting)
{
	const int dir = output->dir;

	if ((lasting && fsync(output->fd) < 0) || close(fd_move(&output->fd)) < 0 ||
	    renameat(dir, output->temporary, dir, output->path) < 0)
		return ERR_SYS;
	*output->temporary = '\0';
	return lasting && dir != AT_FDCWD && fsync(dir) < 0 ? ERR_SYS : ERR_NONE;
}

err_t replacement_write(int dir, const char *name, struct cursor bytes, bool lasting)
{
	AUTO_REPLACEMENT struct replacement output = NO_REPLACEMENT;

	TRY(replacement_begin(dir, name, &output));
	TRY(fd_write_all(output.fd, bytes));
	return replacement_commit(&output, lasting);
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

	*output = (struct replacement){ .dir = AT_FDCWD, .fd = -1, .path = path };
	if (is_stream(path))
		output->fd = open(path, O_WRONLY | O_APPEND | O_NOCTTY | O_CLOEXEC);
	else if (fd_random(sizeof random, &random) != ERR_NONE)
		output->fd = -1;
	else if (snprintf(output->temporary, PATH_MAX, "%s.%08x", path, random) < PATH_MAX)
		output->fd = tree_create(AT_FDCWD, output->temporary, 0666);
	else
		errno = ENAMETOOLONG;
	if (output->fd >= 0)
		return ERR_NONE;
	*output->temporary = '\0';
	return FAIL_SYS(why, "cannot write %s", path);
}

err_t replacement_add(struct replacement *output, struct cursor bytes, struct why *why)
{
	if (fd_write_all(output->fd, bytes) != ERR_NONE)
		return FAIL_SYS(why, "cannot write %s", output->path);
	return ERR_NONE;
}

err_t replacement_publish(struct replacement *output, struct why *why)
{
	if (*output->temporary && replacement_commit(output, true) != ERR_NONE)
		return FAIL_SYS(why, "cannot write %s", output->path);
	fd_drop(&output->fd);
	return ERR_NONE;
}
