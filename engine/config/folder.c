/* Where the configuration is, and how it is kept from a job. */
#include "base/files.h"
#include "config/config.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

/* The folder's own entries, and those of its folders, such as the agents' profiles. */
enum { LINK_SEARCH_DEPTH = 2 };

static bool folder_in(const char *base, const char *below, char out[PATH_MAX])
{
	/* The XDG specification says to ignore a relative path. */
	return base && *base == '/' && snprintf(out, PATH_MAX, "%s/%s", base, below) < PATH_MAX;
}

static bool usual_folder(char out[PATH_MAX])
{
	return folder_in(state_home(), ".config/postern", out);
}

bool config_folder(char out[PATH_MAX])
{
	return folder_in(getenv("XDG_CONFIG_HOME"), "postern", out) || usual_folder(out);
}

/* People link these files into a folder of dotfiles, which a cover of ours does not reach. */
static err_t hold_link_targets(const char *folder, unsigned depth, struct view *view,
			       struct why *why)
{
	AUTO_STRINGS struct strings names = { 0 };
	struct stat status;

	if (tree_list_names(AT_FDCWD, folder, &names) != ERR_NONE)
		return errno == ENOENT || errno == ENOTDIR || errno == EACCES
			       ? ERR_NONE
			       : FAIL_SYS(why, "cannot list %s", folder);
	for (size_t i = 0; i < names.count; i++) {
		char path[PATH_MAX];

		if (!folder_in(folder, names.items[i], path) || lstat(path, &status) < 0)
			return FAIL_SYS(why, "cannot look at all of %s", folder);
		if (S_ISLNK(status.st_mode) && access(path, F_OK) < 0)
			return FAIL(why, ERR_REFUSED,
				    "%s is a link to nothing, which a job could fill; remove it",
				    path);
		if (S_ISLNK(status.st_mode) && strings_add(&view->read_only, path) != ERR_NONE)
			return FAIL_MEMORY(why);
		if (depth > 1 && strcmp(names.items[i], CONFIG_ACCEPTED) != 0)
			TRY(hold_link_targets(path, depth - 1, view, why));
	}
	return ERR_NONE;
}

/*
 * Only what exists can be covered, so the folder is made before a job could make it. Where that
 * fails, whatever stands in the way is kept as it is.
 */
static err_t reserve(const char *folder, struct view *view, struct why *why)
{
	char path[PATH_MAX];
	struct stat status;

	if ((tree_make(AT_FDCWD, folder, S_IRWXU) == ERR_NONE && stat(folder, &status) == 0) ||
	    errno == EROFS)
		return ERR_NONE;
	if (errno != EACCES && errno != EPERM && errno != ENOTDIR)
		return FAIL_SYS(why, "cannot make %s, to keep the job from making it", folder);
	(void)snprintf(path, sizeof path, "%s", folder);
	while (lstat(path, &status) < 0 && strrchr(path, '/') != path)
		*strrchr(path, '/') = '\0';
	return strings_add(&view->read_only, path) == ERR_NONE ? ERR_NONE : FAIL_MEMORY(why);
}

static err_t protect(struct job_context *context, const char *folder, struct why *why)
{
	struct stat status;

	if (context->policy->wall == WALL_NET)
		TRY(reserve(folder, context->view, why));
	if (stat(folder, &status) < 0 && errno == EACCES)
		return ERR_NONE;
	if (strings_add(&context->view->hidden, folder) != ERR_NONE)
		return FAIL_MEMORY(why);
	return hold_link_targets(folder, LINK_SEARCH_DEPTH, context->view, why);
}

/* Another XDG_CONFIG_HOME for this run must not lay the usual folder open. */
static err_t protect_both(struct job_context *context, struct why *why, UNUSED void **self)
{
	char folder[PATH_MAX], usual[PATH_MAX];

	if (context->policy->wall == WALL_NONE || !config_folder(folder))
		return ERR_NONE;
	TRY(protect(context, folder, why));
	return usual_folder(usual) && strcmp(usual, folder) != 0 ? protect(context, usual, why)
								 : ERR_NONE;
}

const struct job_part config_part = { .read = protect_both };
