/* What the supervisor and the doors process say to each other. */
#pragma once

#include "policy/policy.h"

enum { DOORS_MAX_MESSAGE_BYTES = 32 << 20, DOORS_TOKEN_SIZE = 33 };

/* The user name that goes with the token of --wall none. */
#define DOORS_TOKEN_USER "postern"

enum doors_message {
	/* To the doors. */
	/* struct doors_setup, then the inspector's bytes; beside the signer's and the path's ends
	 */
	DOORS_SETUP,
	DOORS_LISTEN, /* a byte that is 1 if the job has IPv6, then listeners_put(); they add up */
	DOORS_HOSTS,  /* lines of a hosts file: the job's own names, and those with no dot */
	DOORS_HOLD,   /* a byte, 1 to pause every door and 0 to go on, and a 32-bit ticket */
	DOORS_SCAN,   /* a ticket, and bytes to search for the secrets' values */
	DOORS_RENEW,  /* a ticket, and the inspector's bytes for a new value */
	DOORS_FINISH, /* the job has ended: deliver what it sent, then exit */
	/* From the doors. */
	DOORS_READY,  /* the inspector's reply, if there is one */
	DOORS_FAILED, /* an exit code byte and a string */
	DOORS_ANSWER, /* the ticket, and a byte: 1 if held or found, or else the inspector's */
};

/* Sent as it lies in memory: both programs come from one build, and the sender is trusted. */
struct doors_setup {
	struct limits limits;
	bool allow_ech, may_reach_private;
	struct synthetic_blocks public_blocks;
	size_t upload_limit_count;
	struct upload_limit upload_limits[POLICY_MAX_UPLOAD_LIMITS];
	char token[DOORS_TOKEN_SIZE]; /* empty behind a wall */
};
