/* A program on $PATH is the same program in the box, or the start says what is missing. */
#include "base/files.h"
#include "base/say.h"
#include "box/tools/tools.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { MAX_PROGRAMS = 20000, MAX_LISTED = 50 };

struct search {
	struct box *box;
	struct strings missing, folders;
	struct why *why;
};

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

/* What a distribution installs needs nothing outside the system, and is too much to follow. */
static bool is_of_distribution(const char *path)
{
	static const char *const folders[] = { "/usr/bin",   "/usr/sbin",  "/bin",      "/sbin",
					       "/usr/games", "/nix/store", "/gnu/store" };

	for (size_t i = 0; i < COUNT_OF(folders); i++)
		if (path_within(path, folders[i]))
			return true;
	return false;
}

static bool is_shown(const struct box *box, const char *path)
{
	char folder[PATH_MAX], real[PATH_MAX], whole[2 * PATH_MAX];

	(void)snprintf(folder, sizeof folder, "%.*s", (int)(path_last_name(path) - path), path);
	if (!box_shows(box, path) || !realpath(folder, real))
		return false;
	(void)snprintf(whole, sizeof whole, "%s/%s", strcmp(real, "/") == 0 ? "" : real,
		       path_last_name(path));
	return box_shows(box, whole);
}

/* Where a link or an interpreter is missing, the shell would run the next program of that name. */
static err_t follow_program(struct search *search, char path[PATH_MAX])
{
	struct box *box = search->box;

	for (unsigned step = 0; step < BOX_MAX_PROGRAM_STEPS && box_follow_program(box, path) &&
				!is_of_distribution(path) && !paths_hold(&box->excluded, path);
	     step++) {
		if (is_shown(box, path))
			continue;
		if (!box_is_program(path))
			break;
		TRY(box_show_program(box, path, search->why));
		if (!is_shown(box, path))
			return box_add_missing(box, path, &search->missing);
	}
	return ERR_NONE;
}

static bool links_to_neighbour(int dir, const char *name)
{
	char target[PATH_MAX] = "";

	return readlinkat(dir, name, target, sizeof target - 1) > 0 && !strchr(target, '/');
}

static err_t follow_programs(struct search *search, const char *folder)
{
	AUTO_FD int dir = tree_open_folder(AT_FDCWD, folder);
	struct listing listing = { .dir = dir };
	struct folder_entry entry;
	char path[PATH_MAX];
	/* These have hundreds of scripts, each for an interpreter of the same install. */
	const bool only_links =
		tree_has(dir, "../conda-meta") || strcmp(path_last_name(folder), "shims") == 0;

	for (size_t n = 0; dir >= 0 && n < MAX_PROGRAMS && listing_next(&listing, &entry); n++)
		if ((entry.type == DT_LNK ? !links_to_neighbour(dir, entry.name)
					  : entry.type == DT_REG && !only_links) &&
		    snprintf(path, sizeof path, "%s/%s", folder, entry.name) < PATH_MAX)
			TRY(follow_program(search, path));
	return ERR_NONE;
}

static bool has_program(const char *folder)
{
	AUTO_FD int dir = tree_open_folder(AT_FDCWD, folder);
	struct listing listing = { .dir = dir };
	char path[2 * PATH_MAX];

	for (struct folder_entry entry; dir >= 0 && listing_next(&listing, &entry);) {
		(void)snprintf(path, sizeof path, "%s/%s", folder, entry.name);
		if (box_is_program(path))
			return true;
	}
	return dir < 0 && access(folder, X_OK) == 0;
}

static err_t add_folder(struct search *search, const char *folder, bool is_last)
{
	struct box *box = search->box;
	char real[PATH_MAX];

	if (!realpath(folder, real) || paths_hold(&box->excluded, real))
		return ERR_NONE;
	TRY(box_show_install(box, folder, search->why));
	if (box_shows(box, folder) && box_shows(box, real))
		return is_of_distribution(real) || strings_has(&search->folders, real)
			       ? ERR_NONE
			       : strings_add(&search->folders, real);
	/* /run has the helpers of a login, and last on the path they stand in for no other program.
	 */
	if ((is_last && path_within(real, "/run")) || !has_program(real) ||
	    strings_has(&search->missing, folder))
		return ERR_NONE;
	return strings_add(&search->missing, folder);
}

static err_t search_all(struct search *search)
{
	struct cursor rest = cursor_of_text(box_search_path());
	char given[PATH_MAX], folder[PATH_MAX];

	while (box_next_folder(&rest, given)) {
		if (given[0] != '/')
			continue;
		TRY(box_path_spell(search->box, given, search->why, folder));
		TRY(add_folder(search, folder, rest.left == 0));
	}
	for (size_t i = 0; i < search->folders.count; i++)
		TRY(follow_programs(search, search->folders.items[i]));
	return ERR_NONE;
}

err_t box_follow_search_path(struct box *box, struct why *why)
{
	struct search search = { .box = box, .why = why };
	const err_t err = search_all(&search);

	if (err == ERR_NONE && search.missing.count > 0) {
		say("PATH leads to programs that are not in the box (--read DIR shows them):");
		say_items(&search.missing, MAX_LISTED);
	}
	strings_fini(&search.missing);
	strings_fini(&search.folders);
	return err;
}
