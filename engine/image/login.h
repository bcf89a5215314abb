/* The user's login to a registry, from Docker's and podman's files and their credential helpers. */
#pragma once

#include "base/buf.h"
#include "image/reference.h"

/* `{ 0 }` is none. */
struct login {
	struct buf basic;   /* USER:PASSWORD in base64 */
	struct buf refresh; /* or else an OAuth refresh token */
	char helper[128];   /* the program that holds them, or "" */
	struct buf file;    /* the one that login_find() read last */
};

void login_fini(struct login *login);
/* Finding none is no failure. `why` never quotes a file. */
MUST_USE err_t login_find(const struct reference *name, struct why *why, struct login *out);

/* What one file says of `name`, with no I/O. */
MUST_USE err_t login_read_file(struct cursor text, const struct reference *name, struct why *why,
			       struct login *out);
/* What `docker-credential-NAME get` printed. */
MUST_USE err_t login_read_answer(struct cursor text, struct login *out);
/* The registry's name as those programs know it. */
void login_server(const struct reference *name, char out[REFERENCE_SIZE]);
