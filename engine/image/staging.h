/* An image while it is being built, out of sight of every run. */
#pragma once

#include "image/cache.h"
#include "image/unpack.h"

struct staging {
	struct work work;
	int folder; /* becomes the image's own */
	int claim;  /* holds the lock of staging_claim() */
	struct unpack_budget budget;
};

#define NO_STAGING                                         \
	{                                                  \
		.work = NO_WORK, .folder = -1, .claim = -1 \
	}
MUST_USE err_t staging_begin(int cache, struct unpack_budget budget, struct why *why,
			     struct staging *out);
void staging_end(struct staging *staging);
#define AUTO_STAGING __attribute__((cleanup(staging_end)))

/* An empty file with no name, for a download or an archive. The caller owns *out. */
MUST_USE err_t staging_scratch_file(const struct staging *staging, struct why *why, int *out);
/* Waits while another process builds the same image. *cached: there is nothing left to do. */
MUST_USE err_t staging_claim(struct staging *staging, const char *digest, struct why *why,
			     bool *cached);
/* Puts it in the cache, unless another process was faster. */
MUST_USE err_t staging_publish(const struct staging *staging, const char *digest,
			       const struct strings *variables, struct why *why);
