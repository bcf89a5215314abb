/* An output file that appears whole or not at all. A pipe or a device is written to directly. */
#pragma once

#include "base/cursor.h"

#include <limits.h>

struct replacement {
	int fd;
	const char *path;         /* borrowed */
	char temporary[PATH_MAX]; /* or empty */
};

/* Removes one that was not published. */
void replacement_fini(struct replacement *output);
#define AUTO_REPLACEMENT __attribute__((cleanup(replacement_fini)))
#define NO_REPLACEMENT   \
	{                \
		.fd = -1 \
	}

MUST_USE err_t replacement_open(const char *path, struct why *why, struct replacement *output);
MUST_USE err_t replacement_add(struct replacement *output, struct cursor bytes, struct why *why);
MUST_USE err_t replacement_publish(struct replacement *output, struct why *why);
