#include "image/layer_tree.h"

#include "base/files.h"
#include "base/tree.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>

enum { FOLDER = O_PATH | O_DIRECTORY | O_CLOEXEC };

void layer_tree_fini(struct layer_tree *tree)
{
	map_fini(&tree->own);
	arena_fini(&tree->arena);
}

err_t layer_tree_count(struct layer_tree *tree)
{
	if (++tree->budget->entries <= tree->budget->max_entries)
		return ERR_NONE;
	return FAIL(tree->why, ERR_LIMIT,
		    "the image has more than %" PRIu64 " entries; --max-entries raises the limit",
		    tree->budget->max_entries);
}

static err_t too_deep(const struct layer_tree *tree)
{
	return FAIL(tree->why, ERR_LIMIT, "it lies more than %d folders deep", LAYER_MAX_DEPTH);
}

/* A folder's value is its depth. */
static err_t remember(struct layer_tree *tree, ino_t folder, const char *name, unsigned depth)
{
	unsigned *value = map_get(&tree->own, folder, cursor_of_text(name));

	if (!value) {
		const char *key = arena_copy(&tree->arena, cursor_of_text(name));

		value = arena_take(&tree->arena, sizeof *value);
		if (!key || !value || map_add(&tree->own, folder, cursor_of_text(key), value))
			return FAIL_MEMORY(tree->why);
	}
	*value = depth;
	return ERR_NONE;
}

/* By "..", since links may have led here, and the real folders above are the ones to keep. */
static err_t claim_folder(struct layer_tree *tree, int folder, unsigned climbed, unsigned *depth)
{
	struct stat status, top;

	if (fstat(folder, &status) < 0 || fstat(tree->root, &top) < 0)
		return ERR_SYS;

	const unsigned *known = map_get(&tree->own, status.st_ino, cursor_of_text(""));

	if (known || status.st_ino == top.st_ino) {
		*depth = known ? *known : 0;
		return ERR_NONE;
	}
	if (climbed > LAYER_MAX_DEPTH)
		return too_deep(tree);

	AUTO_FD int parent = openat(folder, "..", FOLDER);

	if (parent < 0)
		return ERR_SYS;
	TRY(claim_folder(tree, parent, climbed + 1, depth));
	return remember(tree, status.st_ino, "", ++*depth);
}

err_t layer_tree_claim(struct layer_tree *tree, int folder, const char *name)
{
	struct stat status;
	unsigned depth;

	TRY(claim_folder(tree, folder, 0, &depth));
	if (fstatat(folder, name, &status, AT_SYMLINK_NOFOLLOW) < 0)
		return ERR_SYS;
	if (S_ISDIR(status.st_mode))
		return depth < LAYER_MAX_DEPTH ? remember(tree, status.st_ino, "", depth + 1)
					       : too_deep(tree);
	return fstat(folder, &status) < 0 ? ERR_SYS : remember(tree, status.st_ino, name, 0);
}

err_t layer_tree_open_folder(struct layer_tree *tree, const char *path, int *out)
{
	AUTO_FD int folder = tree_open_within(tree->root, path, FOLDER);
	char way[PATH_MAX] = "";

	if (folder >= 0 || errno != ENOENT) {
		*out = fd_move(&folder);
		return *out < 0 ? ERR_SYS : ERR_NONE;
	}
	folder = tree_open_within(tree->root, ".", FOLDER);
	for (size_t start = 0, end = 0; folder >= 0 && path[end]; start = end + 1) {
		AUTO_FD int above = fd_move(&folder);

		end = start + strcspn(path + start, "/");
		memcpy(way, path, end);
		folder = tree_open_within(tree->root, way, FOLDER);
		if (folder >= 0 || errno != ENOENT)
			continue;
		TRY(layer_tree_count(tree));
		if (mkdirat(above, way + start, 0755) < 0)
			return errno == EEXIST ? FAIL(tree->why, ERR_SYNTAX,
						      "its way leads through a link to nothing")
					       : ERR_SYS;
		TRY(layer_tree_claim(tree, above, way + start));
		folder = openat(above, way + start, FOLDER | O_NOFOLLOW);
	}
	*out = fd_move(&folder);
	return *out < 0 ? ERR_SYS : ERR_NONE;
}

static err_t white_out_contents(struct layer_tree *tree, int folder)
{
	AUTO_STRINGS struct strings names = { 0 };

	TRY(tree_list_names(folder, ".", &names));
	for (size_t i = 0; i < names.count; i++) {
		/* Or one whiteout, repeated, could walk a large folder for ever. */
		TRY(layer_tree_count(tree));
		TRY(layer_tree_white_out(tree, folder, names.items[i]));
	}
	return ERR_NONE;
}

err_t layer_tree_white_out(struct layer_tree *tree, int folder, const char *name)
{
	struct stat status, above;

	if (!name)
		return white_out_contents(tree, folder);
	if (fstatat(folder, name, &status, AT_SYMLINK_NOFOLLOW) < 0 || fstat(folder, &above) < 0)
		return errno == ENOENT ? ERR_NONE : ERR_SYS;
	if (!S_ISDIR(status.st_mode))
		return map_get(&tree->own, above.st_ino, cursor_of_text(name))
			       ? ERR_NONE
			       : tree_remove(folder, name);
	if (!map_get(&tree->own, status.st_ino, cursor_of_text("")))
		return tree_remove(folder, name);

	AUTO_FD int inner = openat(folder, name, FOLDER | O_NOFOLLOW);

	return inner < 0 ? ERR_SYS : white_out_contents(tree, inner);
}
