/* The listening sockets, and the first stage of what arrives on each. */
#pragma once

#include "doors/state.h"

/* Takes the sockets of DOORS_LISTEN. */
MUST_USE err_t accept_listen(struct doors *doors, struct cursor body);
/* Stops or goes on accepting, as a hold or a slow signer demands. */
void accept_update(struct doors *doors);
/* Takes what the job left waiting when it ended. */
void accept_the_rest(struct doors *doors);
