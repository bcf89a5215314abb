/* Puts a value where its placeholder stands in a header, also inside Basic (RFC 7617). */
#pragma once

#include "secrets/vault.h"

/*
 * Replaces the first placeholder in `value`, adding the result to `swapped`, and adds the text
 * around it to `rest`, decoded if it was Basic. False, with nothing added, if there is none.
 */
bool swap_placeholder(const struct secret *secret, struct cursor value, struct buf *swapped,
		      struct buf *rest);
