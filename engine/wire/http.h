/* HTTP/1.1 messages, read strictly through llhttp and written out again from what was parsed. */
#pragma once

#include "base/buf.h"

enum { HTTP_MAX_HEAD_BYTES = 65536, HTTP_MAX_FIELDS = 200 };

enum http_kind { HTTP_REQUESTS, HTTP_RESPONSES };
enum http_framing { HTTP_NO_BODY, HTTP_SIZED, HTTP_CHUNKED, HTTP_UNTIL_CLOSE };

struct http_field {
	struct cursor name, value;
};

/* Borrowed from the reader until it starts on the next message. */
struct http_head {
	struct cursor method, target; /* of a request */
	unsigned status;              /* of a response */
	struct cursor phrase;
	unsigned minor_version;
	enum http_framing framing;
	uint64_t body_bytes; /* if HTTP_SIZED */
	bool keep_alive;
	bool upgrade; /* a request that asks for another protocol, or a 101 response */
	size_t field_count;
	const struct http_field *fields;
};

enum http_piece_kind { HTTP_HEAD, HTTP_BODY, HTTP_END };

struct http_piece {
	enum http_piece_kind kind;
	const struct http_head *head; /* with every kind */
	struct cursor body;           /* HTTP_BODY: decoded bytes, borrowed from the input */
	size_t trailer_count;         /* HTTP_END */
	const struct http_field *trailers;
};

/* Holds memory in proportion to the head that it has read. NULL if memory ran out. */
struct http_reader *http_reader_new(enum http_kind kind);
void http_reader_free(struct http_reader *reader);

/*
 * Takes bytes from `in` up to the end of the next piece and no further. Every message gives one
 * HEAD, any number of BODY and one END, which may need no more input; a 1xx response is a message.
 * CONNECT and upgrades end like other messages, and the caller decides what follows.
 * A body that runs until close has no END: only the caller sees the close.
 * ERR_SHORT: all of `in` was taken. ERR_SYNTAX (also for ambiguous framing) and ERR_LIMIT stick.
 */
MUST_USE err_t http_read(struct http_reader *reader, struct cursor *in, struct http_piece *out);
/* What was wrong, as a constant phrase that quotes nothing. */
const char *http_reader_problem(const struct http_reader *reader);
/* Says whether the coming responses answer HEAD or CONNECT, and so have no body. */
void http_reader_expect_no_body(struct http_reader *reader, bool no_body);

/* Body bytes that need not be seen: the rest of a sized body, UINT64_MAX until close, else 0. */
uint64_t http_reader_opaque_bytes(const struct http_reader *reader);
/* Says that `n` of those went past the reader. */
void http_reader_skip(struct http_reader *reader, uint64_t n);

/* How many fields have this name; the last one's value goes to *out. */
size_t http_field_find(const struct http_head *head, const char *name, struct cursor *out);

/* An absolute-form target. Userinfo is ERR_SYNTAX. `rest` is empty or starts with / or ?. */
struct http_url {
	struct cursor scheme, authority, rest;
};
MUST_USE err_t http_url_parse(struct cursor target, struct http_url *out);

/*
 * The head as an origin server should get it: `target` and `host` in place of its own, and no
 * Proxy-* field. An empty target, or one that starts with ?, gets a / in front.
 */
void http_write_request(const struct http_head *head, struct cursor target, struct cursor host,
			struct buf *out);
/* A BODY or END piece in its head's framing. Trailers that could route or frame are left out. */
void http_write_body(const struct http_piece *piece, struct buf *out);

/* A whole reply of our own, which ends the connection. More fields may follow `type`. */
void http_write_reply(unsigned status, const char *reason, const char *type, struct cursor body,
		      struct buf *out);
