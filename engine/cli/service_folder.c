#include "cli/service_folder.h"

#include "base/tree.h"
#include "job/state.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

err_t service_folder(const struct arguments *arguments, struct why *why, char out[PATH_MAX])
{
	const char *given = arguments_value(arguments, "state");
	struct stat status;

	if (!given)
		return state_folder(why, out);
	if (tree_make(AT_FDCWD, given, S_IRWXU) != ERR_NONE || !realpath(given, out) ||
	    stat(out, &status) < 0)
		return FAIL_SYS(why, "cannot make the folder %s", given);
	/* Whoever can write there can put in a key of their own. */
	if (status.st_uid != geteuid() || status.st_mode & (S_IWGRP | S_IWOTH))
		return FAIL(why, ERR_REFUSED, "%s must be a folder that only this user can write",
			    out);
	return ERR_NONE;
}
