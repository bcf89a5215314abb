/* The keys that known_hosts gives a target. sshd(8) describes the file. No I/O. */
#pragma once

#include "ssh/host_key.h"

struct known_host {
	struct ssh_target target;
	struct buf keys; /* each as a string of ssh's */
};

/* Fills `keys`, less the revoked. Lines that ssh would pass over, and authorities, are passed over.
 */
MUST_USE err_t known_host_find_keys(struct known_host *host, struct cursor text);
bool known_host_has(const struct known_host *host, const struct host_key *key);
/* Adds a plain line for each key. */
void known_host_write(const struct known_host *host, struct buf *out);
