/* One conversation with a signer, from its first message to its end. */
#pragma once

#include "record/request.h"
#include "signer/store.h"

struct caller {
	struct channel channel;
	uid_t uid; /* from the kernel */
};

/* Takes `fd`. */
void signer_serve(struct store *store, int fd);

/* After SIGNER_OPEN; see serve.c. */
void signer_serve_run(struct store *store, struct caller *caller, struct cursor body);
/* After SIGNER_REQUEST; see requests.c. */
void signer_serve_request(struct store *store, struct caller *caller, struct cursor body);
bool signer_is_separate(const struct caller *caller);

/* Accepts on `listener` and forks for each caller, until it is killed. */
MUST_USE err_t signer_serve_all(struct store *store, int listener, struct why *why);
/* So that a service which could serve nobody does not start. */
MUST_USE err_t signer_check_confinement(const struct store *store, struct why *why);
