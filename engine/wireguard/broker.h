/*
 * The broker is the first process of the tunnel's namespaces, which end with it. It makes the link,
 * and then, confined, only makes sockets for the path process.
 */
#pragma once

#include "base/channel.h"
#include "wireguard/config.h"

#include <sys/types.h>

#define BROKER_REMEDY                                                                             \
	"Use a kernel with the wireguard module, or install wireguard-go and let your user open " \
	"/dev/net/tun"

enum carrier { CARRIER_KERNEL = 1, CARRIER_GO = 2 };

enum broker_message {
	/* To the broker: a byte each for the family and the type. */
	BROKER_WANT_SOCKET,
	/*
	 * From it: the carrier's byte and a count of the tables of sockets. Beside it are those,
	 * and the inner end of each peer's relay.
	 */
	BROKER_READY,
	BROKER_FAILED, /* a string */
	BROKER_SOCKET, /* a byte of errno, or 0 and the socket beside it */
};

enum { BROKER_MAX_MESSAGE_BYTES = sizeof(struct why) + 1, BROKER_MAX_TABLES = 2 };

/* Runs in the child of namespaces_fork(). `uid` and `gid` are the parent's. */
_Noreturn void broker_main(int fd, struct wireguard *config, unsigned carriers, uid_t uid,
			   gid_t gid);
