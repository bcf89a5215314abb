/* What the supervisor asks of the signer for its control socket: commands, approvals, widening. */
#pragma once

#include "record/protocol.h"

enum control_op {
	CONTROL_COMMAND,
	CONTROL_APPROVALS,
	CONTROL_APPROVE,
	CONTROL_REJECT,
	CONTROL_ALLOW,
	/* Without `for_run`, these only ask whether the pair could be added. */
	CONTROL_FORWARD,
	CONTROL_PUBLISH,
};

#define CONTROL_PORT_ADDED "{\"added\":true}"

struct signer_control {
	uint64_t ticket;
	enum control_op op;
	const char *text; /* the command's folder, the approval's id, the rule, or the ports */
	bool for_run;

	/* For CONTROL_COMMAND. */
	uint64_t command; /* its number */
	struct strings argv, variable_names;
	bool has_input;
	struct cursor input;
	bool holds_secret; /* it is denied, and nothing of it is recorded */
};

/* Sent only once its events are written. */
struct signer_controlled {
	uint64_t ticket;
	unsigned status;  /* 200, 400, 403 or 404 */
	const char *text; /* with 200, the API's answer in JSON; otherwise a sentence */
};

void signer_control_put(struct channel *ch, const struct signer_control *control);
void signer_controlled_put(struct channel *ch, const struct signer_controlled *controlled);

/* The caller owns the two lists. */
MUST_USE err_t signer_control_get(struct cursor body, struct signer_control *out);
MUST_USE err_t signer_controlled_get(struct cursor body, struct signer_controlled *out);
