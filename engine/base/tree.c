#include "base/tree.h"

#include "base/fd.h"
#include "base/strings.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>

err_t tree_make(int dir, const char *path, mode_t mode)
{
	char partial[PATH_MAX];

	if (mkdirat(dir, path, mode) == 0 || errno == EEXIST)
		return ERR_NONE;
	if (errno != ENOENT || cursor_to_text(cursor_of_text(path), sizeof partial, partial))
		return ERR_SYS;
	for (char *slash = strchr(partial, '/'); slash; slash = strchr(slash + 1, '/')) {
		*slash = '\0';
		if (*partial && mkdirat(dir, partial, mode) < 0 && errno != EEXIST)
			return ERR_SYS;
		*slash = '/';
	}
	return mkdirat(dir, path, mode) == 0 || errno == EEXIST ? ERR_NONE : ERR_SYS;
}

/* Unlinks all but folders, and puts those on `pending`. */
static err_t remove_files(int folder, struct strings *pending)
{
	AUTO_FD int copy = openat(folder, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	DIR *listing = copy < 0 ? NULL : fdopendir(copy);
	err_t err = ERR_NONE;

	if (!listing)
		return ERR_SYS;
	(void)fd_move(&copy);
	for (const struct dirent *entry; err == ERR_NONE && (entry = readdir(listing));) {
		const char *name = entry->d_name;

		if (strcmp(name, ".") != 0 && strcmp(name, "..") != 0 &&
		    unlinkat(folder, name, 0) < 0)
			err = errno == EISDIR ? strings_add(pending, name) : ERR_SYS;
	}
	(void)closedir(listing);
	return err;
}

static err_t step_to(int *folder, const char *name)
{
	const int next = openat(*folder, name, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);

	fd_drop(folder);
	*folder = next;
	return next < 0 ? ERR_SYS : ERR_NONE;
}

/* One descriptor at a time, so depth costs nothing. An empty name on the stack means "go up". */
err_t tree_remove(int dir, const char *name)
{
	AUTO_STRINGS struct strings pending = { 0 };

	if (unlinkat(dir, name, 0) == 0 || errno == ENOENT)
		return ERR_NONE;
	if (errno != EISDIR)
		return ERR_SYS;

	AUTO_FD int folder = openat(dir, *name == '/' ? "/" : ".", O_PATH | O_CLOEXEC);

	if (folder < 0)
		return ERR_SYS;
	TRY(strings_add(&pending, name));
	while (pending.count > 0) {
		const char *top = pending.items[pending.count - 1];

		if (*top) {
			if (fchmodat(folder, top, S_IRWXU, 0) < 0 && errno != EPERM)
				return ERR_SYS;
			TRY(step_to(&folder, top));
			TRY(strings_add(&pending, ""));
			TRY(remove_files(folder, &pending));
			continue;
		}
		strings_remove(&pending, pending.count - 1);
		TRY(step_to(&folder, ".."));
		if (unlinkat(pending.count == 1 ? dir : folder, pending.items[pending.count - 1],
			     AT_REMOVEDIR) < 0)
			return ERR_SYS;
		strings_remove(&pending, pending.count - 1);
	}
	return ERR_NONE;
}
