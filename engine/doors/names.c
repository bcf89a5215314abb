#include "doors/names.h"

#include "policy/floor.h"
#include "wall/network.h"
#include "wire/hosts_file.h"

#include <stdlib.h>

enum { NUMBER_BYTES = 2 };

err_t names_enter(struct names *names, const struct host *host, struct name **out)
{
	const size_t size = strlen(host->text) + 1;
	struct name *name = map_get(&names->by_text, 0, cursor_of_text(host->text));

	if (!name) {
		if (names->by_text.count >= names->limit)
			return ERR_LIMIT;
		name = calloc(1, sizeof *name + size);
		if (!name)
			return ERR_MEMORY;
		name->number = (uint16_t)(names->by_text.count + 1);
		memcpy(name->text, host->text, size);
		if (map_add(&names->by_text, 0, cursor_of_text(name->text), name) != ERR_NONE) {
			free(name);
			return ERR_MEMORY;
		}
	}
	*out = name;
	return ERR_NONE;
}

static const struct address *block_of(const struct synthetic_blocks *blocks, uint8_t address_len)
{
	return address_len == blocks->ipv4.len ? &blocks->ipv4 : &blocks->ipv6;
}

struct address names_address_of(const struct names *names, const struct name *name,
				uint8_t address_len)
{
	struct address address = *block_of(
		name->is_public ? &names->public_blocks : &synthetic_private_blocks, address_len);

	address.bytes[address.len - 2] = (uint8_t)(name->number >> 8);
	address.bytes[address.len - 1] = (uint8_t)name->number;
	return address;
}

static bool is_within(const struct synthetic_blocks *blocks, const struct address *address)
{
	return memcmp(address->bytes, block_of(blocks, address->len)->bytes,
		      (size_t)address->len - NUMBER_BYTES) == 0;
}

err_t names_restore(const struct names *names, struct host *host, bool *was_public)
{
	const struct address *address = &host->address;

	if (!host->is_address)
		return ERR_NONE;

	const bool is_private = is_within(&synthetic_private_blocks, address);
	const size_t number =
		(size_t)address->bytes[address->len - 2] << 8 | address->bytes[address->len - 1];

	if (!is_private && !is_within(&names->public_blocks, address))
		return ERR_NONE;
	if (number == 0 || number > names->by_text.count)
		return ERR_REFUSED;
	*was_public = !is_private && floor_of_address(address).level == FLOOR_NONE;
	*host = (struct host){ .is_address = false };
	return cursor_to_text(names->by_text.entries[number - 1].key, sizeof host->text,
			      host->text);
}

void names_doubt(struct names *names, const struct host *host)
{
	struct name *name = map_get(&names->by_text, 0, cursor_of_text(host->text));

	if (name)
		name->known_until_ms = 0;
}

void names_take_hosts(struct names *names, struct cursor lines)
{
	buf_fini(&names->hosts);
	buf_add_cursor(&names->hosts, lines);
	for (size_t i = 0; i < names->by_text.count; i++)
		((struct name *)names->by_text.entries[i].value)->known_until_ms = 0;
}

/* One of each family is enough, and is all that the path gets sockets for. */
static void keep_own(struct cursor text, void *list)
{
	struct addresses *own = list;
	struct address address;

	if (address_parse(text, &address) == ERR_NONE && floor_is_local(&address) &&
	    (own->count == 0 || (own->count == 1 && own->items[0].len != address.len)))
		own->items[own->count++] = address;
}

bool names_is_localhost(const struct host *host)
{
	const char *last_dot = strrchr(host->text, '.');

	return !strcmp(last_dot ? last_dot + 1 : host->text, "localhost");
}

void names_find_own(const struct names *names, const struct host *host, struct addresses *out)
{
	out->count = 0;
	if (host->is_address) {
		if (floor_is_local(&host->address) ||
		    address_equal(&host->address, &NETWORK_SECOND_IPV6))
			out->items[out->count++] = host->address;
	} else if (names_is_localhost(host)) {
		keep_own(cursor_of_text("127.0.0.1"), out);
		keep_own(cursor_of_text("::1"), out);
	} else {
		hosts_file_find(buf_view(&names->hosts), host->text, keep_own, out);
	}
}

static void note_listed(UNUSED struct cursor address, void *listed)
{
	*(bool *)listed = true;
}

bool names_is_listed(const struct names *names, const struct host *host)
{
	bool listed = false;

	if (!strchr(host->text, '.'))
		hosts_file_find(buf_view(&names->hosts), host->text, note_listed, &listed);
	return listed;
}
