/* The lines of /etc/hosts. */
#pragma once

#include "base/cursor.h"

/* Calls `found` with the address of each line that lists `name`, in any case. Neither is checked.
 */
void hosts_file_find(struct cursor file, const char *name,
		     void (*found)(struct cursor address, void *context), void *context);
