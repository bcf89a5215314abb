/* A run as one self-contained HTML page, with no script and nothing to fetch. */
#pragma once

#include "verify/verify.h"

/*
 * Whatever the parts hold is hostile, and is shown as text. Long lists and a long patch are cut,
 * and the page says so. `findings` is NULL if nothing was checked.
 */
MUST_USE err_t page_write(const struct bundle *bundle, const struct findings *findings,
			  struct buf *out);
