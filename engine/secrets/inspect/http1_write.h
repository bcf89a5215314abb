/* The pieces of an HTTP/1.1 message, passed through their exchange and written anew. */
#pragma once

#include "secrets/inspect/exchange.h"

/* Working space, kept between pieces. */
struct http1_writer {
	struct buf headers_in, headers_out, scratch;
};
#define HTTP1_WRITER_EMPTY                                            \
	{                                                             \
		.headers_in.secret = true, .headers_out.secret = true \
	}

void http1_writer_fini(struct http1_writer *w);
/* Empties all three, and packs the fields into `headers_in`. */
MUST_USE err_t http1_load_fields(struct http1_writer *w, const struct http_field *fields,
				 size_t count);
MUST_USE err_t http1_write_response(struct http1_writer *w, struct exchange *exchange,
				    const struct http_head *head, struct buf *out);
/* A piece of a body, or its end, in the framing that it came in. */
MUST_USE err_t http1_write_body(struct http1_writer *w, struct exchange *exchange,
				enum direction direction, const struct http_piece *piece,
				struct buf *out);
/* The exchange's refusal, in place of a response. */
void http1_write_refusal(const struct exchange *exchange, struct buf *out);
