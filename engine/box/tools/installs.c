/* Tells an install from its folder of programs, and shows it less its credentials. */
#include "base/files.h"
#include "box/tools/tools.h"
#include "changes/names.h"

#include <dirent.h>
#include <elf.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { MAX_LONE_PROGRAMS = 256 };

/* Searching all of an install would take too long at every start. */
#define SEARCHED "{.,bin,conf,etc,etc/*,versions/*,node_modules/*,lib/node_modules/*}"
/* In pipx's and uv's folders of tools, these say how each was installed. */
#define RECEIPTS "*/{pipx_metadata.json,uv-receipt.toml}"

/* What an install holds beside its programs: other installs, data, and the variables of a login. */
static const char private_parts[] =
	"envs pkgs var condarc.d etc/conda etc/jupyter conda-meta/state conda-meta/history "
	"bin/postactivate postactivate vars .git/config";

static err_t find(const char *folder, const char *pattern, struct strings *out)
{
	AUTO_BUF struct buf whole = { 0 };
	char real[PATH_MAX];
	glob_t found;
	err_t err = ERR_NONE;

	for (const char *at = folder; *at; at++)
		buf_addf(&whole, "%s%c", strchr("*?[{},\\", *at) ? "\\" : "", *at);
	path_push(&whole, pattern);
	TRY(buf_status(&whole));

	const int result = glob(buf_text(&whole), GLOB_NOSORT | GLOB_BRACE, NULL, &found);

	if (result != 0)
		return result == GLOB_NOSPACE ? ERR_MEMORY : ERR_NONE;
	for (size_t i = 0; err == ERR_NONE && i < found.gl_pathc; i++)
		if (realpath(found.gl_pathv[i], real) && path_within(real, folder) &&
		    !strings_has(out, real))
			err = strings_add(out, real);
	globfree(&found);
	return err;
}

static err_t hide_credentials(struct box *box, const char *folder, struct why *why)
{
	AUTO_FD int dir = tree_open_folder(AT_FDCWD, folder);
	struct listing listing = { .dir = dir };

	if (dir < 0)
		return ERR_NONE;
	for (struct folder_entry entry; listing_next(&listing, &entry);)
		if (names_is_credential(entry.name) && !names_is_certificate_bundle(entry.name))
			TRY(strings_addf(&box->root.hidden, "%s/%s", folder, entry.name));
	return listing.err == ERR_NONE ? ERR_NONE : FAIL_SYS(why, "cannot read %s", folder);
}

static err_t replace_matching(struct box *box, const char *folder, const char *pattern,
			      const struct scrub_rules *rules, struct why *why)
{
	AUTO_STRINGS struct strings files = { 0 };

	TRY(find(folder, pattern, &files));
	for (size_t i = 0; i < files.count; i++)
		TRY(box_replace_settings(box, files.items[i], rules, why));
	return ERR_NONE;
}

static err_t withhold_credentials(struct box *box, const char *folder, struct why *why)
{
	AUTO_STRINGS struct strings searched = { 0 };

	TRY(box_layer_without(box, folder, folder, private_parts, why));
	TRY(find(folder, SEARCHED, &searched));
	for (size_t i = 0; i < searched.count; i++)
		TRY(hide_credentials(box, searched.items[i], why));
	for (const struct tool_settings *row = tool_shown_settings; row->place; row++)
		if (row->place[0] != '/')
			TRY(replace_matching(box, folder, row->place, &row->rules, why));
	if (!scrub_matches("venvs tools", cursor_of_text(path_last_name(folder))))
		return ERR_NONE;
	return replace_matching(box, folder, RECEIPTS,
				&(struct scrub_rules){ .format = SCRUB_TEXT }, why);
}

static err_t link_to(struct box *box, const char *spelt, const char *real)
{
	if (!box_shows(box, real) || box_shows(box, spelt) || box_path_is_reserved(spelt) ||
	    paths_hold(&box->cached, spelt) || box_root_has_within(&box->root, spelt))
		return ERR_NONE;
	return box_root_place(&box->root, BOX_LINK, real, spelt);
}

static err_t show_part(struct box *box, const char *spelt, struct why *why)
{
	char real[PATH_MAX];
	struct stat status;

	if (access(spelt, R_OK) < 0 || !realpath(spelt, real) || stat(real, &status) < 0 ||
	    paths_hold(&box->cached, spelt))
		return ERR_NONE;
	if ((S_ISDIR(status.st_mode) || S_ISREG(status.st_mode)) &&
	    box_can_layer(box, real, real)) {
		TRY(S_ISDIR(status.st_mode) && access(real, W_OK) == 0
			    ? box_layer(box, BOX_INSTALL, real, real, why)
			    : box_show_path(box, real, real));
		if (S_ISDIR(status.st_mode))
			TRY(withhold_credentials(box, real, why));
	}
	return link_to(box, spelt, real);
}

static err_t show_parts(struct box *box, const char *folder, const char *parts, struct why *why)
{
	char part[PATH_MAX], joined[2 * PATH_MAX], spelt[PATH_MAX];

	for (struct cursor rest = cursor_of_text(parts); tool_next_word(&rest, part);) {
		if (!strchr("~$", part[0]))
			(void)snprintf(joined, sizeof joined, "%s/%s", folder, part);
		else if (!tool_place(part, box->home, joined))
			continue;
		TRY(box_path_spell(box, joined, why, spelt));
		TRY(show_part(box, spelt, why));
	}
	return ERR_NONE;
}

