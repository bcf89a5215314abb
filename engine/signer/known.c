#include "signer/known.h"

#include "base/clock.h"

#include <stdlib.h>

struct known_name {
	char name[HOST_TEXT_SIZE];
	bool direct;
	uint64_t expires_ms;
	struct addresses addresses;
};

void known_fini(struct known *known)
{
	for (size_t i = 0; i < KNOWN_SLOTS; i++) {
		free(known->slots[i]);
		known->slots[i] = NULL;
	}
}

static size_t slot_of(const char *name, bool direct)
{
	size_t hash = direct;

	for (; *name; name++)
		hash = hash * 31 + (uint8_t)*name;
	return hash % KNOWN_SLOTS;
}

void known_add(struct known *known, const struct host *host, bool direct,
	       const struct order_resolved *resolved)
{
	struct known_name **slot = &known->slots[slot_of(host->text, direct)];

	if (resolved->keep_seconds == 0 || (!*slot && !(*slot = malloc(sizeof **slot))))
		return;
	memcpy((*slot)->name, host->text, sizeof host->text);
	(*slot)->direct = direct;
	(*slot)->expires_ms = clock_ms() + 1000 * (uint64_t)resolved->keep_seconds;
	(*slot)->addresses = resolved->addresses;
}

const struct addresses *known_find(const struct known *known, const struct host *host, bool direct)
{
	const struct known_name *found = known->slots[slot_of(host->text, direct)];

	if (!found || found->direct != direct || strcmp(found->name, host->text) != 0)
		return NULL;
	return clock_ms() < found->expires_ms ? &found->addresses : NULL;
}
