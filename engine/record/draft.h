/* An output file that appears whole or not at all. A pipe or a device is written to directly. */
#pragma once

#include "base/cursor.h"

#include <limits.h>

struct draft {
	int fd;
	const char *path;         /* borrowed */
	char temporary[PATH_MAX]; /* or empty */
};

/* Removes one that was not published. */
void draft_fini(struct draft *draft);
#define AUTO_DRAFT __attribute__((cleanup(draft_fini)))
#define NO_DRAFT         \
	{                \
		.fd = -1 \
	}

MUST_USE err_t draft_open(const char *path, struct why *why, struct draft *draft);
MUST_USE err_t draft_add(struct draft *draft, struct cursor bytes, struct why *why);
MUST_USE err_t draft_publish(struct draft *draft, struct why *why);
