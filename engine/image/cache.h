/*
 * The folder STATE/images, and every change to it.
 *
 *   HEX/          an image, by its digest: root/, variables, size, and later root.squashfs
 *   names/NAME    a link to its digest, with "%" for each "/" of the reference
 *   kernels/      a folder for each version, and the link `current`
 *   claims        an empty file, whose locks keep two processes from fetching one image
 *   work/         what is being built or removed; each folder is locked by its process
 *
 * Folders are built in work/ and renamed into place, so whatever has a name is whole.
 */
#pragma once

#include "base/fd.h"
#include "base/strings.h"
#include "image/reference.h"

#include <limits.h>

#define IMAGE_CACHE "images"
#define IMAGE_CACHE_ROOT "root"
#define IMAGE_CACHE_VARIABLES "variables"
#define IMAGE_CACHE_SIZE "size"
#define IMAGE_CACHE_KERNELS "kernels"
#define IMAGE_CACHE_CURRENT "current"
#define IMAGE_CACHE_KERNEL "vmlinuz"
#define IMAGE_CACHE_KERNEL_ELF "vmlinux"
#define IMAGE_CACHE_KERNEL_MODULES "modules.cpio"

/* An image's folder is named by its digest's hex digits. */
#define IMAGE_CACHE_FOLDER_OF(digest) ((digest) + sizeof IMAGE_DIGEST_PREFIX - 1)

/* Makes it if it is missing. The caller owns *out. */
MUST_USE err_t image_cache_open(const char *state_folder, struct why *why, int *out);

/* Opens an image's folder under a shared lock. ERR_REFUSED if there is none by that name. */
MUST_USE err_t image_cache_hold(int cache, const char *name, struct why *why,
				char digest[IMAGE_DIGEST_SIZE], int *folder);
MUST_USE err_t image_cache_name(int cache, const struct reference *name, const char *digest,
				struct why *why);
/* Drops a name, and its image if no other is left. A bare digest drops all of its names. */
MUST_USE err_t image_cache_remove(int cache, const char *name, struct why *why);
/* Adds "DIGEST NAME" for each name, and "DIGEST " for each image that has none. */
MUST_USE err_t image_cache_list(int cache, struct why *why, struct strings *out);

/* A scratch folder that goes with its scope, or after a crash with the next one's start. */
struct work {
	int cache, fd;
	char name[32]; /* relative to the cache */
};

#define NO_WORK                       \
	{                             \
		.cache = -1, .fd = -1 \
	}
MUST_USE err_t work_begin(int cache, struct why *why, struct work *out);
void work_end(struct work *work);
#define AUTO_WORK __attribute__((cleanup(work_end)))

/* Makes the folder `name` last, and moves it to `place` in the cache unless that is taken. */
MUST_USE err_t work_publish(const struct work *work, const char *name, const char *place,
			    struct why *why);
/* Makes or replaces the link `place` in the cache. */
MUST_USE err_t work_link(const struct work *work, const char *target, const char *place,
			 struct why *why);
