/* What the supervisor and the path process say to each other. None of it is an order to dial. */
#pragma once

#include "policy/policy.h"

enum { PATH_MAX_MESSAGE_BYTES = 4096 };

enum path_message {
	/*
	 * To the path: a struct path as it lies in memory, beside the channel to the signer and the
	 * socket to the doors. Both programs come from one build, and the sender is trusted.
	 */
	PATH_SETUP,
	PATH_SOCKETS, /* a count of sockets beside it, made behind the wall */
	/* From the path. */
	PATH_READY,
	PATH_FAILED,       /* an exit code byte and a string */
	PATH_WANT_SOCKETS, /* for one connection to a published port */
};
