#include "confine/trees.h"

#include "base/files.h"
#include "confine/call.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

static err_t copy(void *context, struct why *why, UNUSED struct buf *answer)
{
	const struct grant *grants = context;

	if (tree_copy(grants[0].folder_fd, ".", grants[1].folder_fd) != ERR_NONE)
		return FAIL(why, ERR_SYS, "%s", strerror(errno));
	return ERR_NONE;
}

static err_t empty(void *context, struct why *why, UNUSED struct buf *answer)
{
	const int folder = ((const struct grant *)context)->folder_fd;
	AUTO_STRINGS struct strings names = { 0 };
	err_t err = tree_list_names(folder, ".", &names);

	for (size_t i = 0; err == ERR_NONE && i < names.count; i++)
		err = tree_remove(folder, names.items[i]);
	return err ? FAIL(why, err, "%s", strerror(errno)) : ERR_NONE;
}

err_t confine_copy(int from, int to, struct why *why)
{
	struct grant grants[] = { { GRANT_READ, NULL, from }, { GRANT_WRITE, NULL, to } };
	const struct confined_call call = { { HELPER_COPIER, grants, COUNT_OF(grants) },
					    copy,
					    grants,
					    .max_ms = CONFINE_TREE_MAX_MS };

	return confine_call(&call, why, NULL);
}

err_t confine_remove(int dir, const char *name, struct why *why)
{
	if (unlinkat(dir, name, 0) == 0 || errno == ENOENT ||
	    unlinkat(dir, name, AT_REMOVEDIR) == 0)
		return ERR_NONE;

	AUTO_FD int folder = errno != ENOTEMPTY || fchmodat(dir, name, S_IRWXU, 0) < 0
				     ? -1
				     : tree_open_folder(dir, name);
	struct grant grant = { GRANT_WRITE, NULL, folder };
	const struct confined_call call = {
		{ HELPER_COPIER, &grant, 1 }, empty, &grant, .max_ms = CONFINE_TREE_MAX_MS
	};

	if (folder >= 0)
		TRY(confine_call(&call, why, NULL));
	if (folder < 0 || unlinkat(dir, name, AT_REMOVEDIR) < 0)
		return FAIL(why, ERR_SYS, "%s", strerror(errno));
	return ERR_NONE;
}
