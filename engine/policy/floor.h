/* The addresses that deny_private refuses, and the IPv4 addresses hidden in IPv6 ones. */
#pragma once

#include "policy/host.h"

enum floor_level {
	FLOOR_NONE,
	FLOOR_PRIVATE, /* refused by deny_private */
	FLOOR_ALWAYS,  /* link-local or cloud metadata: only its exact address exempts it */
};

struct floor {
	enum floor_level level;
	const char *what; /* "a loopback address" */
};

/* For an ordinary address that turns out to be the machine's. */
extern const struct floor floor_own_address;

/* An address first, then each IPv4 address that traffic to it may end up at. */
struct address_forms {
	size_t count;
	struct address items[3];
};

void floor_forms(const struct address *address, struct address_forms *out);
/* For the well-known NAT64 prefix, whose addresses stand for one IPv4 host and no other. */
bool floor_nat64_target(const struct address *address, struct address *out);

/* Judges one form. */
struct floor floor_of_address(const struct address *address);
/* The same for all of a network; FLOOR_NONE if it has addresses of several kinds. */
struct floor floor_of_network(const struct address *address, unsigned prefix_bits);
bool floor_is_loopback(struct floor floor);
/* Loopback, or the unspecified address: to connect there is to connect to oneself. */
bool floor_is_local(const struct address *address);
/* Judges the names whose meaning is known, for paths where only the exit sees addresses. */
struct floor floor_of_name(const char *name);
