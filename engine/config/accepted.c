/* An acceptance is a copy of the file, kept at its own path below the configuration's folder. */
#include "base/files.h"
#include "base/replace.h"
#include "config/config.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

static int open_store(const struct project_file *file, bool make)
{
	AUTO_BUF struct buf path = { 0 };
	char folder[PATH_MAX];

	errno = ENOENT;
	if (!config_folder(folder))
		return -1;
	buf_addf(&path, "%s/" CONFIG_ACCEPTED "%s", folder, file->folder);
	if (path.failed || (make && tree_make(AT_FDCWD, buf_text(&path), S_IRWXU) != ERR_NONE))
		return -1;
	return open(buf_text(&path), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
}

err_t project_file_read(struct project_file *file, struct why *why)
{
	struct stat status;

	(void)snprintf(file->path, sizeof file->path, "%s/" CONFIG_PROJECT_FILE, file->folder);
	file->text.secret = true;
	buf_truncate(&file->text, 0);
	/* Anyone may have left it there, so a pipe or a device is not even opened. */
	if (stat(file->path, &status) < 0)
		return FAIL_SYS(why, "cannot read %s", file->path);
	if (!S_ISREG(status.st_mode) || status.st_size > POLICY_MAX_FILE_BYTES)
		return FAIL(why, ERR_REFUSED, "%s is not a plain file of at most %d MiB",
			    file->path, POLICY_MAX_FILE_BYTES >> 20);

	AUTO_FD int fd = open(file->path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);

	if (fd < 0 || fd_read_all(fd, POLICY_MAX_FILE_BYTES, &file->text))
		return FAIL_SYS(why, "cannot read %s", file->path);
	return ERR_NONE;
}

enum acceptance project_file_acceptance(const struct project_file *file)
{
	AUTO_FD int store = open_store(file, false);
	bool same;

	if (store < 0 || tree_compare(store, CONFIG_PROJECT_FILE, buf_view(&file->text), &same))
		return ACCEPTED_NEVER;
	return same ? ACCEPTED : ACCEPTED_OTHERWISE;
}

err_t project_file_accept(const struct project_file *file, struct why *why)
{
	AUTO_FD int store = open_store(file, true);

	if (store < 0 || replacement_write(store, CONFIG_PROJECT_FILE, buf_view(&file->text), true))
		return FAIL_SYS(why, "cannot keep the acceptance in $XDG_CONFIG_HOME/postern");
	return ERR_NONE;
}

err_t project_file_forget(const struct project_file *file, struct why *why)
{
	AUTO_FD int store = open_store(file, false);

	if (store >= 0 && unlinkat(store, CONFIG_PROJECT_FILE, 0) == 0)
		return ERR_NONE;
	if (errno == ENOENT)
		return FAIL(why, ERR_REFUSED, "%s/" CONFIG_PROJECT_FILE " was not accepted",
			    file->folder);
	return FAIL_SYS(why, "cannot remove the acceptance from $XDG_CONFIG_HOME/postern");
}
