/* What the supervisor and the path process say to each other. None of it is an order to dial. */
#pragma once

#include "policy/policy.h"

enum { PATH_MAX_MESSAGE_BYTES = 256 << 10, PATH_LINGER_MS = 5000 };

enum { PATH_MAX_HOSTS_BYTES = 64 << 20 };

enum path_message {
	/*
	 * To the path: a struct path as it lies in memory and what parts add, beside the channel
	 * to the signer and the socket to the doors. Both programs come from one build, and the
	 * sender is trusted.
	 */
	PATH_SETUP,
	PATH_SOCKETS, /* a count of sockets beside it, made behind the wall */
	PATH_HOSTS,   /* the hosts file, which has changed */
	PATH_SERVERS, /* the name servers of resolv.conf, likewise, from strings_put() */
	/* From the path. */
	PATH_READY,        /* the route's `means`, if it has any */
	PATH_FAILED,       /* an exit code byte and a string */
	PATH_WANT_SOCKETS, /* for one connection into the job: the body of an INIT_REACH */
};
