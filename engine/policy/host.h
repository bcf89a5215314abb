/* Where a connection goes. Parsed once; this same value is judged, resolved, dialled and recorded.
 */
#pragma once

#include "policy/address.h"

enum { HOST_TEXT_SIZE = 254, DESTINATION_TEXT_SIZE = HOST_TEXT_SIZE + 6 };

struct host {
	bool is_address;
	struct address address;
	char text[HOST_TEXT_SIZE]; /* lower case, no final dot, no brackets */
};

struct destination {
	struct host host;
	uint16_t port;
};

/*
 * A name, or an address with or without brackets. Refuses a name that a resolver could read as a
 * number. `why` says what is wrong and does not quote the text.
 */
MUST_USE err_t host_parse(struct cursor text, struct why *why, struct host *out);
void host_from_address(const struct address *address, struct host *out);
bool host_equal(const struct host *a, const struct host *b);

/* HOST:PORT or [IPV6]:PORT. The port may be left out unless `default_port` is 0. */
MUST_USE err_t destination_parse(struct cursor text, uint16_t default_port, struct why *why,
				 struct destination *out);
bool destination_equal(const struct destination *a, const struct destination *b);
void destination_format(const struct destination *destination, char out[DESTINATION_TEXT_SIZE]);

/* Whether `text` ends in ":PORT"; a bare IPv6 address does not. *host is set either way. */
bool host_split_port(struct cursor text, struct cursor *host, struct cursor *port);
MUST_USE err_t port_parse(struct cursor text, struct why *why, uint16_t *out);
