/* An image while it is being built, out of sight of every run. */
#pragma once

#include "wall/image/shelf.h"
#include "wall/image/unpack.h"

struct image_draft {
	struct work work;
	int folder; /* becomes the image's own */
	int claim;  /* holds the lock of image_draft_claim() */
	struct unpack_budget budget;
};

#define NO_DRAFT                                           \
	{                                                  \
		.work = NO_WORK, .folder = -1, .claim = -1 \
	}
MUST_USE err_t image_draft_begin(int shelf, struct unpack_budget budget, struct why *why,
				 struct image_draft *out);
void image_draft_end(struct image_draft *draft);
#define AUTO_DRAFT __attribute__((cleanup(image_draft_end)))

/* An empty file with no name, for a download or an archive. The caller owns *out. */
MUST_USE err_t image_draft_scratch_file(const struct image_draft *draft, struct why *why, int *out);
/* Waits while another process builds the same image. *cached: there is nothing left to do. */
MUST_USE err_t image_draft_claim(struct image_draft *draft, const char *digest, struct why *why,
				 bool *cached);
/* Puts it on the shelf, unless another process was faster. */
MUST_USE err_t image_draft_publish(const struct image_draft *draft, const char *digest,
				   const struct strings *variables, struct why *why);
