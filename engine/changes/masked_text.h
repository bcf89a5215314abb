/* One NUL makes git call a file binary, and hide its lines. No I/O. */
#pragma once

#include "base/cursor.h"

/* Whether git would take this change for binary, though a person could read one side as text. */
bool masked_text_is_in(struct cursor old, struct cursor new);
