/* From a manifest to an image in the cache. Every digest is checked here, whatever the source. */
#pragma once

#include "image/metadata.h"
#include "image/staging.h"

/* A registry, or a folder in OCI's layout. */
struct image_source {
	/* Gives a file that should hold the object. The caller owns *out. */
	err_t (*fetch)(struct image_source *self, const struct descriptor *object, bool is_manifest,
		       struct why *why, int *out);
	char label[64]; /* names the layer that is being fetched; empty before the first */
};

/* `top` is a manifest or an index. `digest` gets that of the manifest for this machine. */
MUST_USE err_t image_assemble(struct image_source *source, struct cursor top,
			      const struct reference *name, struct staging *staging,
			      struct why *why, char digest[IMAGE_DIGEST_SIZE]);

/* Unpacks one layer, which must come out with the digest that the configuration gives it. */
MUST_USE err_t image_add_layer(struct staging *staging, int file, const struct image_config *config,
			       size_t index, struct why *why);
