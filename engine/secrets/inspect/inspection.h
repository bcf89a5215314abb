/*
 * One inspected connection. The job's handshake waits until the real server has proved itself, and
 * takes the protocol that the server chose, so nothing is ever translated between HTTP versions.
 */
#pragma once

#include "secrets/inspect/authority.h"
#include "secrets/inspect/connection.h"

#include <openssl/bio.h>

/* What all of a run's inspections share. */
struct inspection_tools {
	struct authority *authority;
	SSL_CTX *toward_job, *toward_server;
	BIO_METHOD *method;
};

/* Finish `out` whether or not this succeeds. The server's side trusts nothing yet. */
MUST_USE err_t inspection_tools_init(const struct secret_plan *plan, struct inspection_tools *out);
void inspection_tools_fini(struct inspection_tools *tools);

/* These are the inspector's open, step, written and close. */
struct inspection *inspection_new(const struct inspection_tools *tools,
				  const struct connection *connection, struct inspect_ends *ends);
enum inspect_next inspection_step(struct inspection *inspection);
void inspection_written(struct inspection *inspection, uint64_t ticket);
void inspection_free(struct inspection *inspection);
