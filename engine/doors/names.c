#include "doors/names.h"

/* 198.19.0.0/16, of the range for benchmarks, and fd70:6f73:7400::/112. The floor has both. */
static const struct address ipv4_range = { 4, { 198, 19 } };
static const struct address ipv6_range = { 16, { 0xfd, 'p', 'o', 's', 't' } };

err_t names_address_of(struct names *names, const struct host *host, uint8_t address_len,
		       struct address *out)
{
	struct strings *list = &names->by_number;
	uintptr_t number = (uintptr_t)map_get(&names->by_text, 0, cursor_of_text(host->text));

	if (number == 0) {
		if (list->count >= names->limit)
			return ERR_LIMIT;
		TRY(strings_add(list, host->text));
		number = list->count;
		/* NOLINTNEXTLINE(performance-no-int-to-ptr): the map's value is only a number. */
		TRY(map_add(&names->by_text, 0, cursor_of_text(list->items[number - 1]),
			    (void *)number));
	}
	*out = address_len == ipv4_range.len ? ipv4_range : ipv6_range;
	out->bytes[out->len - 2] = (uint8_t)(number >> 8);
	out->bytes[out->len - 1] = (uint8_t)number;
	return ERR_NONE;
}

err_t names_restore(const struct names *names, struct host *host)
{
	const struct address *address = &host->address;
	const struct address *range = address->len == ipv4_range.len ? &ipv4_range : &ipv6_range;

	if (!host->is_address || memcmp(address->bytes, range->bytes, range->len - 2U) != 0)
		return ERR_NONE;

	const size_t number =
		(size_t)address->bytes[range->len - 2] << 8 | address->bytes[range->len - 1];

	if (number == 0 || number > names->by_number.count)
		return ERR_REFUSED;
	*host = (struct host){ .is_address = false };
	return cursor_to_text(cursor_of_text(names->by_number.items[number - 1]), sizeof host->text,
			      host->text);
}
