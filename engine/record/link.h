/* The way to a signer: a service on a Unix socket, or else a postern-signer of the caller's own. */
#pragma once

#include "record/request.h"

#include <sys/types.h>

/* The supervisor pings this often, and gives the signer up when an answer is this late. */
enum { SIGNER_PING_MS = 1000, SIGNER_STALL_MS = 10000 };

struct signer_link {
	struct channel channel;
	pid_t pid;             /* of a signer that was started; 0 for a service */
	char socket_path[108]; /* absolute; empty unless it is a service */
};

/* `flag` if it is not NULL, else POSTERN_SIGNER, else NULL. */
const char *signer_link_choose(const char *flag);
/* Connects to the service at `socket_path`, or starts a signer if that is NULL. */
MUST_USE err_t signer_link_start(const char *socket_path, struct why *why, struct signer_link *out);
/* Sends SIGNER_OPEN, and does not wait. The descriptors are borrowed; `out_fd` may be -1. */
MUST_USE err_t signer_link_open(struct signer_link *link, const struct signer_open *open,
				int doors_fd, int path_fd, int folder_fd, int out_fd,
				struct why *why);
/* Closes the channel. It does not wait for the signer, which ends once it has synced. */
void signer_link_fini(struct signer_link *link);

/*
 * Starts a link to the signer that has the run in `folder_fd`, and makes the request. With no
 * folder (-1), `socket_path` chooses the signer. The grant borrows from the link's channel.
 */
MUST_USE err_t signer_link_request(const struct signer_request *request, int folder_fd,
				   const char *socket_path, struct why *why,
				   struct signer_link *link, struct signer_grant *out);
/* Sends what is queued and waits for an answer of that type, or for SIGNER_FAILED. */
MUST_USE err_t signer_link_await(struct signer_link *link, enum signer_message type,
				 struct why *why, struct cursor *body);
/* Closes the channel, and waits for a signer that was started to end. */
void signer_link_close(struct signer_link *link);
#define AUTO_LINK __attribute__((cleanup(signer_link_close)))
#define NO_LINK                  \
	{                        \
		.channel.fd = -1 \
	}
