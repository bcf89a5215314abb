/* Landlock behind the mounts: what lies outside the box's root stays shut, however it is reached.
 */
#include "box/root/root.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/landlock.h>
#include <stdio.h>
#include <unistd.h>

#define RUN_FILE (LANDLOCK_ACCESS_FS_READ_FILE | LANDLOCK_ACCESS_FS_EXECUTE)
#define WRITE_FILE (LANDLOCK_ACCESS_FS_WRITE_FILE | LANDLOCK_FS_TRUNCATE)
/* The right to resolve a Unix socket is about those made outside, so no folder gets it. */
#define CHANGE (~LANDLOCK_FS_RESOLVE_UNIX)

static err_t grant_descriptor(const struct landlock *landlock, int fd, uint64_t rights,
			      struct why *why)
{
	char path[32];

	(void)snprintf(path, sizeof path, "/proc/self/fd/%d", fd);

	const err_t err = landlock_grant(landlock, path, rights, why);

	/* A pipe, a socket or a memfd, none of which Landlock guards. */
	return err != ERR_NONE && errno == EBADFD ? ERR_NONE : err;
}

/* So that a terminal opens again as /dev/stdout, for no more than the stream itself allows. */
static err_t grant_stream(const struct landlock *landlock, int fd, struct why *why)
{
	const int flags = fcntl(fd, F_GETFL), mode = flags & O_ACCMODE;

	if (flags < 0 || !isatty(fd))
		return ERR_NONE;
	return grant_descriptor(landlock, fd,
				(mode == O_WRONLY ? 0 : LANDLOCK_ACCESS_FS_READ_FILE) |
					(mode == O_RDONLY ? 0 : WRITE_FILE),
				why);
}

err_t box_root_grant(const struct private_view *self, const struct landlock *landlock,
		     struct why *why)
{
	const struct box_root *root = (const struct box_root *)self;

	TRY(landlock_grant(landlock, "/", RUN_FILE | LANDLOCK_ACCESS_FS_READ_DIR, why));
	if (root->image.lower)
		TRY(landlock_grant(landlock, "/", CHANGE, why));
	TRY(landlock_grant(landlock, "/dev", WRITE_FILE, why));
	TRY(landlock_grant(landlock, "/proc", WRITE_FILE, why));
	for (size_t i = 0; i < root->mount_count; i++)
		if (root->mounts[i].kind != BOX_SHOWN && root->mounts[i].kind != BOX_LINK)
			TRY(landlock_grant(landlock, root->mounts[i].target, CHANGE, why));
	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
		TRY(grant_stream(landlock, fd, why));
	return grant_descriptor(landlock, root->init_program_fd, RUN_FILE, why);
}
