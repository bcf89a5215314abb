/* The findings of many bundles, a line for each. */
#pragma once

#include "verify/verify.h"

/* `findings` has one for each of the `count` files. */
void table_write(char *const *files, const struct findings *findings, size_t count,
		 struct buf *out);
