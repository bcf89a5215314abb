/* This machine's addresses, for the floor. `{ 0 }` is a list that has not been read yet. */
#pragma once

#include "policy/address.h"

struct own_addresses {
	struct address *items;
	size_t count;
	uint64_t fresh_until_ms;
};

/* Reads them again if they are older than a second. After a failure the caller must deny. */
MUST_USE err_t own_addresses_refresh(struct own_addresses *own);
void own_addresses_fini(struct own_addresses *own);