static bool is_below(const struct box *box, const char *folder, const struct tool_install *row)
{
	char place[PATH_MAX], given[PATH_MAX], base[PATH_MAX];
	struct why unused;

	for (struct cursor rest = cursor_of_text(row->base); rest.left > 0;) {
		if (cursor_to_text(cursor_field(&rest, '|'), sizeof place, place) != ERR_NONE ||
		    !tool_place(place, box->home, given) ||
		    box_path_spell(box, given, &unused, base) != ERR_NONE)
			continue;

		const char *inside = path_within(folder, base);

		if (inside && fnmatch(row->pattern, inside, FNM_PATHNAME) == 0)
			return true;
	}
	return false;
}

static const struct tool_install *install_at(const struct box *box, const char *folder)
{
	for (const struct tool_install *row = tool_installs; row->base; row++)
		if (is_below(box, folder, row))
			return row;
	return NULL;
}

static void folder_above(const char *path, char out[PATH_MAX])
{
	(void)snprintf(out, PATH_MAX, "%.*s", (int)(path_last_name(path) - path - 1), path);
}

static const struct tool_layout *layout_of(const struct box *box, const char *folder,
					   const char *prefix)
{
	AUTO_FD int dir = open(prefix, O_PATH | O_DIRECTORY | O_CLOEXEC);

	if (dir < 0 || box_path_is_within(box->home, prefix) ||
	    !scrub_matches("bin sbin condabin", cursor_of_text(path_last_name(folder))))
		return NULL;
	for (const struct tool_layout *row = tool_layouts; row->sign; row++)
		if (tree_has(dir, row->sign))
			return row;
	return NULL;
}

/* Unlike a script, it is not where people write their passwords. */
static bool is_compiled(int dir, const char *name)
{
	char magic[SELFMAG];
	struct stat status;

	if (fstatat(dir, name, &status, 0) < 0 || !S_ISREG(status.st_mode) ||
	    !(status.st_mode & S_IXUSR))
		return false;

	AUTO_FD int fd = openat(dir, name, O_RDONLY | O_NONBLOCK | O_CLOEXEC);

	return fd >= 0 && read(fd, magic, sizeof magic) == SELFMAG &&
	       memcmp(magic, ELFMAG, SELFMAG) == 0;
}

static bool has_only_compiled(const char *folder)
{
	AUTO_FD int dir = tree_open_folder(AT_FDCWD, folder);
	struct listing listing = { .dir = dir };
	size_t count = 0;

	for (struct folder_entry entry; dir >= 0 && listing_next(&listing, &entry);)
		if (++count > MAX_LONE_PROGRAMS || !is_compiled(dir, entry.name))
			return false;
	return count > 0 && listing.err == ERR_NONE;
}

static err_t show_real_folder(struct box *box, const char *folder, struct why *why)
{
	const struct tool_install *install = install_at(box, folder);
	char prefix[PATH_MAX];

	if (install)
		return show_parts(box, folder, install->parts, why);
	folder_above(folder, prefix);

	const struct tool_layout *layout = layout_of(box, folder, prefix);

	if (layout && *layout->parts)
		return show_parts(box, prefix, layout->parts, why);
	return has_only_compiled(folder) ? show_part(box, folder, why) : ERR_NONE;
}

err_t box_show_install(struct box *box, const char *folder, struct why *why)
{
	char real[PATH_MAX], above[PATH_MAX], real_above[PATH_MAX];

	if (!realpath(folder, real) || paths_hold(&box->excluded, real))
		return ERR_NONE;

	const struct box_mount *mount = box_root_find(&box->root, folder);
	const bool is_system = mount && mount->of_system && box_shows(box, real);
	const struct tool_install *install = is_system ? NULL : install_at(box, folder);

	if (install)
		return show_parts(box, folder, install->parts, why);
	if (!box_shows(box, real))
		TRY(show_real_folder(box, real, why));
	if (strcmp(folder, real) == 0 || !box_shows(box, real))
		return ERR_NONE;
	/* A program looks for its library beside the path that it was started by. */
	folder_above(folder, above);
	if (realpath(above, real_above) && strcmp(above, real_above) != 0 &&
	    path_within(real, real_above) && !box_shows(box, above) &&
	    !box_path_is_reserved(above) && !paths_hold(&box->cached, above) &&
	    !box_root_has_within(&box->root, above))
		return box_root_place(&box->root, BOX_LINK, real_above, above);
	return link_to(box, folder, real);
}

err_t box_show_program(struct box *box, const char *program, struct why *why)
{
	const char *modules = strstr(program, "/node_modules/");
	char folder[PATH_MAX];

	folder_above(program, folder);
	if (modules)
		(void)snprintf(folder, sizeof folder, "%.*s/node_modules", (int)(modules - program),
			       program);
	TRY(modules ? show_part(box, folder, why) : box_show_install(box, folder, why));
	if (box_shows(box, program) || !is_compiled(AT_FDCWD, program))
		return ERR_NONE;
	return show_part(box, program, why);
}
