#include "policy/host.h"

#include "base/text.h"

#include <stdio.h>

/* RFC 1035 section 2.3.4. */
enum { LABEL_MAX_BYTES = 63 };

/* As inet_aton() and the URL standard see it: digits, or 0x and any hexadecimal digits. */
static bool is_number(struct cursor label)
{
	const bool hex = cursor_eat(&label, "0x") || cursor_eat(&label, "0X");

	for (size_t i = 0; i < label.left; i++)
		if (hex ? ascii_hex_value(label.at[i]) < 0 : !ascii_is_digit(label.at[i]))
			return false;
	return true;
}

static MUST_USE err_t check_label(struct cursor label, struct why *why)
{
	if (label.left == 0)
		return FAIL(why, ERR_SYNTAX, "a name cannot start with a dot or have two in a row");
	for (size_t i = 0; i < label.left; i++) {
		const uint8_t c = label.at[i];

		if (c >= 0x80)
			return FAIL(why, ERR_SYNTAX,
				    "a name must be ASCII; write it in its xn-- (Punycode) form");
		if (!ascii_is_letter(c) && !ascii_is_digit(c) && c != '-' && c != '_')
			return FAIL(why, ERR_SYNTAX,
				    "a name holds only letters, digits, '-', '_' and dots");
	}
	if (label.left > LABEL_MAX_BYTES)
		return FAIL(why, ERR_LIMIT, "a part of the name is longer than %d characters",
			    LABEL_MAX_BYTES);
	return ERR_NONE;
}

static MUST_USE err_t check_name(struct cursor name, struct why *why)
{
	struct cursor label;

	if (name.left == 0)
		return FAIL(why, ERR_SYNTAX, "the name is empty");
	if (name.left >= HOST_TEXT_SIZE)
		return FAIL(why, ERR_LIMIT, "the name is longer than %d characters",
			    HOST_TEXT_SIZE - 1);
	if (memchr(name.at, ':', name.left))
		return FAIL(why, ERR_SYNTAX, "it is neither a name nor an IPv6 address");
	if (name.at[0] == '-')
		return FAIL(why, ERR_SYNTAX, "a name cannot start with '-'");
	while (cursor_until(&name, '.', &label) == ERR_NONE)
		TRY(check_label(label, why));
	TRY(check_label(name, why));
	if (is_number(name))
		return FAIL(why, ERR_SYNTAX,
			    "a resolver could read this name as a number; write an IPv4 address as "
			    "four decimal parts, each 0 to 255, with no leading zeros");
	return ERR_NONE;
}

static MUST_USE err_t parse_bracketed(struct cursor text, struct why *why, struct host *out)
{
	struct cursor inside;
	struct address address;

	if (cursor_until(&text, ']', &inside) != ERR_NONE || text.left > 0 ||
	    !memchr(inside.at, ':', inside.left) || address_parse(inside, &address) != ERR_NONE)
		return FAIL(why, ERR_SYNTAX, "brackets must hold an IPv6 address, with no zone");
	host_from_address(&address, out);
	return ERR_NONE;
}

err_t host_parse(struct cursor text, struct why *why, struct host *out)
{
	struct host host = { 0 };
	struct address address;

	if (cursor_eat(&text, "["))
		return parse_bracketed(text, why, out);
	if (address_parse(text, &address) == ERR_NONE) {
		host_from_address(&address, out);
		return ERR_NONE;
	}
	if (text.left > 0 && text.at[text.left - 1] == '.')
		text.left--;
	TRY(check_name(text, why));
	for (size_t i = 0; i < text.left; i++)
		host.text[i] = (char)ascii_lower(text.at[i]);
	*out = host;
	return ERR_NONE;
}

void host_from_address(const struct address *address, struct host *out)
{
	struct host host = { .is_address = true, .address = *address };

	address_format(address, host.text);
	*out = host;
}

bool host_equal(const struct host *a, const struct host *b)
{
	return strcmp(a->text, b->text) == 0;
}

bool host_split_port(struct cursor text, struct cursor *host, struct cursor *port)
{
	size_t colons = 0, last = 0;

	for (size_t i = 0; i < text.left; i++) {
		if (text.at[i] == ':') {
			colons++;
			last = i;
		}
	}
	*host = text;
	if (colons == 0 || (colons > 1 && (text.at[0] != '[' || text.at[last - 1] != ']')))
		return false;
	host->left = last;
	*port = cursor_of(text.at + last + 1, text.left - last - 1);
	return true;
}

err_t port_parse(struct cursor text, struct why *why, uint16_t *out)
{
	uint64_t port;

	if (cursor_decimal(text, UINT16_MAX, &port) != ERR_NONE || port == 0)
		return FAIL(why, ERR_SYNTAX, "a port is a number from 1 to 65535");
	*out = (uint16_t)port;
	return ERR_NONE;
}

err_t destination_parse(struct cursor text, uint16_t default_port, struct why *why,
			struct destination *out)
{
	struct destination destination = { .port = default_port };
	struct cursor host, port;

	if (host_split_port(text, &host, &port))
		TRY(port_parse(port, why, &destination.port));
	TRY(host_parse(host, why, &destination.host));
	if (destination.port == 0)
		return FAIL(why, ERR_SYNTAX, "the port is missing; write HOST:PORT or [IPV6]:PORT");
	*out = destination;
	return ERR_NONE;
}

bool destination_equal(const struct destination *a, const struct destination *b)
{
	return a->port == b->port && host_equal(&a->host, &b->host);
}

void destination_format(const struct destination *destination, char out[DESTINATION_TEXT_SIZE])
{
	const struct host *host = &destination->host;

	if (host->is_address && host->address.len == 16)
		(void)snprintf(out, DESTINATION_TEXT_SIZE, "[%.*s]:%u", ADDRESS_TEXT_SIZE,
			       host->text, destination->port);
	else
		(void)snprintf(out, DESTINATION_TEXT_SIZE, "%s:%u", host->text, destination->port);
}
