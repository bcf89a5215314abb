/* The process that measures a box's files for the disk limit. */
#include "base/child.h"
#include "base/files.h"
#include "base/text.h"
#include "box/limits.h"
#include "confine/confine.h"
#include "confine/namespaces.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <unistd.h>

enum { PAUSE_MS = 100, FIRST_MEASURE_MAX_MS = 600000, BLOCK_BYTES = 512, ALARM_FD = 3 };
enum { NEWS_READY = 'r', NEWS_OVER = 'o' };

static bool is_gone(void)
{
	return errno == ENOENT || errno == ENOTDIR || errno == ELOOP;
}

static err_t measure(int dir, const char *name, unsigned depth, uint64_t *total)
{
	AUTO_BUF struct buf listing = { 0 };
	struct folder_entry entry;
	struct stat status;

	if (fstatat(dir, name, &status, AT_SYMLINK_NOFOLLOW) < 0)
		return is_gone() ? ERR_NONE : ERR_SYS;
	/* An empty file costs an inode, and each name of a file bears its share. */
	*total += BLOCK_BYTES *
		  (1 +
		   (uint64_t)status.st_blocks /
			   (S_ISREG(status.st_mode) && status.st_nlink > 1 ? status.st_nlink : 1));
	if (!S_ISDIR(status.st_mode))
		return ERR_NONE;
	if (depth > TREE_MAX_DEPTH)
		return ERR_LIMIT;

	AUTO_FD int folder = tree_open_folder(dir, name);
	const err_t err = folder < 0 ? ERR_SYS : tree_list(folder, &listing);

	if (err != ERR_NONE)
		return err == ERR_SYS && is_gone() ? ERR_NONE : err;
	for (struct cursor rest = buf_view(&listing); tree_next(&rest, &entry);)
		TRY(measure(folder, entry.name, depth + 1, total));
	return ERR_NONE;
}

static err_t measure_all(const struct strings *folders, uint64_t *total)
{
	*total = 0;
	for (size_t i = 0; i < folders->count; i++)
		TRY(measure(AT_FDCWD, folders->items[i], 0, total));
	return ERR_NONE;
}

static err_t tell(uint8_t news)
{
	return fd_write_all(ALARM_FD, cursor_of(&news, 1));
}

/* In a user namespace of its own, it reads even the folders whose modes the job has closed. */
static err_t leave_supervisor(int alarm_fd)
{
	const uid_t uid = geteuid();
	const gid_t gid = getegid();
	struct why unused;

	if (setsid() < 0 || dup2(alarm_fd, ALARM_FD) < 0 || close_range(0, ALARM_FD - 1, 0) < 0 ||
	    close_range(ALARM_FD + 1, ~0U, 0) < 0 || prctl(PR_SET_DUMPABLE, 1) < 0 ||
	    unshare(CLONE_NEWUSER) < 0)
		return ERR_SYS;
	return namespaces_map_ids(uid, gid, &unused);
}

static err_t confine_to(const struct strings *folders)
{
	AUTO_FREE struct grant *grants = calloc(folders->count + 1, sizeof *grants);
	struct why unused;

	if (!grants)
		return ERR_MEMORY;
	for (size_t i = 0; i < folders->count; i++)
		grants[i] = (struct grant){ GRANT_READ, folders->items[i], 0 };
	return confine_enter(&(struct confinement){ HELPER_WALKER, grants, folders->count },
			     &unused);
}

static err_t watch(const struct strings *folders, uint64_t bytes, int alarm_fd)
{
	struct pollfd supervisor_gone = { .fd = ALARM_FD };
	uint64_t first, now;

	TRY(leave_supervisor(alarm_fd));
	TRY(confine_to(folders));
	TRY(measure_all(folders, &first));
	TRY(tell(NEWS_READY));
	/* It rests as long as it worked, so that a big tree does not take a whole processor. */
	for (uint64_t took_ms = 0; poll(&supervisor_gone, 1, (int)(PAUSE_MS + took_ms)) <= 0;) {
		const uint64_t start_ms = clock_ms();

		TRY(measure_all(folders, &now));
		if (now > first && now - first > bytes)
			return tell(NEWS_OVER);
		took_ms = clock_ms() - start_ms;
	}
	return ERR_NONE;
}

static uint8_t hear(int fd)
{
	uint8_t news;

	return TEMP_FAILURE_RETRY(read(fd, &news, 1)) == 1 ? news : 0;
}

err_t box_meter_start(const struct strings *folders, uint64_t bytes, struct why *why, pid_t *pid,
		      int *alarm_fd)
{
	int ends[2];

	if (pipe2(ends, O_CLOEXEC | O_NONBLOCK) < 0)
		return FAIL_SYS(why, "cannot start to measure the box's files");
	*alarm_fd = ends[0];
	*pid = child_fork();
	if (*pid == 0)
		confine_exit(watch(folders, bytes, ends[1]) != ERR_NONE);
	fd_drop(&ends[1]);
	if (*pid < 0 || fd_wait(*alarm_fd, POLLIN, clock_ms() + FIRST_MEASURE_MAX_MS) != ERR_NONE ||
	    hear(*alarm_fd) != NEWS_READY)
		return FAIL(
			why, ERR_CLOSED,
			"the limit on disk cannot be enforced: the box's files cannot be measured");
	return ERR_NONE;
}

void box_meter_why(int alarm_fd, uint64_t bytes, struct why *why)
{
	AUTO_BUF struct buf size = { 0 };

	text_add_size(&size, bytes);
	if (hear(alarm_fd) == NEWS_OVER)
		why_format(why, "the job's files grew by more than %s; --disk raises the limit",
			   buf_text(&size));
	else
		why_format(why,
			   "the job's files can no longer be measured for the limit on disk, as "
			   "when folders are over %d deep",
			   TREE_MAX_DEPTH);
}
