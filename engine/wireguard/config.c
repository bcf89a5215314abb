#include "wireguard/config.h"

#include "base/disguise.h"
#include "base/lex.h"
#include "base/text.h"

enum { USUAL_MTU = 1420, LEAST_MTU = 576, MOST_MTU = 65440 };

enum section { SECTION_NONE, SECTION_INTERFACE, SECTION_PEER };
enum use { USE_ONCE, USE_LIST, USE_COMMAND, USE_NONE };

static const char *const section_names[] = { "", "[Interface]", "[Peer]" };

struct reader {
	struct wireguard *config;
	struct peer *peer;
	enum section section;
	unsigned line, section_line;
	uint32_t seen; /* in this section, a bit for each row of `keys` */
	bool had_interface;
};

static err_t read_key(struct cursor text, struct why *why, uint8_t out[WIREGUARD_KEY_BYTES])
{
	AUTO_BUF struct buf bytes = { .secret = true };
	const err_t err = text_read_base64(text, &bytes);

	if (bytes.failed)
		return FAIL_MEMORY(why);
	if (err != ERR_NONE || bytes.len != WIREGUARD_KEY_BYTES)
		return FAIL(why, ERR_SYNTAX,
			    "a key is 44 characters of base64, the last one \"=\"");
	memcpy(out, buf_view(&bytes).at, WIREGUARD_KEY_BYTES);
	return ERR_NONE;
}

static err_t read_private_key(struct reader *r, struct cursor text, struct why *why)
{
	return read_key(text, why, r->config->private_key);
}

static err_t read_preshared_key(struct reader *r, struct cursor text, struct why *why)
{
	return read_key(text, why, r->peer->preshared_key);
}

static err_t read_public_key(struct reader *r, struct cursor text, struct why *why)
{
	TRY(read_key(text, why, r->peer->public_key));
	for (const struct peer *other = r->config->peers; other < r->peer; other++)
		if (memcmp(other->public_key, r->peer->public_key, WIREGUARD_KEY_BYTES) == 0)
			return FAIL(why, ERR_SYNTAX,
				    "an earlier [Peer] has this key; merge the two");
	return ERR_NONE;
}

static err_t read_network(struct cursor text, struct why *why, struct allowed_network *out)
{
	const bool has_prefix = memchr(text.at, '/', text.left);
	const struct cursor address = cursor_field(&text, '/');
	uint64_t bits = 0;

	/* An IPv4-mapped address is held as IPv4, which its prefix would not fit. */
	if (address_parse(address, &out->first) != ERR_NONE ||
	    (out->first.len == 4 && memchr(address.at, ':', address.left)) ||
	    (has_prefix && cursor_decimal(text, 8 * (uint64_t)out->first.len, &bits) != ERR_NONE))
		return FAIL(
			why, ERR_SYNTAX,
			"write addresses such as 10.0.0.2/24 or fd00::2/64, with commas between");
	out->bits = (uint8_t)(has_prefix ? bits : 8U * out->first.len);
	return ERR_NONE;
}

static err_t add_address(struct addresses *list, const struct address *address, struct why *why)
{
	for (size_t i = 0; i < list->count; i++)
		if (address_equal(&list->items[i], address))
			return ERR_NONE;
	if (list->count == ADDRESSES_MAX)
		return FAIL(why, ERR_LIMIT, "at most %d addresses fit; remove some", ADDRESSES_MAX);
	list->items[list->count++] = *address;
	return ERR_NONE;
}

/* Its prefix would only add a route, and AllowedIPs decides those. */
static err_t read_address(struct reader *r, struct cursor text, struct why *why)
{
	struct allowed_network own;

	TRY(read_network(text, why, &own));
	return add_address(&r->config->addresses, &own.first, why);
}

static err_t read_allowed(struct reader *r, struct cursor text, struct why *why)
{
	struct wireguard *config = r->config;
	struct allowed_network network = { .peer = (uint8_t)(r->peer - config->peers) };

	TRY(read_network(text, why, &network));
	if (config->network_count == WIREGUARD_MAX_NETWORKS)
		return FAIL(why, ERR_LIMIT, "at most %d networks fit; merge some",
			    WIREGUARD_MAX_NETWORKS);
	config->networks[config->network_count++] = network;
	return ERR_NONE;
}

static err_t read_dns(struct reader *r, struct cursor text, struct why *why)
{
	struct name_service *names = &r->config->names;
	struct host host;

	/* systemd's mark for names that must use these servers, as here all names do. */
	if (cursor_eat(&text, "~"))
		return ERR_NONE;
	if (host_parse(text, why, &host) != ERR_NONE)
		return FAIL(why, ERR_SYNTAX,
			    "write servers' addresses and search domains in ASCII, with commas "
			    "between");
	if (host.is_address) {
		r->config->dns_line = r->config->dns_line ?: r->line;
		return add_address(&names->servers, &host.address, why);
	}
	if (names->search_count == NAME_SERVICE_MAX_SEARCH)
		return FAIL(why, ERR_LIMIT, "at most %d search domains fit; remove some",
			    NAME_SERVICE_MAX_SEARCH);
	memcpy(names->search[names->search_count++], host.text, sizeof host.text);
	return ERR_NONE;
}

