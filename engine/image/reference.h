/* The names of images, [REGISTRY/]NAME[:TAG][@DIGEST], and their digests. No I/O. */
#pragma once

#include "policy/host.h"

#define IMAGE_DIGEST_PREFIX "sha256:"

/* A whole reference must fit in a file's name. */
enum { IMAGE_DIGEST_SIZE = 72, REFERENCE_SIZE = 256, REFERENCE_TAG_SIZE = 129 };

struct reference {
	struct destination registry; /* where it is served, which for docker.io is another host */
	char repository[REFERENCE_SIZE];
	char tag[REFERENCE_TAG_SIZE];   /* empty if there is a digest, which overrides it */
	char digest[IMAGE_DIGEST_SIZE]; /* or empty */
	char text[REFERENCE_SIZE];      /* the one full spelling: docker.io/library/debian:12 */
};

MUST_USE err_t reference_parse(const char *text, struct why *why, struct reference *out);
/* The text without the defaults that reference_parse() would put back. */
const char *reference_shorten(const char *text);

/* "sha256:" and 64 lower-case hex digits, and so safe in a path or a URL. */
bool image_digest_is_valid(const char *text);
