/* The decision on one connection. Pure: the caller brings the addresses. */
#pragma once

#include "policy/floor.h"
#include "policy/policy.h"
#include "policy/rule.h"

enum verdict {
	VERDICT_DENY,
	VERDICT_ALLOW,
	VERDICT_RESOLVE, /* it could still be allowed: resolve the name and ask again */
};

/* What the first bytes of an allowed connection must show. */
enum name_check { NAME_CHECK_NONE, NAME_CHECK_TLS, NAME_CHECK_HTTP };

struct question {
	const struct destination *destination;
	const struct addresses *resolved; /* NULL until the name has been resolved; never empty */
	const struct address *own;        /* this machine's addresses now */
	size_t own_count;
	bool approved; /* by a person, which counts only where the default is ask */
};

struct decision {
	enum verdict verdict;
	unsigned step;                             /* 1 to 5, in the order of decision */
	char rule[DESTINATION_TEXT_SIZE + 2];      /* the rule, "deny_private" or "default" */
	char reason[512];                          /* a phrase for people */
	char hint[2 * DESTINATION_TEXT_SIZE + 64]; /* for a denial: the flags that would allow it */

	const struct rule *by; /* NULL for the floor and the default */
	bool askable;          /* for a denial: an approval would lift it */

	/* The rest describes an allowed connection. */
	bool direct; /* it does not go through the path's proxy */
	enum name_check check;
	bool check_enforced;    /* false under default allow: the result is only noted, for learn */
	uint64_t upload_limits; /* bit i: policy->upload_limits[i] applies */
};

/* The line or flag that made the decision; neither, if Postern's own default did. */
struct origin decision_origin(const struct policy *policy, const struct decision *decision);

bool port_list_has(const struct port_list *list, uint16_t port);
/* Whether it refuses addresses of that level, but for those of allow_private. */
bool policy_floor_applies(const struct policy *policy, enum floor_level level);

/*
 * A name is allowed without `resolved` only where the path's exit resolves it. A name that is
 * denied whatever its addresses never gives VERDICT_RESOLVE.
 */
void policy_decide(const struct policy *policy, const struct question *question,
		   struct decision *out);
