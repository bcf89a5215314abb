/* Whoever writes to a checkout takes a turn, whatever the box or the state folder. */
#pragma once

#include "base/files.h"

enum { TURN_MAX_SECONDS = 60 };

/* `{ 0 }` is none. */
struct turn {
	int locks[TREE_MAX_DEPTH];
	size_t count;
};

void turn_end(struct turn *turn);
#define AUTO_TURN __attribute__((cleanup(turn_end)))

/* `checkout` is absolute, with no link in it. ERR_REFUSED if the turn does not come in time. */
MUST_USE err_t turn_take(const char *checkout, struct why *why, struct turn *turn);
