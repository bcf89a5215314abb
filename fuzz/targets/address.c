/* Addresses are read and written as libc reads and writes them. */
#include "policy/address.h"

#include "fuzz.h"

#include <arpa/inet.h>

static void check_format(const struct address *address)
{
	char ours[ADDRESS_TEXT_SIZE], theirs[INET6_ADDRSTRLEN];
	struct address back;

	address_format(address, ours);
	REQUIRE(address_parse(cursor_of_text(ours), &back) == ERR_NONE);
	REQUIRE(memcmp(&back, address, sizeof back) == 0);
	REQUIRE(inet_ntop(address->len == 4 ? AF_INET : AF_INET6, address->bytes, theirs,
			  sizeof theirs));
	/* libc ends the obsolete IPv4-compatible form in dots. */
	REQUIRE(strcmp(ours, theirs) == 0 || (address->len == 16 && strchr(theirs, '.')));
}

void fuzz_one(struct cursor input)
{
	struct address ours, theirs;
	uint8_t bytes[16];
	char text[128];
	size_t len = 0;

	if (address_from_bytes(input, &ours) == ERR_NONE)
		check_format(&ours);
	if (cursor_to_text(input, sizeof text, text) == ERR_NONE)
		len = inet_pton(AF_INET, text, bytes) == 1    ? 4
		      : inet_pton(AF_INET6, text, bytes) == 1 ? 16
							      : 0;
	REQUIRE((address_parse(input, &ours) == ERR_NONE) == (len != 0));
	if (len == 0)
		return;
	REQUIRE(address_from_bytes(cursor_of(bytes, len), &theirs) == ERR_NONE);
	REQUIRE(address_equal(&ours, &theirs));
	check_format(&ours);
}
