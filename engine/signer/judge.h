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
/* For a lookup, which has no port: it sets one on which the name is allowed, if there is any. */
void judge_name(struct judge *judge, struct destination *destination, struct decision *out);
/* Whether it is a denial for want of a rule, so that another name might still be meant. */
bool judge_found_no_rule(const struct decision *decision);
/*
 * Whether these addresses of the destination are to be dialled within the job's own network.
 * `is_own`: they are how the job itself would resolve it, and no DNS server's word.
 */
bool judge_leads_to_job(struct judge *judge, const struct destination *destination,
			const struct addresses *addresses, bool is_own);
/* The run's list with one more pair, if both policies admit that. */
MUST_USE err_t judge_admit_port(const struct judge *judge, enum port_way way, struct port_pair pair,
				struct why *why, struct port_map *out);
void judge_command(const struct judge *judge, const struct command_question *question,
		   struct command_decision *out);
void judge_job(const struct judge *judge, const struct strings *argv, struct command_decision *out);
