#include "wireguard/config.h"

#include <criterion/criterion.h>

#define KEY "bWFkZS11cC1wcml2YXRlLWtleS1mb3ItdGhlLXRlc3Q="
#define KEY_B "BBBBBBBBBBBBBBBBBBBBBBBBBBBBBBBBBBBBBBBBBBA="
#define KEY_C "CCCCCCCCCCCCCCCCCCCCCCCCCCCCCCCCCCCCCCCCCCA="
/* Three lines, and four. */
#define OWN "[Interface]\nPrivateKey = " KEY "\nAddress = 10.0.0.2/24\n"
#define PEER "[Peer]\nPublicKey = " KEY_B "\nAllowedIPs = 10.0.0.0/8\nEndpoint = vpn.test:51820\n"

static const char whole[] =
	"\xef\xbb\xbf# A provider's\r\n[interface] # too\r\n\tprivatekey=" KEY "\r\n"
	"ADDRESS = 10.0.0.2/24,fd00::2\r\nAddress = 10.0.0.3 \r\n"
	"DNS = 10.0.0.53, Corp.Test. ,, fd00::53 ~.\r\nMTU = 1280\r\nPostUp = a = b\r\nTable = "
	"off\r\n"
	"PreDown=c\r\n" PEER "PresharedKey = " KEY_C "\nPersistentKeepalive = 25\n"
	"AllowedIPs = fd00::/9, 10.2.0.0/15\n"
	"[Peer]\nAllowedIPs = 10.2.3.4/15\nPersistentKeepalive = OFF\nPublicKey = " KEY_C;

static struct wireguard *read_text(const char *text)
{
	struct wireguard *config;
	struct why why;

	cr_assert_eq(wireguard_read("f", cursor_of_text(text), &why, &config), ERR_NONE, "%s",
		     why.text);
	return config;
}

static const char *refusal(struct cursor text, struct why *why)
{
	struct wireguard *config = NULL;

	if (wireguard_read("f", text, why, &config) == ERR_NONE)
		why_format(why, "accepted");
	wireguard_free(config);
	return why->text;
}

Test(config, a_file_as_people_save_it_is_read_whole)
{
	struct wireguard *config = read_text(whole);
	AUTO_BUF struct buf commands = { 0 }, others = { 0 };

	cr_expect_arr_eq(config->private_key, "made-up-private-key-for-the-test", 32);
	cr_expect(config->addresses.count == 3 && config->mtu == 1280);
	cr_expect(config->names.servers.count == 2 && config->names.search_count == 1);
	cr_expect_str_eq(config->names.search[0], "corp.test");
	cr_expect(config->peer_count == 2 && config->network_count == 4);
	cr_expect(config->peers[0].keepalive_seconds == 25 &&
		  config->peers[0].preshared_key[0] == 8);
	cr_expect_str_eq(config->peers[0].endpoint.host.text, "vpn.test");
	wireguard_add_notice(config, true, &commands);
	wireguard_add_notice(config, false, &others);
	cr_expect_str_eq(buf_text(&commands), "PostUp, PreDown");
	cr_expect_str_eq(buf_text(&others), "Table");
	wireguard_free(config);
}

Test(config, a_mistake_is_named_with_its_line_and_no_key)
{
	static const char *const rows[][2] = {
		{ "", "f:1: the file has no [Interface]" },
		{ KEY "\n", "f:1: a wg-quick file starts with [Interface]" },
		{ "\xff\xfe[", "f:1: " },
		{ OWN KEY "\n", "f:4: this is not KEY = VALUE" },
		{ OWN "[" KEY "]\n", "f:4: a section is" },
		{ OWN "DNS = " KEY, "f:4: DNS: write servers'" },
		{ OWN "DNS = 10.0.0.256", "f:4: DNS: write servers'" },
		{ OWN "PrivateKey = " KEY, "f:4: PrivateKey: this section has one" },
		{ OWN "Endpoint = a:1", "f:4: Endpoint: it belongs under [Peer]" },
		{ OWN "MTU = 575\n" PEER, "f:4: MTU: write a number" },
		{ OWN "MTU = 576\n" PEER, "accepted" },
		{ OWN "MTU = 65440\n" PEER, "accepted" },
		{ OWN "MTU = 65441\n" PEER, "f:4: MTU: write a number from 576 to 65440" },
		{ OWN "MTU = \"576\"\n", "f:4: MTU: write the value without quotes" },
		{ OWN "\r\n\r\nx = 1\n", "f:6: this is not KEY = VALUE with a key of [Interface]: "
					 "PrivateKey, Address, DNS," },
		{ OWN "[Peer]\nx",
		  "f:5: this is not KEY = VALUE with a key of [Peer]: PublicKey, PresharedKey," },
		{ OWN "DNS = a b c d e f g h i j k l m n o p\n" PEER, "accepted" },
		{ OWN "DNS = a b c d e f g h i j k l m n o p q\n", "f:4: DNS: at most 16 search" },
		{ OWN "Address = x", "f:4: Address: write" },
		{ OWN "Address = ::1/128 ::2/129", "f:4: Address: write" },
		{ OWN PEER "PresharedKey = AAAA", "f:8: PresharedKey: a key is 44" },
		{ OWN PEER "PresharedKey = " KEY_C "!", "f:8: PresharedKey: a key is 44" },
		{ PEER OWN, "accepted" },
		{ PEER, "f:1: the file has no [Interface]" },
		{ "[Interface]\nAddress = ,\nPrivateKey = " KEY,
		  "f:1: this [Interface] has no Address" },
		{ OWN "Address = 10.0.0.1/33", "f:4: Address: write" },
		{ OWN "Address = 10.0.0.1/", "f:4: Address: write" },
		{ OWN "Address = ::ffff:10.0.0.1/8", "f:4: Address: write" },
		{ OWN "# old\r\r\nMTU = '1280'\r", "f:6: MTU: write the value without quotes" },
		{ OWN OWN, "f:4: a file has one [Interface]" },
		{ OWN PEER PEER, "f:9: PublicKey: an earlier [Peer]" },
		{ OWN PEER "PresharedKey = A" KEY, "f:8: PresharedKey: a key is 44" },
		{ OWN PEER "PersistentKeepalive = 65536", "f:8: PersistentKeepalive: write" },
		{ OWN "[Peer]\nEndpoint = vpn.test\n", "f:5: Endpoint: write HOST:PORT" },
		{ OWN "[Peer]\nEndpoint = a:1\n\n", "f:4: this [Peer] has no PublicKey" },
		{ OWN "[Peer]\nPublicKey = " KEY_B "\nAllowedIPs = ::/0",
		  "f:4: no [Peer] has both" },
		{ "\n[Interface]\nPrivateKey = " KEY "\nAddress =\n" PEER,
		  "f:2: this [Interface] has no Address" },
	};
	struct why why;

	for (size_t i = 0; i < COUNT_OF(rows); i++) {
		const char *said = refusal(cursor_of_text(rows[i][0]), &why);

		cr_expect(strstr(said, rows[i][1]) == said, "row %zu: %s", i, said);
		cr_expect_null(strcasestr(said, "bWFkZS"), "row %zu", i);
	}
}

