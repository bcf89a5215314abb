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
#include "wall/image/reference.h"

#include <limits.h>

#define SHELF "images"
#define SHELF_ROOT "root"
#define SHELF_VARIABLES "variables"
#define SHELF_SIZE "size"
#define SHELF_KERNELS "kernels"
#define SHELF_CURRENT "current"
#define SHELF_KERNEL "vmlinuz"
#define SHELF_KERNEL_ELF "vmlinux"
#define SHELF_KERNEL_MODULES "modules.cpio"

/* An image's folder is named by its digest's hex digits. */
#define SHELF_FOLDER_OF(digest) ((digest) + sizeof IMAGE_DIGEST_PREFIX - 1)

/* Makes it if it is missing. The caller owns *out. */
MUST_USE err_t shelf_open(const char *state_folder, struct why *why, int *out);

/* Opens an image's folder under a shared lock. ERR_REFUSED if there is none by that name. */
MUST_USE err_t shelf_hold(int shelf, const char *name, struct why *why,
			  char digest[IMAGE_DIGEST_SIZE], int *folder);
MUST_USE err_t shelf_name(int shelf, const struct reference *name, const char *digest,
			  struct why *why);
/* Drops a name, and its image if no other is left. A bare digest drops all of its names. */
MUST_USE err_t shelf_remove(int shelf, const char *name, struct why *why);
/* Adds "DIGEST NAME" for each name, and "DIGEST " for each image that has none. */
MUST_USE err_t shelf_list(int shelf, struct why *why, struct strings *out);

/* A scratch folder that goes with its scope, or after a crash with the next one's start. */
struct work {
	int shelf, fd;
	char name[32]; /* relative to the shelf */
};

#define NO_WORK                       \
	{                             \
		.shelf = -1, .fd = -1 \
	}
MUST_USE err_t work_begin(int shelf, struct why *why, struct work *out);
void work_end(struct work *work);
#define AUTO_WORK __attribute__((cleanup(work_end)))

/* Makes the folder `name` last, and moves it to `place` on the shelf unless that is taken. */
MUST_USE err_t work_publish(const struct work *work, const char *name, const char *place,
			    struct why *why);
/* Makes or replaces the link `place` on the shelf. */
MUST_USE err_t work_link(const struct work *work, const char *target, const char *place,
			 struct why *why);
