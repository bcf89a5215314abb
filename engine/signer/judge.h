/* The signer's decision: the run's policy, within the administrator's if there is one. */
#pragma once

#include "policy/commands/commands.h"
#include "record/own_addresses.h"
#include "record/protocol.h"

struct judge {
	struct policy *policy;      /* owned */
	const struct policy *admin; /* or NULL */
	struct own_addresses own;
};

void judge_fini(struct judge *judge);

/* ERR_REFUSED if the run's settings would let out more than the administrator's do. */
MUST_USE err_t judge_admit(const struct judge *judge, struct why *why);
/* The same for a rule to add, if it names one host that could not be reached anyway. */
MUST_USE err_t judge_admit_rule(const struct judge *judge, const char *rule, struct why *why);

/* It fills in the machine's own addresses. A denial is askable only if approval could lift it. */
void judge_decide(struct judge *judge, enum door door, struct question question,
		  struct decision *out);
void judge_command(const struct judge *judge, const struct command_question *question,
		   struct command_decision *out);
void judge_job(const struct judge *judge, const struct strings *argv, struct command_decision *out);
