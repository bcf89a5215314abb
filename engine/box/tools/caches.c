/* A package preset starts warm: the job reads the user's downloads, and writes to a layer. */
#include "base/files.h"
#include "base/say.h"
#include "box/tools/tools.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>

static bool is_wanted(const struct box *box, const struct tool_cache *row)
{
	const struct strings *presets = &box->plan.policy->presets;
	char path[2 * PATH_MAX];

	for (size_t i = 0; i < presets->count; i++)
		if (scrub_matches(row->presets, cursor_of_text(presets->items[i])))
			return true;
	if (!row->sign)
		return false;
	(void)snprintf(path, sizeof path, "%s/%s", box->workspace_path, row->sign);
	return tree_has(AT_FDCWD, path);
}

/* Where a resumed job has put something else in the file's way, that stays. */
static err_t add_key(const struct box *box, const struct tool_cache *row, const char *path,
		     struct why *why)
{
	AUTO_BUF struct buf text = { 0 };
	const char *name;
	AUTO_FD int dir = tree_open_parent(box->home_fd, row->file, true, &name);
	AUTO_FD int fd =
		dir < 0 ? -1
			: openat(dir, name, O_RDWR | O_CREAT | O_APPEND | O_NOFOLLOW | O_CLOEXEC,
				 0600);

	if (fd < 0 || fd_read_all(fd, PATH_MAX * 16, &text) != ERR_NONE ||
	    strstr(buf_text(&text), row->key))
		return ERR_NONE;
	if (dprintf(fd, "\n%s=%s\n", row->key, path) < 0)
		return FAIL_SYS(why, "cannot write %s in the private home", row->file);
	return ERR_NONE;
}

static err_t warm(struct box *box, const struct tool_cache *row, struct why *why, bool *left_cold)
{
	char given[PATH_MAX], path[PATH_MAX], real[PATH_MAX], usual[2 * PATH_MAX];
	struct stat status;

	if (!tool_place(row->place, box->home, given))
		return ERR_NONE;
	TRY(box_path_spell(box, given, why, path));
	(void)snprintf(usual, sizeof usual, "%s/%s", box->home, tool_place_in_home(row->place));

	const bool exists =
		realpath(path, real) && stat(real, &status) == 0 && S_ISDIR(status.st_mode);
	const bool stays = row->variable && exists && !box_image(box) &&
			   (path_within(path, box->home) || box_can_layer(box, real, path));
	const char *target = stays ? path : usual;

	if (row->variable)
		TRY(strings_addf(&box->tool_variables, "%s=%s", row->variable, target));
	if (row->file)
		TRY(add_key(box, row, target, why));
	if (!exists || !box_can_layer(box, real, target))
		return ERR_NONE;
	/* They hold programs that were built for this machine, and a VM would copy them whole. */
	*left_cold |= box_image(box) != NULL;
	if (box_image(box))
		return ERR_NONE;
	TRY(box_layer(box, BOX_WARM, real, target, why));
	TRY(box_layer_without(box, real, target, row->without ? row->without : "", why));
	for (size_t i = 0; i < box->excluded.count; i++) {
		const char *inside = path_within(box->excluded.items[i], real);

		if (inside)
			TRY(strings_addf(&box->root.hidden, "%s/%s", target, inside));
	}
	return ERR_NONE;
}

err_t box_warm_caches(struct box *box, struct why *why)
{
	bool left_cold = false;

	for (const struct tool_cache *row = tool_caches; row->place; row++)
		if (is_wanted(box, row))
			TRY(warm(box, row, why, &left_cold));
	if (left_cold)
		say("a box on an image does not start from your download caches; --cache keeps its "
		    "own");
	return ERR_NONE;
}
