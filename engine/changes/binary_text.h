/* The readable text in the binary part of a patch, which a shell would run all the same. No I/O. */
#pragma once

#include "base/buf.h"

/*
 * `patch` stands after a line "GIT binary patch", and is moved past its two blocks. Adds lines that
 * start with "-" for text that goes and "+" for text that comes, in printable ASCII and tabs.
 * It stops adding once `out` holds `most_bytes`, and then gives false.
 */
bool binary_text_add(struct cursor *patch, size_t most_bytes, struct buf *out);
