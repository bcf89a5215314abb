/* The cached images and the guest kernel, as a run sees them. Needs libc only. */
#pragma once

#include "base/strings.h"
#include "image/reference.h"

#include <limits.h>

/* `{ 0 }` is a closed one. */
struct image {
	char digest[IMAGE_DIGEST_SIZE];
	char root[PATH_MAX];      /* the caller's files; no set-id bits, devices or pipes */
	struct strings variables; /* NAME=VALUE, from the image's configuration */
	int folder_fd;            /* holds the lock that keeps `postern image rm` away */
};

/* `name` is a reference or a bare digest. ERR_REFUSED if it is not cached; nothing is pulled. */
MUST_USE err_t image_open(const char *state_folder, const char *name, struct why *why,
			  struct image *out);
void image_close(struct image *image);
#define AUTO_IMAGE __attribute__((cleanup(image_close)))

/* The root as a squashfs file, built on first use. SIGCHLD must not be ignored. */
MUST_USE err_t image_disk(const struct image *image, struct why *why, char out[PATH_MAX]);

struct image_kernel {
	char version[NAME_MAX + 1];
	char kernel[PATH_MAX]; /* as the distribution ships it */
	char elf[PATH_MAX];    /* the same uncompressed, if it is an x86 bzImage; or empty */
	/* A newc cpio archive: modules/NN-NAME.ko, then modules/vsock/NN-NAME.ko, in load order. */
	char modules[PATH_MAX];
};

/* What `postern image kernel` last prepared. ERR_REFUSED if it has not been run. */
MUST_USE err_t image_kernel_find(const char *state_folder, struct why *why,
				 struct image_kernel *out);
