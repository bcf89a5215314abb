#include "wall/view.h"

#include "base/fd.h"
#include "confine/mount.h"

#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MAX_CONFIG_BYTES = 1 << 20 };

void view_fini(struct view *view)
{
	strings_fini(&view->hidden);
	strings_fini(&view->read_only);
	while (view->file_count > 0) {
		struct shown_file *file = &view->files[--view->file_count];

		free(file->path);
		buf_fini(&file->content);
	}
}

err_t view_add_file(struct view *view, const char *path, struct cursor content)
{
	if (view->file_count == VIEW_MAX_FILES)
		return ERR_LIMIT;

	struct shown_file *file = &view->files[view->file_count++];

	*file = (struct shown_file){ .path = strdup(path) };
	buf_add_cursor(&file->content, content);
	return file->path ? buf_status(&file->content) : ERR_MEMORY;
}

/* Only the line for hosts changes, so that users and groups resolve as they do outside. */
static err_t add_nsswitch(struct view *view)
{
	AUTO_BUF struct buf theirs = { 0 };
	AUTO_BUF struct buf ours = { 0 };
	struct cursor line;

	if (fd_read_file(AT_FDCWD, "/etc/nsswitch.conf", MAX_CONFIG_BYTES, &theirs) != ERR_NONE)
		buf_fini(&theirs);
	buf_add_u8(&theirs, '\n');
	for (struct cursor rest = buf_view(&theirs);
	     cursor_until(&rest, '\n', &line) == ERR_NONE;) {
		line = cursor_trim(line);
		if (line.left > 0 && !cursor_eat(&line, "hosts"))
			buf_addf(&ours, "%.*s\n", CURSOR_ARGS(line));
	}
	buf_add_text(&ours, "hosts: files dns\n");
	TRY(buf_status(&theirs));
	TRY(buf_status(&ours));
	return view_add_file(view, "/etc/nsswitch.conf", buf_view(&ours));
}

/* Root's files look like nobody's from inside, and ssh dies on an included file of nobody's. */
static err_t add_ssh_includes(struct view *view)
{
	glob_t found;
	err_t err = ERR_NONE;

	if (geteuid() == 0 || glob("/etc/ssh/ssh_config.d/*", GLOB_NOSORT, NULL, &found) != 0)
		return ERR_NONE;
	for (size_t i = 0; err == ERR_NONE && i < found.gl_pathc; i++) {
		AUTO_BUF struct buf text = { 0 };

		if (fd_read_file(AT_FDCWD, found.gl_pathv[i], MAX_CONFIG_BYTES, &text) == ERR_NONE)
			err = view_add_file(view, found.gl_pathv[i], buf_view(&text));
	}
	globfree(&found);
	return err;
}

err_t view_add_system_files(struct view *view, struct cursor hosts, struct why *why)
{
	err_t err = view_add_file(view, "/etc/resolv.conf",
				  cursor_of_text("nameserver 127.0.0.1\noptions ndots:0\n"));

	if (err == ERR_NONE)
		err = view_add_file(view, "/etc/hosts", hosts);
	if (err == ERR_NONE)
		err = add_nsswitch(view);
	if (err == ERR_NONE)
		err = add_ssh_includes(view);
	if (err == ERR_LIMIT)
		return FAIL(why, err,
			    "/etc/ssh/ssh_config.d holds too many files: merge some, so that "
			    "the job is shown at most %d copies",
			    VIEW_MAX_FILES);
	return err == ERR_NONE ? ERR_NONE : FAIL_MEMORY(why);
}

err_t view_show_files(const struct view *view, const char *scratch, const char *root,
		      struct why *why)
{
	for (size_t i = 0; i < view->file_count; i++) {
		const struct shown_file *file = &view->files[i];
		char source[PATH_MAX], target[PATH_MAX];
		struct stat status;

		(void)snprintf(source, sizeof source, "%s/shown-%zu", scratch, i);
		(void)snprintf(target, sizeof target, "%s%s", root, file->path);
		if (lstat(target, &status) < 0 && errno == ENOENT)
			continue;

		AUTO_FD int fd = open(source, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0444);

		if (fd < 0 || fd_write_all(fd, buf_view(&file->content)) != ERR_NONE)
			return FAIL_SYS(why, "cannot write the job's copy of %s", file->path);
		TRY(mount_bind(source, target, MOUNT_ATTR_RDONLY, why));
	}
	return ERR_NONE;
}