static err_t read_mtu(struct reader *r, struct cursor text, struct why *why)
{
	uint64_t mtu;

	if (cursor_decimal(text, MOST_MTU, &mtu) != ERR_NONE || mtu < LEAST_MTU)
		return FAIL(why, ERR_SYNTAX, "write a number from %d to %d", LEAST_MTU, MOST_MTU);
	r->config->mtu = (uint16_t)mtu;
	return ERR_NONE;
}

static err_t read_endpoint(struct reader *r, struct cursor text, struct why *why)
{
	if (destination_parse(text, 0, why, &r->peer->endpoint) != ERR_NONE)
		return FAIL(why, ERR_SYNTAX, "write HOST:PORT, or [IPV6]:PORT");
	return ERR_NONE;
}

static err_t read_keepalive(struct reader *r, struct cursor text, struct why *why)
{
	uint64_t seconds = 0;

	if (!cursor_is_folded(text, "off") &&
	    cursor_decimal(text, UINT16_MAX, &seconds) != ERR_NONE)
		return FAIL(why, ERR_SYNTAX, "write off, or seconds from 0 to %d", UINT16_MAX);
	r->peer->keepalive_seconds = (uint16_t)seconds;
	return ERR_NONE;
}

static const struct key {
	const char *name;
	enum section section;
	enum use use;
	err_t (*read)(struct reader *r, struct cursor value, struct why *why);
	bool required;
} keys[] = {
	{ "PrivateKey", SECTION_INTERFACE, USE_ONCE, read_private_key, true },
	{ "Address", SECTION_INTERFACE, USE_LIST, read_address, true },
	{ "DNS", SECTION_INTERFACE, USE_LIST, read_dns, false },
	{ "MTU", SECTION_INTERFACE, USE_ONCE, read_mtu, false },
	{ "PreUp", SECTION_INTERFACE, USE_COMMAND, NULL, false },
	{ "PostUp", SECTION_INTERFACE, USE_COMMAND, NULL, false },
	{ "PreDown", SECTION_INTERFACE, USE_COMMAND, NULL, false },
	{ "PostDown", SECTION_INTERFACE, USE_COMMAND, NULL, false },
	{ "ListenPort", SECTION_INTERFACE, USE_NONE, NULL, false },
	{ "FwMark", SECTION_INTERFACE, USE_NONE, NULL, false },
	{ "Table", SECTION_INTERFACE, USE_NONE, NULL, false },
	{ "SaveConfig", SECTION_INTERFACE, USE_NONE, NULL, false },
	{ "PublicKey", SECTION_PEER, USE_ONCE, read_public_key, true },
	{ "PresharedKey", SECTION_PEER, USE_ONCE, read_preshared_key, false },
	{ "AllowedIPs", SECTION_PEER, USE_LIST, read_allowed, false },
	{ "Endpoint", SECTION_PEER, USE_ONCE, read_endpoint, false },
	{ "PersistentKeepalive", SECTION_PEER, USE_ONCE, read_keepalive, false },
};

static uint32_t bit_of(const struct key *key)
{
	return 1U << (key - keys);
}

static err_t read_value(struct reader *r, const struct key *key, struct cursor value,
			struct why *why)
{
	if (key->section != r->section)
		return FAIL(why, ERR_SYNTAX, "it belongs under %s", section_names[key->section]);
	if (!key->read) {
		r->config->passed_over |= bit_of(key);
		return ERR_NONE;
	}
	if (cursor_eat(&value, "\"") || cursor_eat(&value, "'"))
		return FAIL(why, ERR_SYNTAX, "write the value without quotes");
	if (key->use == USE_ONCE) {
		if (r->seen & bit_of(key))
			return FAIL(why, ERR_SYNTAX, "this section has one already; keep one");
		r->seen |= bit_of(key);
		return key->read(r, value, why);
	}
	while (value.left > 0) {
		const struct cursor item = cursor_word(&value, ",");

		r->seen |= item.left > 0 ? bit_of(key) : 0;
		TRY(item.left > 0 ? key->read(r, item, why) : cursor_skip(&value, 1));
	}
	return ERR_NONE;
}

static err_t refuse_key(const struct reader *r, struct why *why)
{
	const char *joint = " ";

	if (r->section == SECTION_NONE)
		return FAIL(why, ERR_SYNTAX, "a wg-quick file starts with [Interface]");
	why_format(why, "this is not KEY = VALUE with a key of %s:", section_names[r->section]);
	for (const struct key *key = keys; key < keys + COUNT_OF(keys); key++) {
		if (key->section == r->section) {
			why_format(why, "%s%s%s", why->text, joint, key->name);
			joint = ", ";
		}
	}
	return ERR_SYNTAX;
}

