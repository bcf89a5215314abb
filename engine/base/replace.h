/* Files that appear whole or not at all. */
#pragma once

#include "base/cursor.h"

#include <limits.h>

struct replacement {
	int dir, fd;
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

/* A private file in a folder of ours, written as NAME.new. Two writers need a lock. */
MUST_USE err_t replacement_begin(int dir, const char *name, struct replacement *output);
/* Gives the new file its name. With `lasting`, it also survives a power cut. */
MUST_USE err_t replacement_commit(struct replacement *output, bool lasting);
MUST_USE err_t replacement_write(int dir, const char *name, struct cursor bytes, bool lasting);

/* An output file that the user named. A pipe or a device is written to directly. */
MUST_USE err_t replacement_open(const char *path, struct why *why, struct replacement *output);
MUST_USE err_t replacement_add(struct replacement *output, struct cursor bytes, struct why *why);
MUST_USE err_t replacement_publish(struct replacement *output, struct why *why);
