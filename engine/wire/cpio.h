/* The "newc" form of cpio, which the kernel unpacks as its first file system. */
#pragma once

#include "base/buf.h"

#include <sys/types.h>

void cpio_add(struct buf *out, const char *name, mode_t mode, struct cursor content);
void cpio_end(struct buf *out);
