/*
 * The tunnel's one link to the outside: UDP between its loopback and one peer's endpoint. After the
 * run, the kernel answers a late datagram with ICMP's "port unreachable", as for any closed port.
 */
#pragma once

#include "path/route.h"

struct event;

struct relay {
	/* The link sends data only with a key from a handshake, and sends some as soon as it has
	 * one. */
	bool has_shaken_hands;
	bool was_answered; /* ever */
	int send_error;    /* the last one, or 0 if any handshake left this machine */

	int inner, outer[2]; /* for IPv4 and IPv6 */
	uint16_t port;
	bool awaits_answer, is_settled, has_sent;
	struct address settled; /* of `addresses`, the one that answered */
	struct batch *batch;
	struct event *events[3];
	struct addresses addresses;
};

/* Room for the datagrams in passing, which all relays share. NULL if memory ran out. */
struct batch *batch_new(void);

/* Takes `inner`. It runs in the loop until the process ends. ERR_SYS with errno. */
MUST_USE err_t relay_start(struct relay *relay, struct event_base *loop, struct batch *batch,
			   int inner, const struct addresses *addresses, uint16_t port);
