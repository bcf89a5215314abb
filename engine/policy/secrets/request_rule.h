/* Rules on the method and path of requests to an inspected host: "GET,HEAD HOST[:PORT]/PATH". */
#pragma once

#include "base/buf.h"
#include "policy/host.h"

enum { REQUEST_RULE_SIZE = 1024 };

struct request_rule {
	char text[REQUEST_RULE_SIZE];
	bool deny;
	char methods[128]; /* "GET,HEAD", or "*" */
	struct destination destination;
	char path[REQUEST_RULE_SIZE]; /* normalised; a deny rule's is also loosened */
};

/* In the path, a * stands for one segment; as the last, for the folder and all below it. */
MUST_USE err_t request_rule_parse(struct cursor text, bool deny, struct why *why,
				  struct request_rule *out);
MUST_USE err_t request_rule_check(const char *text, struct why *why);

/*
 * Adds the one spelling of a path that has no query (RFC 3986 section 6.2.2), without empty
 * segments. ERR_SYNTAX where servers disagree on whether it climbs, as with "..%2F" or "..;".
 */
MUST_USE err_t request_path_normalise(struct cursor path, struct buf *out);

/*
 * Whether the rule covers a request with this normalised path. A deny rule also covers what a
 * lenient server would take for the same: another case, %2F for a slash, ;parameters, a final
 * slash.
 */
bool request_rule_matches(const struct request_rule *rule, struct cursor method,
			  struct cursor path);
