#pragma once

#include "base/cursor.h"

/* A whole file, mapped for reading. `{ 0 }` is an empty one. */
struct mapping {
	struct cursor bytes;
};

MUST_USE err_t mapping_open(int fd, struct mapping *out);
MUST_USE err_t mapping_open_file(int dir, const char *name, struct mapping *out);
void mapping_close(struct mapping *mapping);
#define AUTO_MAPPING __attribute__((cleanup(mapping_close)))
