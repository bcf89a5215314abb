/* Pure decisions: none of these addresses is ever dialled. */
#include "policy/floor.h"

#include "policy/rule.h"
#include "tests/support/exact.h"
#include "tests/support/policy.h"

static enum floor_level level_of(struct address address)
{
	return floor_of_address(&address).level;
}

/* The address one above or below. */
static struct address step(struct address address, bool up)
{
	for (size_t i = address.len; i-- > 0;)
		if (up ? ++address.bytes[i] != 0 : address.bytes[i]-- != 0)
			break;
	return address;
}

struct edges {
	const char *network;
	enum floor_level before, inside, after;
};

static void expect_edges(const struct edges *rows, size_t count)
{
	AUTO_ARENA struct arena arena = { 0 };
	struct rule *rule;
	struct why why;

	for (const struct edges *row = rows; row < rows + count; row++) {
		cr_assert_eq(rule_parse(cursor_of_text(row->network), &arena, &why, &rule),
			     ERR_NONE);

		const struct address first = rule->pattern.network;
		struct address last = first;

		for (unsigned bit = rule->pattern.prefix_bits; bit < 8U * last.len; bit++)
			last.bytes[bit / 8] |= (uint8_t)(0x80 >> bit % 8);
		cr_expect_eq(level_of(step(first, false)), row->before, "before %s", row->network);
		cr_expect_eq(level_of(first), row->inside, "first of %s", row->network);
		cr_expect_eq(level_of(last), row->inside, "last of %s", row->network);
		cr_expect_eq(level_of(step(last, true)), row->after, "after %s", row->network);
	}
}

#define N FLOOR_NONE
#define P FLOOR_PRIVATE
#define A FLOOR_ALWAYS

Test(floor, covers_each_special_range_exactly)
{
	static const struct edges rows[] = {
		{ "0.0.0.0/8", P, P, N },
		{ "10.0.0.0/8", N, P, N },
		{ "100.64.0.0/10", N, P, N },
		{ "127.0.0.0/8", N, P, N },
		{ "161.26.0.0/16", N, P, N },
		{ "166.8.0.0/14", N, P, N },
		{ "172.16.0.0/12", N, P, N },
		{ "192.0.0.0/24", N, P, N },
		{ "192.0.2.0/24", N, P, N },
		{ "192.31.196.0/24", N, P, N },
		{ "192.52.193.0/24", N, P, N },
		{ "192.88.99.0/24", N, P, N },
		{ "192.168.0.0/16", N, P, N },
		{ "192.175.48.0/24", N, P, N },
		{ "198.18.0.0/15", N, P, N },
		{ "198.51.100.0/24", N, P, N },
		{ "203.0.113.0/24", N, P, N },
		{ "224.0.0.0/4", N, P, P },
		{ "240.0.0.0/4", P, P, P },
		{ "::/3", P, P, N },
		{ "::1", P, P, P },
		{ "64:ff9b::/96", P, N, P },
		{ "2001::/23", N, P, N },
		{ "2001:db8::/32", N, P, N },
		{ "2002::/16", N, N, N },
		{ "2620:4f:8000::/48", N, P, N },
		{ "3fff::/20", N, P, N },
		{ "4000::/2", N, P, P },
		{ "fc00::/7", P, P, P },
		{ "ff00::/8", P, P, P },
	};

	expect_edges(rows, COUNT_OF(rows));
}

Test(floor, holds_link_local_and_metadata_apart)
{
	static const struct edges rows[] = {
		{ "169.254.0.0/16", N, A, N },     { "169.254.169.254", A, A, A },
		{ "100.100.100.200", P, A, P },    { "100.96.0.96", P, A, P },
		{ "192.0.0.192", P, A, P },        { "168.63.129.16", N, A, N },
		{ "fe80::/10", P, A, P },          { "fd00:ec2::254", A, A, P },
		{ "fd00:ec2::253", P, A, A },      { "fd00:ec2::23", P, A, P },
		{ "fd00:ec2::123", P, A, P },      { "fd20:ce::254", P, A, P },
		{ "fd00:c1::a9fe:a9fe", P, A, P }, { "fd00:a9fe:a9fe::1", P, A, P },
		{ "fd00:42::42", P, A, P },
	};

	expect_edges(rows, COUNT_OF(rows));
}

Test(floor, finds_ipv4_inside_ipv6)
{
	static const char *const rows[][3] = {
		{ "64:ff9b::10.1.2.3", "10.1.2.3" },
		{ "64:ff9b:1:ffff::10.1.2.3", "10.1.2.3" },
		{ "2002:a01:203::1", "10.1.2.3" },
		{ "2001:0:ffff::f5fe:fdfc", "10.1.2.3" },
		{ "::ffff:0:10.1.2.3", "10.1.2.3" },
		{ "::1.1.2.3", "1.1.2.3" },
		{ "3000::5efe:10.1.2.3", "10.1.2.3" },
		{ "3000::200:5efe:10.1.2.3", "10.1.2.3" },
		{ "2002:2c00:1::5efe:10.1.2.3", "44.0.0.1", "10.1.2.3" },
		{ "0.0.0.0" },
		{ "32.2.0.1" },
		{ "::1" },
		{ "::0.255.0.1" },
		{ "::1:a01:203" },
		{ "64:ff9b::1:a01:203" },
		{ "2003::1" },
		{ "2001:1::1" },
		{ "3000::100:5efe:a01:203" },
		{ "3000::1:5efe:a01:203" },
		{ "3000::5ffe:a01:203" },
		{ "3000::5eff:a01:203" },
	};
	struct address_forms forms;

	for (size_t i = 0; i < COUNT_OF(rows); i++) {
		struct address address = address_of(rows[i][0]);

		floor_forms(&address, &forms);
		cr_assert_eq(forms.count, 1U + !!rows[i][1] + !!rows[i][2], "%s", rows[i][0]);
		for (size_t form = 0; form < forms.count; form++) {
			address = address_of(rows[i][form]);
			cr_expect(address_equal(&forms.items[form], &address), "%s", rows[i][0]);
		}
	}
}

Test(floor, names_the_kind_of_an_address_and_of_a_whole_network)
{
	static const struct {
		const char *address;
		unsigned bits;
		const char *what;
	} rows[] = {
		{ "169.254.169.254", 32, "metadata" },
		{ "169.254.169.254", 31, "link-local" },
		{ "224.0.0.0", 4, "multicast" },
		{ "224.0.0.0", 3, "ordinary" },
		{ "ff00::", 8, "multicast" },
		{ "fc00::", 7, "private" },
		{ "::1", 128, "loopback" },
		{ "4000::", 128, "special" },
		{ "4000::", 127, "ordinary" },
		{ "44.0.0.1", 32, "ordinary" },
	};

	for (size_t i = 0; i < COUNT_OF(rows); i++) {
		const struct address address = address_of(rows[i].address);

		expect_part(rows[i].address, floor_of_network(&address, rows[i].bits).what,
			    rows[i].what);
	}
	expect_part("a name", floor_of_name("a.test").what, "ordinary");
}
