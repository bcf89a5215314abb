/* The user's git configuration, less credentials and signing. git reads it, includes and all. */
#include "changes/git.h"

#include "base/files.h"
#include "base/say.h"
#include "box/tools/tools.h"
#include "changes/git_config.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>

/* An include may depend on where the repository lies. */
static void find_git_folder(const char *workspace, struct buf *out)
{
	for (const char *end = strchr(workspace, '\0'); end;
	     end = memrchr(workspace, '/', (size_t)(end - workspace))) {
		buf_truncate(out, 0);
		buf_addf(out, "%.*s/.git", (int)(end - workspace), workspace);
		if (tree_has(AT_FDCWD, buf_text(out)))
			return;
	}
}

/* Starting git takes a while, so it is asked only if it could have something to say. */
static bool has_settings(const struct box *box)
{
	static const char *const places[] = { "$GIT_CONFIG_GLOBAL|~/.gitconfig",
					      "$XDG_CONFIG_HOME/git/config|~/.config/git/config" };
	AUTO_BUF struct buf system = { .secret = true };
	char path[PATH_MAX];
	struct why unused;
	bool found = false;

	for (size_t i = 0; i < COUNT_OF(places); i++) {
		if (!tool_place(places[i], box->home, path) || !tree_has(AT_FDCWD, path))
			continue;
		if (paths_hold(&box->excluded, path))
			return false;
		found = true;
	}
	return found || (tool_read("/etc/gitconfig", &unused, &system) == ERR_NONE &&
			 strcasestr(buf_text(&system), "gpgsign"));
}

/* A file of the home, such as the template for commits, is carried in too. */
static bool provide(void *context, const char *given)
{
	struct box *box = context;
	char path[PATH_MAX], place[PATH_MAX + 2];
	struct stat status;
	struct why why;

	if (given[0] != '/' && given[0] != '~')
		return true;
	if (box_path_spell(box, given, &why, path) != ERR_NONE || stat(path, &status) < 0)
		return false;
	if (box_shows(box, path))
		return true;

	const char *in_home = path_within(path, box->home);

	if (in_home && S_ISREG(status.st_mode) && !strpbrk(in_home, "|~")) {
		(void)snprintf(place, sizeof place, "~/%s", in_home);
		if (box_carry_settings(box,
				       &(struct tool_settings){ place, .rules = { SCRUB_TEXT } },
				       &why) == ERR_NONE &&
		    tree_has(box->home_fd, in_home))
			return true;
	}
	say("git's settings name %s, which is not in the box; --read shows it", path);
	return false;
}

static err_t ask_git(struct box *box, struct why *why, struct git_user_config *config)
{
	AUTO_FD int folder = tree_open_folder(AT_FDCWD, box->workspace_path);
	AUTO_BUF struct buf git_folder = { 0 }, listing = { .secret = true };

	find_git_folder(box->workspace_path, &git_folder);

	const struct git_call call = { .folder_fd = folder,
				       .git_folder = buf_text(&git_folder),
				       .as_user = true,
				       .output = &listing };
	struct why refusal;

	if (GIT(&call, &refusal, "config", "--list", "-z", "--show-scope") != ERR_NONE) {
		say("git's settings are not carried in: %s", refusal.text);
		return ERR_NONE;
	}

	const err_t err = git_config_rewrite_users(buf_view(&listing), config);

	if (err != ERR_NONE)
		return FAIL(why, err, "cannot read git's list of its settings");
	return box_home_put(box, ".gitconfig", &config->text, why);
}

err_t box_carry_git(struct box *box, struct why *why)
{
	struct git_user_config config = { .provide = provide,
					  .context = box,
					  .lacks_programs = box_image(box) != NULL };
	const err_t err = has_settings(box) ? ask_git(box, why, &config) : ERR_NONE;

	if (config.signs || box->workspace.signs_commits)
		say("commits in the box are not signed: it has no key, so commit.gpgsign is off");
	buf_fini(&config.text);
	return err;
}
