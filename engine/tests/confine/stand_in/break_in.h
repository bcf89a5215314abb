/* How the attacker's orders are carried out, at each point where it takes over. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

enum { HIGHEST_FD = 128, SINK_PORT = 9000 };

struct verb {
	const char *name;
	int (*attempt)(const char *target); /* gives 0 or an errno */
};

/* Whether there was an order for that helper. */
bool break_in_obey(const char *helper, const struct verb *verbs, size_t verb_count);
