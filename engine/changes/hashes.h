/* A compact set of texts, as 64-bit FNV-1a hashes. It guards nothing: they can be made to collide.
 */
#pragma once

#include "base/buf.h"

void hashes_add(struct buf *set, struct cursor text);
void hashes_sort(struct buf *set);
bool hashes_have(struct cursor sorted, struct cursor text);
