/* Tools that the user installed in the home. One is shown only if $PATH leads into it. */
#include "base/files.h"
#include "box/parts.h"
#include "changes/names.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

/* A folder of $PATH, from the home, and what its programs need: from that folder, or from ~. */
static const struct install {
	const char *pattern;
	const char *parts[10];
} installs[] = {
	{ ".local/bin",
	  { ".", "../lib", "../pipx/venvs", "../pipx/shared", "../share/pipx/venvs",
	    "../share/pipx/shared", "../share/uv/tools", "../share/uv/python",
	    "../share/claude/versions" } },
	{ ".nvm/versions/node/*/bin", { ".." } },
	{ ".config/nvm/versions/node/*/bin", { ".." } },
	{ ".npm-global/bin", { ".." } },
	{ ".volta/bin", { ".", "../tools" } },
	{ ".bun/bin", { ".", "../install/global/node_modules" } },
	{ ".deno/bin", { "." } },
	{ ".pyenv/shims", { ".." } },
	{ ".pyenv/bin", { ".." } },
	{ ".pyenv/versions/*/bin", { ".." } },
	{ ".rbenv/shims", { ".." } },
	{ ".asdf/shims", { "..", "~/.tool-versions" } },
	{ ".local/share/mise/installs/*/*/bin", { ".." } },
	{ ".cargo/bin", { ".", "~/.rustup" } },
	{ "go/bin", { "." } },
	{ ".sdkman/candidates/*/*/bin", { ".." } },
};

/* Where npm and pip look for an install's own settings. */
static const char *const settings_files[] = { "etc/npmrc", "pip.conf", "versions/*/pip.conf",
					      "installs/*/*/etc/npmrc" };

const char *box_search_path(void)
{
	const char *path = getenv("PATH");

	return path ? path : "/usr/local/bin:/usr/bin:/bin";
}

bool box_next_folder(struct cursor *search_path, char out[PATH_MAX])
{
	while (search_path->left > 0) {
		const struct cursor folder = cursor_field(search_path, ':');

		if (folder.left > 0 && cursor_to_text(folder, PATH_MAX, out) == ERR_NONE)
			return true;
	}
	return false;
}

static err_t replace_matching(struct box *box, const char *folder, const char *pattern,
			      struct why *why)
{
	AUTO_BUF struct buf whole = { 0 };
	glob_t found;
	err_t err = ERR_NONE;

	for (const char *at = folder; *at; at++)
		buf_addf(&whole, "%s%c", strchr("*?[\\", *at) ? "\\" : "", *at);
	path_push(&whole, pattern);
	TRY(buf_status(&whole));

	const int result = glob(buf_text(&whole), GLOB_NOSORT, NULL, &found);

	if (result != 0)
		return result == GLOB_NOSPACE ? ERR_MEMORY : ERR_NONE;
	for (size_t i = 0; err == ERR_NONE && i < found.gl_pathc; i++)
		err = box_replace_settings(box, found.gl_pathv[i], why);
	globfree(&found);
	return err;
}

static err_t withhold_credentials(struct box *box, const char *folder, struct why *why)
{
	AUTO_FD int dir = tree_open_folder(AT_FDCWD, folder);
	AUTO_BUF struct buf listing = { 0 };
	struct folder_entry entry;

	if (dir < 0)
		return ERR_NONE;
	if (tree_list(dir, &listing) != ERR_NONE)
		return FAIL_SYS(why, "cannot read %s", folder);
	for (struct cursor rest = buf_view(&listing); tree_next(&rest, &entry);)
		if (names_is_credential(entry.name))
			TRY(strings_addf(&box->root.hidden, "%s/%s", folder, entry.name));
	for (size_t i = 0; i < COUNT_OF(settings_files); i++)
		TRY(replace_matching(box, folder, settings_files[i], why));
	return ERR_NONE;
}

static err_t add_part(struct box *box, const char *folder, const char *part, struct why *why)
{
	char joined[2 * PATH_MAX], spelt[PATH_MAX], real[PATH_MAX];

	(void)snprintf(joined, sizeof joined, "%s/%s", folder, part);
	TRY(box_path_spell(box, part[0] == '~' ? part : joined, why, spelt));
	if (access(spelt, R_OK) < 0 || !realpath(spelt, real))
		return ERR_NONE;

	const struct box_mount *mount = box_root_find(&box->root, spelt);

	/* The workspace, a cache or --read has this place, or a link leads where no install is. */
	if (!mount || strcmp(mount->target, box->home) != 0 ||
	    box_path_is_within(box->home, real) || path_within(real, box->state) ||
	    box_path_is_reserved(real))
		return ERR_NONE;
	if (paths_hold(&box->to_keep, spelt))
		return ERR_NONE;
	if (!box_shows(box, real))
		TRY(withhold_credentials(box, real, why));
	return box_show_path(box, spelt, real);
}

static err_t add_folder(struct box *box, const char *folder, struct why *why)
{
	const char *in_home = path_within(folder, box->home);

	for (size_t i = 0; in_home && i < COUNT_OF(installs); i++) {
		if (fnmatch(installs[i].pattern, in_home, FNM_PATHNAME) != 0)
			continue;
		for (const char *const *part = installs[i].parts; *part; part++)
			TRY(add_part(box, folder, *part, why));
	}
	return ERR_NONE;
}

err_t box_add_installs(struct box *box, struct why *why)
{
	struct cursor rest = cursor_of_text(box_search_path());
	char given[PATH_MAX], folder[PATH_MAX];

	while (box_next_folder(&rest, given)) {
		if (given[0] != '/')
			continue;
		TRY(box_path_spell(box, given, why, folder));
		TRY(add_folder(box, folder, why));
	}
	return ERR_NONE;
}
