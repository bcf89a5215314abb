/* Looks for a run's values in what the job is about to be shown. */
#pragma once

#include "secrets/vault.h"

/* The name of the secret whose value `text` holds in any form, or NULL. */
const char *secret_search_text(const struct vault *vault, struct cursor text);
MUST_USE err_t secret_search_refuse(const char *name, const char *place, const char *path,
				    struct why *why);
/* See secrets_check_tree(). */
MUST_USE err_t secret_search_tree(const struct vault *vault, const char *path, const char *shown_as,
				  const struct strings *left_out, struct why *why);
