#include "vm/bridge/changes.h"

#include "base/fd.h"
#include "base/tree.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

/* A file takes its name only when it is whole, since we may be killed at any time. */
#define PART ".postern-part"

void vm_changes_init(struct vm_changes *changes, const struct strings *writable)
{
	*changes = (struct vm_changes){ .writable = writable, .file_fd = -1, .folder_fd = -1 };
}

static void drop_file(struct vm_changes *changes)
{
	if (changes->folder_fd >= 0)
		(void)unlinkat(changes->folder_fd, PART, 0);
	fd_drop(&changes->folder_fd);
	fd_drop(&changes->file_fd);
}

void vm_changes_fini(struct vm_changes *changes)
{
	drop_file(changes);
	buf_fini(&changes->path);
	buf_fini(&changes->first_failure);
}

static void note_failure(struct vm_changes *changes)
{
	if (changes->failures++ == 0)
		buf_addf(&changes->first_failure, "%s: %s", buf_text(&changes->path),
			 strerror(errno));
	drop_file(changes);
}

static bool set_time(int dir, const char *name, uint64_t seconds)
{
	const struct timespec times[] = { { .tv_nsec = UTIME_OMIT },
					  { .tv_sec = (time_t)seconds } };

	return (name ? utimensat(dir, name, times, AT_SYMLINK_NOFOLLOW) : futimens(dir, times)) ==
	       0;
}

static bool close_file(struct vm_changes *changes)
{
	const int fd = changes->file_fd, folder = changes->folder_fd;
	const char *name = strrchr(buf_text(&changes->path), '/') + 1;

	/* It may end in a hole. */
	return ftruncate(fd, lseek(fd, 0, SEEK_CUR)) == 0 &&
	       set_time(fd, NULL, changes->file_modified_seconds) &&
	       close(fd_move(&changes->file_fd)) == 0 &&
	       (folder < 0 || renameat(folder, PART, folder, name) == 0);
}

static void end_file(struct vm_changes *changes)
{
	if (changes->file_fd >= 0 && !close_file(changes))
		note_failure(changes);
	fd_drop(&changes->folder_fd);
}

/* An earlier change may have put a link on the way, to lead this one elsewhere. */
static int open_parent(const char *path, const char **name)
{
	const struct open_how how = { .flags = O_PATH | O_DIRECTORY | O_CLOEXEC,
				      .resolve = RESOLVE_NO_SYMLINKS };
	char parent[PATH_MAX];

	*name = strrchr(path, '/') + 1;
	if (cursor_to_text(cursor_of(path, (size_t)(*name - path)), sizeof parent, parent))
		return -1;
	return (int)syscall(SYS_openat2, AT_FDCWD, parent, &how, sizeof how);
}

/* It stays open to its owner, or what follows could not be written into it. */
static bool make_folder(int dir, const char *name, mode_t found, mode_t permissions)
{
	if (!S_ISDIR(found) && mkdirat(dir, name, S_IRWXU) < 0)
		return false;
	return fchmodat(dir, name, permissions | S_IRWXU, 0) == 0;
}

/* A file that is a mount of its own cannot be replaced, so it is written in place. */
static bool make_file(struct vm_changes *changes, int *dir, const char *name, mode_t permissions)
{
	const bool in_place = strings_has(changes->writable, buf_text(&changes->path));

	changes->file_fd =
		openat(*dir, in_place ? name : PART,
		       O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC, S_IRUSR | S_IWUSR);
	changes->folder_fd = in_place ? -1 : fd_move(dir);
	return changes->file_fd >= 0 && fchmod(changes->file_fd, permissions) == 0;
}

static bool write_change(struct vm_changes *changes, const struct vm_change *change)
{
	const char *name;
	AUTO_FD int dir = open_parent(change->path, &name);
	struct stat found = { .st_mode = 0 };

	if (dir < 0 || (fstatat(dir, name, &found, AT_SYMLINK_NOFOLLOW) < 0 && errno != ENOENT))
		return false;

	const bool stays = (change->kind == VM_FOLDER && S_ISDIR(found.st_mode)) ||
			   (change->kind == VM_FILE && S_ISREG(found.st_mode));

	if (found.st_mode && !stays && tree_remove(dir, name) != ERR_NONE)
		return false;
	if (change->kind == VM_FOLDER)
		return make_folder(dir, name, found.st_mode, change->permissions);
	if (change->kind == VM_FILE)
		return make_file(changes, &dir, name, change->permissions);
	return change->kind == VM_REMOVED || (symlinkat(change->target, dir, name) == 0 &&
					      set_time(dir, name, change->modified_seconds));
}

static err_t take_change(struct vm_changes *changes, struct cursor body)
{
	struct vm_change change;

	TRY(vm_change_get(body, &change));
	/* The file may have moved to the very place that could not be written. */
	if (change.kind == VM_REMOVED && changes->failures > 0)
		return ERR_NONE;
	buf_truncate(&changes->path, 0);
	buf_add_text(&changes->path, change.path);
	TRY(buf_status(&changes->path));
	changes->file_modified_seconds = change.modified_seconds;
	if (!write_change(changes, &change))
		note_failure(changes);
	return ERR_NONE;
}

static void take_content(struct vm_changes *changes, uint32_t hole_bytes, struct cursor bytes)
{
	if (changes->file_fd >= 0 && (lseek(changes->file_fd, hole_bytes, SEEK_CUR) < 0 ||
				      fd_write_all(changes->file_fd, bytes) != ERR_NONE))
		note_failure(changes);
}

err_t vm_changes_take(struct vm_changes *changes, const struct vm_frame *frame)
{
	if (frame->type == VM_CONTENT)
		take_content(changes, frame->id, frame->body);
	else
		end_file(changes);
	return frame->type == VM_CHANGE ? take_change(changes, frame->body) : ERR_NONE;
}
