/* What registries and archives say about an image, all of it hostile. No I/O. */
#pragma once

#include "base/buf.h"
#include "base/strings.h"
#include "image/reference.h"

#ifdef __aarch64__
#define IMAGE_ARCHITECTURE "arm64"
#define IMAGE_VARIANT "v8"
#else
#define IMAGE_ARCHITECTURE "amd64"
#define IMAGE_VARIANT "v1"
#endif

#define TYPE_OCI_INDEX "application/vnd.oci.image.index.v1+json"
#define TYPE_OCI_MANIFEST "application/vnd.oci.image.manifest.v1+json"
#define TYPE_DOCKER_INDEX "application/vnd.docker.distribution.manifest.list.v2+json"
#define TYPE_DOCKER_MANIFEST "application/vnd.docker.distribution.manifest.v2+json"

enum {
	METADATA_MAX_BYTES = 4 << 20,
	IMAGE_MAX_LAYERS = 256,
	IMAGE_MAX_VARIABLES_BYTES = 128 << 10,
	TOKEN_MAX_BYTES = 16 << 10,
};

struct descriptor {
	char digest[IMAGE_DIGEST_SIZE];
	uint64_t bytes;
};

struct manifest {
	bool is_index;
	struct descriptor chosen; /* of an index: the manifest for this machine */
	struct descriptor config;
	size_t layer_count;
	struct descriptor layers[IMAGE_MAX_LAYERS]; /* the lowest first */
};

/* A manifest or an index. `name` picks among the several images of an archive; it may be NULL. */
MUST_USE err_t manifest_read(struct cursor text, const struct reference *name, struct why *why,
			     struct manifest *out);

/* `{ 0 }` is an empty one. Free it even after a failure. */
struct image_config {
	struct strings variables; /* NAME=VALUE */
	struct strings layers;    /* their digests when uncompressed */
};

MUST_USE err_t image_config_read(struct cursor text, struct why *why, struct image_config *out);
void image_config_fini(struct image_config *config);
#define AUTO_IMAGE_CONFIG __attribute__((cleanup(image_config_fini)))

/* The manifest.json of `docker save`. Adds the path of the configuration, then each layer's. */
MUST_USE err_t saved_manifest_read(struct cursor text, const struct reference *name,
				   struct why *why, struct strings *paths);

/* A token server's reply. The token is safe in a header. */
MUST_USE err_t token_read(struct cursor text, struct why *why, struct buf *out);
/* Adds the message of a registry's error reply, if it has one. */
void registry_error_read(struct cursor text, struct buf *out);
