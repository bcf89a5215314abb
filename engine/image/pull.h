/* Images from a registry that follows the OCI distribution specification. */
#pragma once

#include "image/https.h"
#include "image/unpack.h"

/*
 * The route's policy gives the path, the deny rules and allow_private; its allow rules are a
 * job's, and play no part. ERR_CLOSED means that the network or the registry failed.
 */
MUST_USE err_t image_pull(int cache, const struct reference *name, const struct https_route *route,
			  struct unpack_budget budget, struct why *why,
			  char digest[IMAGE_DIGEST_SIZE]);
