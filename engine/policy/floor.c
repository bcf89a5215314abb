#include "policy/floor.h"

struct range {
	uint16_t parts[8]; /* as written: 4 bytes, or 8 groups */
	unsigned prefix_bits;
	const struct floor *floor;
};

static const struct floor ordinary = { FLOOR_NONE, "an ordinary address" },
			  metadata = { FLOOR_ALWAYS, "a cloud metadata address" },
			  link_local = { FLOOR_ALWAYS, "a link-local address" },
			  loopback = { FLOOR_PRIVATE, "a loopback address" },
			  private = { FLOOR_PRIVATE, "a private address" },
			  cloud = { FLOOR_PRIVATE, "a cloud provider's internal address" },
			  multicast = { FLOOR_PRIVATE, "a multicast address" },
			  example = { FLOOR_PRIVATE, "an address kept for documentation" },
			  special = { FLOOR_PRIVATE, "a special-purpose address" };

const struct floor floor_own_address = { FLOOR_PRIVATE, "this machine's own address" };

/* IANA's special-purpose registries, and what clouds keep for themselves. The first match wins. */
static const struct range ipv4_ranges[] = {
	{ { 169, 254, 169, 254 }, 32, &metadata }, /* most clouds */
	{ { 100, 100, 100, 200 }, 32, &metadata }, /* Alibaba */
	{ { 100, 96, 0, 96 }, 32, &metadata },     /* Volcengine */
	{ { 192, 0, 0, 192 }, 32, &metadata },     /* Oracle Classic */
	{ { 168, 63, 129, 16 }, 32, &metadata },   /* Azure, in public space */
	{ { 169, 254 }, 16, &link_local },
	{ { 161, 26 }, 16, &cloud }, /* IBM, in public space */
	{ { 166, 8 }, 14, &cloud },  /* likewise */
	{ { 0 }, 8, &special },
	{ { 10 }, 8, &private },
	{ { 100, 64 }, 10, &private },
	{ { 127 }, 8, &loopback },
	{ { 172, 16 }, 12, &private },
	{ { 192, 0, 0 }, 24, &special },
	{ { 192, 0, 2 }, 24, &example },
	{ { 192, 31, 196 }, 24, &special },
	{ { 192, 52, 193 }, 24, &special },
	{ { 192, 88, 99 }, 24, &special },
	{ { 192, 168 }, 16, &private },
	{ { 192, 175, 48 }, 24, &special },
	{ { 198, 18 }, 15, &special },
	{ { 198, 51, 100 }, 24, &example },
	{ { 203, 0, 113 }, 24, &example },
	{ { 224 }, 4, &multicast },
	{ { 240 }, 4, &special },
	{ { 0 }, 0, &ordinary },
};

static const struct range ipv6_ranges[] = {
	{ { 0xfd00, 0xec2, [7] = 0x254 }, 128, &metadata }, /* AWS */
	{ { 0xfd00, 0xec2, [7] = 0x23 }, 128, &metadata },
	{ { 0xfd00, 0xec2, [7] = 0x253 }, 128, &metadata },
	{ { 0xfd00, 0xec2, [7] = 0x123 }, 128, &metadata },
	{ { 0xfd20, 0xce, [7] = 0x254 }, 128, &metadata },          /* Google */
	{ { 0xfd00, 0xc1, [6] = 0xa9fe, 0xa9fe }, 128, &metadata }, /* Oracle */
	{ { 0xfd00, 0xa9fe, 0xa9fe, [7] = 1 }, 128, &metadata },    /* Akamai */
	{ { 0xfd00, 0x42, [7] = 0x42 }, 128, &metadata },           /* Scaleway */
	{ { 0xfe80 }, 10, &link_local },
	{ { [7] = 1 }, 128, &loopback },
	{ { 0xfc00 }, 7, &private },
	{ { 0xff00 }, 8, &multicast },
	{ { 0x2001 }, 23, &special },
	{ { 0x2001, 0xdb8 }, 32, &example },
	{ { 0x2620, 0x4f, 0x8000 }, 48, &special },
	{ { 0x3fff }, 20, &example },
	{ { 0x64, 0xff9b }, 96, &ordinary }, /* NAT64: its IPv4 form decides */
	{ { 0x2000 }, 3, &ordinary },
	{ { 0 }, 0, &special },
};

