/* Folders: listed, and made and removed whole. */
#pragma once

#include "base/buf.h"
#include "base/strings.h"

#include <dirent.h>
#include <sys/types.h>

enum { TREE_MAX_LISTING_BYTES = 64 << 20 };

struct folder_entry {
	uint8_t type; /* DT_REG and so on */
	const char *name;
};

/* Reads a folder of any size, a block at a time. Start with `{ .dir = fd }`; it borrows `fd`. */
struct listing {
	int dir;
	err_t err;
	size_t at, len;
	_Alignas(struct dirent64) char block[8192];
};

/* The next entry but "." and "..", valid until the next call. At the end, look at `err`. */
bool listing_next(struct listing *listing, struct folder_entry *out);

/* All entries at once, for tree_next(), so that the folder may change meanwhile. */
MUST_USE err_t tree_list(int dir, struct buf *out);
bool tree_next(struct cursor *listing, struct folder_entry *out);
/* The names in `path`, sorted. */
MUST_USE err_t tree_list_names(int dir, const char *path, struct strings *out);

/* Makes `path` and any missing folder above it. */
MUST_USE err_t tree_make(int dir, const char *path, mode_t mode);
/* Removes `name` and all below it, whatever their modes and depth. Follows no link. */
MUST_USE err_t tree_remove(int dir, const char *name);
/* The bytes that it takes on disk, less what cannot be read. */
uint64_t tree_size(int dir, const char *name);
