/* The guest's kernel, taken out of the distribution's packages without installing them. */
#pragma once

#include "base/buf.h"
#include "base/strings.h"

#include <limits.h>

/* Has apt download the packages into `folder`; packages.c. */
MUST_USE err_t kernel_download(int folder, struct why *why);

/* `from` lists .deb files, or folders of them; if it is empty, they are downloaded. */
MUST_USE err_t kernel_prepare(int cache, const struct strings *from, struct why *why,
			      char version[NAME_MAX + 1]);

/* The guest's modules as a cpio archive, from the folder lib/modules/VERSION; modules.c. */
MUST_USE err_t kernel_pack_modules(int folder, struct why *why, struct buf *out);
/* Adds `bytes`, less their compression if they have one. */
MUST_USE err_t kernel_decompress(struct cursor bytes, struct why *why, struct buf *out);