Test(config, no_prefix_of_a_file_shows_its_key)
{
	struct why why;

	for (size_t len = 0; len < sizeof whole; len++)
		cr_expect_null(strcasestr(refusal(cursor_of(whole, len), &why), "bWF"), "%zu", len);
}

Test(config, networks_and_peers_fit_up_to_their_limits)
{
	AUTO_BUF struct buf networks = { 0 }, peers = { 0 };
	struct why why;

	buf_add_text(&networks, OWN PEER);
	buf_add_text(&peers, OWN PEER);
	for (size_t i = 1; i <= WIREGUARD_MAX_NETWORKS; i++) {
		if (i == WIREGUARD_MAX_NETWORKS)
			cr_expect_str_eq(refusal(buf_view(&networks), &why), "accepted");
		buf_add_text(&networks, "AllowedIPs = ::1\n");
	}
	cr_expect(strstr(refusal(buf_view(&networks), &why), "at most 8192 networks"));
	for (size_t i = 1; i <= WIREGUARD_MAX_PEERS; i++) {
		if (i == WIREGUARD_MAX_PEERS)
			cr_expect_str_eq(refusal(buf_view(&peers), &why), "accepted");
		buf_addf(&peers, "[Peer]\nPublicKey = %02zu%s\n", i, &KEY_C[2]);
	}
	cr_expect(strstr(refusal(buf_view(&peers), &why), "at most 64 peers"));
}

Test(config, an_address_counts_once_towards_its_limit)
{
	AUTO_BUF struct buf text = { 0 };
	struct why why;

	buf_add_text(&text, PEER OWN "Address =");
	for (size_t i = 1; i < ADDRESSES_MAX; i++)
		buf_addf(&text, " fd00::%zu 10.0.0.2", i);
	cr_expect_str_eq(refusal(buf_view(&text), &why), "accepted");
	buf_add_text(&text, " 10.0.0.3");
	cr_expect(strstr(refusal(buf_view(&text), &why), "addresses fit"));
}

Test(routing, the_longest_prefix_and_then_the_last_peer_takes_an_address)
{
	static const char *const rows[][2] = {
		{ "10.0.0.0", "" },
		{ "10.1.255.255", "" },
		{ "10.2.0.0", "no Endpoint" },
		{ "10.3.255.255", "no Endpoint" },
		{ "10.4.0.0", "" },
		{ "11.0.0.0", "outside" },
		{ "fd7f::1", "" },
		{ "fd80::1", "outside" },
		{ "a00::1", "outside" },
	};
	struct wireguard *config = read_text(whole);
	struct address address;
	struct why why;

	for (size_t i = 0; i < COUNT_OF(rows); i++) {
		cr_assert_eq(address_parse(cursor_of_text(rows[i][0]), &address), ERR_NONE);
		if (wireguard_check_route(config, &address, &why) == ERR_NONE)
			cr_expect_str_empty(rows[i][1], "%s", rows[i][0]);
		else
			cr_expect(*rows[i][1] && strstr(why.text, rows[i][1]), "%s", why.text);
	}
	wireguard_free(config);
}

Test(routing, a_family_with_no_address_of_its_own_is_left_out)
{
	struct wireguard *config = read_text(OWN PEER "AllowedIPs = ::/0");
	struct addresses both = { 2, { { 16, { 0xfd } }, { 4, { 10, 0, 0, 9 } } } };
	struct addresses v6 = { 1, { { 16, { 0xfd } } } };
	struct why why;

	cr_expect_eq(wireguard_keep_routed(config, &both, &why), ERR_NONE);
	cr_expect(both.count == 1 && both.items[0].len == 4);
	cr_expect_eq(wireguard_keep_routed(config, &v6, &why), ERR_REFUSED);
	cr_expect(strstr(why.text, "needs an IPv6 Address"));
	wireguard_free(config);
}