static err_t read_setting(struct reader *r, struct cursor line, struct why *why)
{
	struct cursor name;

	if (cursor_until(&line, '=', &name) != ERR_NONE)
		return refuse_key(r, why);
	for (const struct key *key = keys; key < keys + COUNT_OF(keys); key++) {
		if (!cursor_is_folded(cursor_trim(name), key->name))
			continue;

		const err_t err = read_value(r, key, cursor_trim(line), why);

		return err == ERR_NONE ? err : FAIL(why, err, "%s: %s", key->name, why->text);
	}
	return refuse_key(r, why);
}

static err_t end_section(struct reader *r, struct why *why)
{
	for (const struct key *key = keys; key < keys + COUNT_OF(keys); key++) {
		if (key->section == r->section && key->required && !(r->seen & bit_of(key))) {
			r->line = r->section_line;
			return FAIL(why, ERR_SYNTAX, "this %s has no %s; add it",
				    section_names[r->section], key->name);
		}
	}
	r->seen = 0;
	return ERR_NONE;
}

static err_t begin_section(struct reader *r, struct cursor line, struct why *why)
{
	const bool is_peer = cursor_is_folded(line, section_names[SECTION_PEER]);

	if (!is_peer && !cursor_is_folded(line, section_names[SECTION_INTERFACE]))
		return FAIL(why, ERR_SYNTAX,
			    "a section is [Interface] or [Peer], alone on its line");
	TRY(end_section(r, why));
	if (!is_peer && r->had_interface)
		return FAIL(why, ERR_SYNTAX, "a file has one [Interface]; keep one");
	if (is_peer && r->config->peer_count == WIREGUARD_MAX_PEERS)
		return FAIL(why, ERR_LIMIT, "at most %d peers fit; remove some",
			    WIREGUARD_MAX_PEERS);
	r->peer = is_peer ? &r->config->peers[r->config->peer_count++] : NULL;
	r->had_interface |= !is_peer;
	r->section = is_peer ? SECTION_PEER : SECTION_INTERFACE;
	r->section_line = r->line;
	return ERR_NONE;
}

static err_t check_whole(const struct reader *r, struct why *why)
{
	const struct wireguard *config = r->config;
	bool reaches = false;

	for (size_t i = 0; i < config->network_count; i++)
		reaches |= config->peers[config->networks[i].peer].endpoint.port != 0;
	if (!r->had_interface)
		return FAIL(why, ERR_SYNTAX, "the file has no [Interface]; add one");
	if (!reaches)
		return FAIL(why, ERR_SYNTAX,
			    "no [Peer] has both an Endpoint and AllowedIPs; is this the server's "
			    "file, and not a client's?");
	return ERR_NONE;
}

/* Less its comment. It ends in LF, CRLF or CR. */
static struct cursor take_line(struct cursor *text)
{
	struct cursor line = { text->at, 0 };

	while (line.left < text->left && line.at[line.left] != '\n' && line.at[line.left] != '\r')
		line.left++;
	*text = cursor_of(text->at + line.left, text->left - line.left);
	(void)cursor_eat(text, "\r");
	(void)cursor_eat(text, "\n");
	return cursor_trim(cursor_field(&line, '#'));
}

static err_t read_lines(struct reader *r, struct cursor text, struct why *why)
{
	lex_skip_byte_order_mark(&text);
	if (disguise_of_file(text))
		return FAIL(why, ERR_SYNTAX, "%s", disguise_of_file(text));
	for (; text.left > 0; r->line += text.left > 0) {
		const struct cursor line = take_line(&text);

		if (line.left == 0)
			continue;

		const err_t err = (*line.at == '[' ? begin_section : read_setting)(r, line, why);

		if (err != ERR_NONE) {
			disguise_add_clue(line, why);
			return err;
		}
	}
	TRY(end_section(r, why));
	r->line = r->section_line ?: 1;
	return check_whole(r, why);
}

err_t wireguard_read(const char *name, struct cursor text, struct why *why, struct wireguard **out)
{
	struct reader r = { .config = calloc(1, sizeof *r.config), .line = 1 };

	if (!r.config)
		return FAIL_MEMORY(why);
	r.config->mtu = USUAL_MTU;

	const err_t err = read_lines(&r, text, why);

	if (err != ERR_NONE) {
		wireguard_free(r.config);
		return FAIL(why, err, "%s:%u: %s", name, r.line, why->text);
	}
	*out = r.config;
	return ERR_NONE;
}

void wireguard_wipe_keys(struct wireguard *config)
{
	explicit_bzero(config->private_key, WIREGUARD_KEY_BYTES);
	for (size_t i = 0; i < config->peer_count; i++)
		explicit_bzero(config->peers[i].preshared_key, WIREGUARD_KEY_BYTES);
}

void wireguard_free(struct wireguard *config)
{
	if (config)
		wireguard_wipe_keys(config);
	free(config);
}

void wireguard_add_notice(const struct wireguard *config, bool commands, struct buf *out)
{
	for (const struct key *key = keys; key < keys + COUNT_OF(keys); key++)
		if (config->passed_over & bit_of(key) && (key->use == USE_COMMAND) == commands)
			buf_addf(out, "%s%s", out->len > 0 ? ", " : "", key->name);
}
