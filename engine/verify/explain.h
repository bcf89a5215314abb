/* The verifier's findings, for people and for scripts. */
#pragma once

#include "verify/verify.h"

/* `note` says what the value proves, or is empty. The value can hold hostile text. */
typedef void (*explain_row_fn)(const char *label, const char *value, const char *note,
			       void *context);

MUST_USE err_t explain_rows(const struct findings *findings, explain_row_fn row, void *context);
/* One JSON object and a line end. */
void explain_json(const char *file, const struct findings *findings, struct buf *out);
/* The protections that were off, with commas between. */
void explain_add_off(const struct run_facts *facts, struct buf *out);

const char *integrity_heading(enum integrity integrity);
const char *assurance_name(enum assurance assurance);

#define EXPLAIN_TRUST_WARNING                                                                     \
	"A trust file that came with the bundle proves nothing about who signed it. Compare the " \
	"key with one that you got another way (`postern key` on the signer's machine)."
