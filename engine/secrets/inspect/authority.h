/* The run's own certificate authority. Its key is made here and never leaves memory. */
#pragma once

#include "policy/secrets/plan.h"

#include <openssl/types.h>

/* It can vouch only for the plan's hosts, unless all are inspected. NULL on failure. */
struct authority *authority_new(const struct secret_plan *plan);
/* Takes NULL. */
void authority_free(struct authority *authority);

/* Adds its certificate as pem_read_certificates() would. */
MUST_USE err_t authority_put_certificate(const struct authority *authority, struct buf *list);
/* Gives `ssl` a certificate for `host`, and its key. */
MUST_USE err_t authority_certify(struct authority *authority, const struct host *host, SSL *ssl);