/* No two of these overlap. */
static const struct embedding {
	struct range range;
	size_t at;
	uint8_t inverted;
} embeddings[] = {
	{ { { 0x64, 0xff9b }, 96, NULL }, 12, 0 },    /* NAT64, RFC 6052 */
	{ { { 0x64, 0xff9b, 1 }, 48, NULL }, 12, 0 }, /* local NAT64 in its usual /96, RFC 8215 */
	{ { { 0x2002 }, 16, NULL }, 2, 0 },           /* 6to4, RFC 3056 */
	{ { { 0x2001, 0 }, 32, NULL }, 12, 0xff },    /* Teredo's client, RFC 4380 */
	{ { { [4] = 0xffff }, 96, NULL }, 12, 0 },    /* SIIT, RFC 2765 */
};

static bool in_range(const struct address *address, const struct range *range)
{
	const unsigned width = address->len == 4 ? 8 : 16;

	for (unsigned bit = 0, i = 0; bit < range->prefix_bits; bit += width, i++) {
		const uint8_t *at = address->bytes + bit / 8;
		const unsigned part = width == 8 ? at[0] : (unsigned)at[0] << 8 | at[1];
		const unsigned wanted = range->prefix_bits - bit;

		if ((part ^ range->parts[i]) >> (wanted < width ? width - wanted : 0))
			return false;
	}
	return true;
}

struct floor floor_of_address(const struct address *address)
{
	const struct range *range = address->len == 4 ? ipv4_ranges : ipv6_ranges;

	while (!in_range(address, range))
		range++;
	return *range->floor;
}

struct floor floor_of_network(const struct address *address, unsigned prefix_bits)
{
	const struct range *range = address->len == 4 ? ipv4_ranges : ipv6_ranges;

	while (range->prefix_bits > prefix_bits || !in_range(address, range))
		range++;
	/* The last row holds what the others leave, which is not all of a wide network. */
	return range->prefix_bits > 0 || prefix_bits == 8U * address->len ? *range->floor
									  : ordinary;
}

bool floor_is_loopback(struct floor floor)
{
	return floor.what == loopback.what;
}

bool floor_is_local(const struct address *address)
{
	static const uint8_t unspecified[sizeof address->bytes];

	return floor_is_loopback(floor_of_address(address)) ||
	       memcmp(address->bytes, unspecified, address->len) == 0;
}

static struct address extract(const struct address *address, size_t at, uint8_t inverted)
{
	struct address inner = { .len = 4 };

	for (size_t i = 0; i < inner.len; i++)
		inner.bytes[i] = address->bytes[at + i] ^ inverted;
	return inner;
}

bool floor_nat64_target(const struct address *address, struct address *out)
{
	if (address->len == 4 || !in_range(address, &embeddings[0].range))
		return false;
	*out = extract(address, embeddings[0].at, 0);
	return true;
}

void floor_forms(const struct address *address, struct address_forms *out)
{
	static const struct range compatible = { { 0 }, 96, NULL };
	const uint8_t *b = address->bytes;

	*out = (struct address_forms){ .count = 1, .items = { *address } };
	if (address->len == 4)
		return;
	for (size_t i = 0; i < COUNT_OF(embeddings); i++)
		if (in_range(address, &embeddings[i].range))
			out->items[out->count++] =
				extract(address, embeddings[i].at, embeddings[i].inverted);

	/* RFC 5214 section 6.1: ISATAP can appear under any prefix. */
	const bool isatap = (b[8] == 0 || b[8] == 2) && b[9] == 0 && b[10] == 0x5e && b[11] == 0xfe;

	/* "::1" is no IPv4-compatible address. */
	if (isatap || (in_range(address, &compatible) && b[12] != 0))
		out->items[out->count++] = extract(address, 12, 0);
}

struct floor floor_of_name(const char *name)
{
	static const char *const metadata_names[] = { "metadata.google.internal", "instance-data",
						      "metadata.tencentyun.com" };
	const char *dot = strrchr(name, '.');

	for (size_t i = 0; i < COUNT_OF(metadata_names); i++)
		if (strcmp(name, metadata_names[i]) == 0)
			return (struct floor){ FLOOR_ALWAYS, "a cloud metadata name" };
	/* RFC 6761 section 6.3. */
	if (strcmp(dot ? dot + 1 : name, "localhost") == 0)
		return (struct floor){ FLOOR_PRIVATE, "a loopback name" };
	return ordinary;
}
