/* The decision on one command. It is a guard rail against slips, not a wall. */
#pragma once

#include "policy/policy.h"

enum { COMMAND_MAX_BYTES = 1 << 20 }; /* of a command line, and of input that a shell would run */

struct command_question {
	const struct strings *argv, *variable_names;
	struct cursor input; /* given up front */
};

/* `{ 0 }` is a denial. */
struct command_decision {
	bool allowed;
	char rule[264], reason[264];
};

/* One item of `deny` under [commands]. */
MUST_USE err_t command_pattern_check(const char *text, struct why *why);

/* The deny rules, downloads piped into an interpreter, and the variables. */
void policy_decide_command(const struct policy *policy, const struct command_question *question,
			   struct command_decision *out);
/* Only the deny rules, for the command that a run starts with. */
void policy_decide_job(const struct policy *policy, const struct strings *argv,
		       struct command_decision *out);
