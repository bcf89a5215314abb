/*
 * The WireGuard path. The supervisor reads the file, and postern-wireguard is the run's path
 * process.
 *
 *   this machine's network          | a network with nothing but loopback and the link
 *                                   |
 *   endpoints <-- UDP --> path <----+-- UDP on loopback --> the kernel's link, or wireguard-go
 *                          ^        |                         ^
 *                          +--------+-- new sockets -- broker | the job's connections and lookups
 */
#pragma once

#include "job/part.h"

extern const struct job_part wireguard_part;

/* For `doctor`: makes a link in each way. `why` says what was found, on success too. */
MUST_USE err_t wireguard_trial(struct why *why);
