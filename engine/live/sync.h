/* `postern sync`: all that the user has changed and committed, into a running box. */
#pragma once

#include "live/attach.h"

/*
 * Tells the user what it did, and ends the attachment. ERR_REFUSED if something is left in
 * conflict or out. `marks` writes conflicts into the box.
 */
MUST_USE err_t sync_box(struct attachment *attachment, bool marks, struct why *why);
