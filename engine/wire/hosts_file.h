/* The lines of /etc/hosts. Addresses are not checked. */
#pragma once

#include "base/cursor.h"

/* Calls `take` for each line that has an address and a name, less its comment. */
void hosts_file_each(struct cursor file,
		     void (*take)(struct cursor address, struct cursor names, void *context),
		     void *context);
/* Whether the names of a line hold this one, in any case; and one with no dot. */
bool hosts_file_lists(struct cursor names, const char *name);
bool hosts_file_has_short_name(struct cursor names);

/* Calls `found` with the address of each line that lists `name`. */
void hosts_file_find(struct cursor file, const char *name,
		     void (*found)(struct cursor address, void *context), void *context);
