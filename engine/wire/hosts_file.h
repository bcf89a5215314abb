/* The lines of /etc/hosts. */
#pragma once

#include "base/cursor.h"

/* Calls `found` with the address, unchecked, of each line that lists `name` in any case. */
void hosts_file_find(struct cursor file, const char *name,
		     void (*found)(struct cursor address, void *context), void *context);
