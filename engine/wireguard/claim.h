/* A server keeps one session for each key, so a second run with it would cut off the first. */
#pragma once

#include "wireguard/config.h"

/*
 * Claims the key at each peer until this process ends, among all runs in this machine's network.
 * ERR_REFUSED if another run has it.
 */
MUST_USE err_t claim_key(const struct wireguard *config, struct why *why);
