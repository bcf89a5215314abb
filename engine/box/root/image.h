/*
 * A throwaway overlay on an image, as a box's root. The image is hostile, and until the root has
 * changed its links would lead to the host's files, so none of them is followed here.
 */
#pragma once

#include "box/root/root.h"

/* Mounts it at `place`, and clears whatever stands where the box's own mounts will go. */
MUST_USE err_t box_image_root_mount(const struct box_root *root, const char *place,
				    struct why *why);
/* Once the other mounts are there. `scratch` and the current folder must be writable. */
MUST_USE err_t box_image_root_add_files(const struct box_root *root, const struct view *view,
					const char *scratch, const char *place, struct why *why);
