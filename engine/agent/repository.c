#include "agent/agent.h"
#include "base/files.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

/* As for git, another user's does not count. */
static bool is_top(const char *folder)
{
	char path[PATH_MAX + sizeof "/.git"];
	struct stat status;

	(void)snprintf(path, sizeof path, "%s/.git", folder);
	return lstat(path, &status) == 0 && (status.st_uid == geteuid() || geteuid() == 0);
}

void agent_find_repository(const char *folder, char out[PATH_MAX])
{
	char home[PATH_MAX];

	if (!state_home() || !realpath(state_home(), home))
		home[0] = '\0';
	/* A home that is kept in git is no project. */
	for ((void)snprintf(out, PATH_MAX, "%s", folder);
	     strchr(out, '/') && !path_within(home, out); *strrchr(out, '/') = '\0')
		if (is_top(out))
			return;
	out[0] = '\0';
}
