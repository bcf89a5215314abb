/* One rule: a pattern of hosts, and perhaps a port. */
#pragma once

#include "base/arena.h"
#include "policy/host.h"

enum { RULE_TEXT_SIZE = DESTINATION_TEXT_SIZE + 2, PORT_UNSTATED = 0, PORT_ANY = 1 << 16 };

enum pattern_kind { PATTERN_NAME, PATTERN_BELOW, PATTERN_NETWORK };

struct pattern {
	enum pattern_kind kind;
	struct cursor name; /* borrowed; for PATTERN_BELOW, what follows "*." */
	struct address network;
	unsigned prefix_bits;
};

/* Where a setting was given: a line of a file, or a flag. Neither, if it was not. */
struct origin {
	unsigned line;
	bool for_boxes; /* it stood under [box] */
	bool found;     /* in a file that the command line did not name */
	const char *file;
	const char *flag;
};

struct rule {
	struct pattern pattern;
	uint32_t port;    /* or PORT_UNSTATED, or PORT_ANY */
	const char *text; /* its one spelling */
	struct origin origin;
	const char *preset; /* the preset that gave it, or NULL */
	struct rule *next;  /* in its set */
};

/* The rule lives in `arena`. `why` suggests a repair, and quotes no password of a URL. */
MUST_USE err_t rule_parse(struct cursor text, struct arena *arena, struct why *why,
			  struct rule **out);

/* The pattern that matches just this host. It borrows the name. */
struct pattern pattern_of_host(const struct host *host);
struct pattern pattern_of_address(const struct address *address);
bool pattern_equal(const struct pattern *a, const struct pattern *b);
bool pattern_is_one_host(const struct pattern *pattern);
/* Whether every host that `inner` matches is matched by `outer`. */
bool pattern_covers(const struct pattern *outer, const struct pattern *inner);
/* The address with all bits after the first `prefix_bits` cleared. */
struct address address_masked(const struct address *address, unsigned prefix_bits);
