/*
 * Copies a stream with a * in place of each byte of each match, however the stream is split. The
 * length never changes, so every framing around the bytes stays true.
 */
#pragma once

#include "base/buf.h"
#include "secrets/matcher.h"

/* Set `matcher` and leave the rest zero. */
struct redactor {
	const struct matcher *matcher;
	struct buf held; /* the end of the input so far, where it could be the start of a match */
	size_t masked_bytes; /* of `held`, which an earlier match covers */
	bool found;
	struct match first; /* its owner and form, once found */
};

/* `last` ends a message: nothing stays held, and the next input starts afresh. */
void redactor_pass(struct redactor *redactor, struct cursor in, bool last, struct buf *out);
void redactor_fini(struct redactor *redactor);
