#include "record/own_addresses.h"

#include "base/clock.h"

#include <ifaddrs.h>
#include <netinet/in.h>
#include <stdlib.h>

enum { FRESH_MS = 1000 };

/* Empty for an entry that is not an IP address. */
static struct cursor bytes_of(const struct sockaddr *address)
{
	if (address && address->sa_family == AF_INET)
		return cursor_of(&((const struct sockaddr_in *)address)->sin_addr, 4);
	if (address && address->sa_family == AF_INET6)
		return cursor_of(&((const struct sockaddr_in6 *)address)->sin6_addr, 16);
	return cursor_of("", 0);
}

static err_t keep(struct own_addresses *own, const struct ifaddrs *list)
{
	size_t entries = 0, count = 0;

	for (const struct ifaddrs *entry = list; entry; entry = entry->ifa_next)
		entries++;

	struct address *items = calloc(entries + 1, sizeof *items);

	if (!items)
		return ERR_MEMORY;
	for (const struct ifaddrs *entry = list; entry; entry = entry->ifa_next)
		count += address_from_bytes(bytes_of(entry->ifa_addr), &items[count]) == ERR_NONE;
	free(own->items);
	own->items = items;
	own->count = count;
	return ERR_NONE;
}

err_t own_addresses_refresh(struct own_addresses *own)
{
	const uint64_t now_ms = clock_ms();
	struct ifaddrs *list;

	if (now_ms < own->fresh_until_ms)
		return ERR_NONE;
	if (getifaddrs(&list) < 0)
		return ERR_SYS;

	const err_t err = keep(own, list);

	freeifaddrs(list);
	if (err == ERR_NONE)
		own->fresh_until_ms = now_ms + FRESH_MS;
	return err;
}

void own_addresses_fini(struct own_addresses *own)
{
	free(own->items);
	*own = (struct own_addresses){ 0 };
}
