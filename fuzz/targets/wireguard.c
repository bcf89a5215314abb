/* A file reads the same with a BOM and CRLF, each route has a peer, and no message quotes it. */
#include "fuzz.h"
#include "wireguard/config.h"

/* No message has such a word of its own, and a key is one. */
static void require_no_long_word(const char *message)
{
	for (struct cursor rest = cursor_of_text(message); rest.left > 0;)
		REQUIRE(cursor_field(&rest, ' ').left < 24);
}

static void check_routes(const struct wireguard *config)
{
	struct why why;

	REQUIRE(config->addresses.count > 0 && config->network_count > 0);
	for (size_t i = 0; i < config->network_count; i++) {
		const struct allowed_network *network = &config->networks[i];

		REQUIRE(network->peer < config->peer_count &&
			network->bits <= 8 * network->first.len);
		REQUIRE(i == 0 || network[-1].peer <= network->peer);
		if (i < 16 && wireguard_check_route(config, &network->first, &why) != ERR_NONE)
			REQUIRE(!strstr(why.text, "outside"));
	}
}

void fuzz_one(struct cursor input)
{
	AUTO_BUF struct buf windows = { 0 };
	struct wireguard *plain, *other;
	struct why why;

	if (wireguard_read("f", input, &why, &plain) != ERR_NONE) {
		require_no_long_word(why.text);
		return;
	}
	check_routes(plain);
	(void)cursor_eat(&input, "\xef\xbb\xbf");
	buf_add_text(&windows, "\xef\xbb\xbf");
	while (input.left > 0) {
		buf_add_cursor(&windows, cursor_field(&input, '\n'));
		buf_add_text(&windows, "\r\n");
	}
	REQUIRE(wireguard_read("f", buf_view(&windows), &why, &other) == ERR_NONE);
	REQUIRE(other->peer_count == plain->peer_count && other->mtu == plain->mtu);
	REQUIRE(fuzz_same(cursor_of(plain->private_key, WIREGUARD_KEY_BYTES),
			  cursor_of(other->private_key, WIREGUARD_KEY_BYTES)));
	REQUIRE(fuzz_same(cursor_of(plain->networks, sizeof plain->networks),
			  cursor_of(other->networks, sizeof other->networks)));
	wireguard_free(plain);
	wireguard_free(other);
}
