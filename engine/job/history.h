/* What a saved run's record says of its start and its end. What it does not say stays empty. */
#pragma once

#include "job/state.h"

struct history {
	char id[RUN_NAME_SIZE];
	char started[40]; /* RFC 3339 */
	char wall[16];
	bool ended;
	uint64_t code;
};

void history_read(int run_fd, struct history *out);
