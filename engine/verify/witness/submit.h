/* Asks a witness to cosign the checkpoint of a signer's lasting log. */
#pragma once

#include "record/link.h"
#include "record/note.h"

struct witness_address {
	struct public_key key;
	struct cursor key_text;
	const char *url;
};

/* KEY@URL. `out` borrows from the text. */
MUST_USE err_t witness_address_parse(const char *text, struct why *why,
				     struct witness_address *out);

/*
 * Adds the checked cosignature to `proof`, a tlog-proof file from the signer at `link`. ERR_SHORT:
 * the witness has already seen the log at the greater size `*seen_size`.
 */
MUST_USE err_t witness_submit(const struct witness_address *witness, struct signer_link *link,
			      struct why *why, struct buf *proof, uint64_t *seen_size);
