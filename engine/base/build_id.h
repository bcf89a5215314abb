#pragma once

#include "base/buf.h"

/* Adds, in hex, the digest that the linker gave the running program, as `file` shows it. */
void build_id_add(struct buf *out);
