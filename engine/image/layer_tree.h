/*
 * The root that one layer is changing. It remembers what that layer made, since a whiteout removes
 * only what lower layers made, wherever in the archive it stands. ERR_SYS leaves `why` empty.
 */
#pragma once

#include "base/arena.h"
#include "base/map.h"
#include "image/unpack.h"

#include <limits.h>
#include <sys/types.h>

enum { LAYER_MAX_DEPTH = 128 };

struct layer_tree {
	int root;
	struct unpack_budget *budget;
	struct why *why;
	struct arena arena;
	struct map own; /* a folder's inode and "", or and the name of an entry in it */
};

/* Where an entry lies: a real folder below the root, and a name without a slash. */
struct place {
	int folder;
	const char *name;
};

void layer_tree_fini(struct layer_tree *tree);

/* Counts one more entry against the budget. */
MUST_USE err_t layer_tree_count(struct layer_tree *tree);
/* Makes the missing folders on the way. The caller owns *out. */
MUST_USE err_t layer_tree_open_folder(struct layer_tree *tree, const char *path, int *out);
/* Notes that this layer made the entry `name`, and so needs the folders above it. */
MUST_USE err_t layer_tree_claim(struct layer_tree *tree, int folder, const char *name);
/* Removes what lower layers put at and below that name, or with none, all they put in the folder.
 */
MUST_USE err_t layer_tree_white_out(struct layer_tree *tree, int folder, const char *name);
