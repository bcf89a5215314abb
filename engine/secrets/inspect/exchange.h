/*
 * One request and its response, whatever carries them: what is judged, swapped, blocked, redacted
 * and recorded. After any error nothing more of it may pass, and `refusal` is the job's answer.
 */
#pragma once

#include "secrets/inspect/connection.h"
#include "secrets/inspect/headers.h"
#include "secrets/inspect/range.h"
#include "secrets/inspect/redactor.h"

/* A request that declares a body no longer than this is judged whole before any of it goes. */
enum { EXCHANGE_GATHER_BYTES = 65536 };

enum direction { UP, DOWN };

struct request {
	struct cursor method;
	struct cursor target; /* in origin form */
	struct cursor
		authority; /* from the URL or :authority, or empty; a Host header must agree */
	struct cursor headers;
};

/* Where gRPC's messages end, since no byte of one may wait for the next. */
struct grpc_frame {
	bool active;
	unsigned prefix_bytes; /* of five, seen so far */
	uint32_t left;
};

struct body {
	struct redactor redactor;
	struct grpc_frame grpc;
	uint64_t bytes;
};

/* Set `connection` and leave the rest zero. */
struct exchange {
	struct connection *connection;
	struct body bodies[2];
	uint32_t secrets_swapped; /* a bit for each */
	uint64_t awaited_uses;
	bool gathers, asks_websocket, is_head;
	bool committed, redacted, complete;
	struct range range;
	bool range_withheld; /* the job asked for one, and the server is asked for all */
	unsigned status;     /* as the job gets it */
	struct buf model_path;
	struct {
		unsigned status;
		char text[1024];
	} refusal;
};

/* Records the model call, if it was one, and leaves the exchange ready for the next request. */
void exchange_finish(struct exchange *exchange);

/* Adds the target and the headers that the server is to get. `headers` must have `secret` set. */
MUST_USE err_t exchange_request(struct exchange *exchange, const struct request *request,
				struct buf *target, struct buf *headers);
/* Whether a request with this header could get a response that cannot be searched. */
bool exchange_asks_for_unreadable(struct cursor name);
/* Records the use of its secrets, once. No byte of the request goes until this gives true. */
bool exchange_may_send(struct exchange *exchange);

/* Adds the headers that the job is to get. Interim responses come here too. */
MUST_USE err_t exchange_response(struct exchange *exchange, unsigned status, struct cursor headers,
				 struct buf *out);
/* Any other whole text from the server. */
void exchange_redact(struct exchange *exchange, struct cursor text, struct buf *out);
void exchange_add_redacted(struct exchange *exchange, struct header header, struct buf *scratch,
			   struct buf *out);

/* `last` ends the body, or a WebSocket's message. What it adds is void after an error. */
MUST_USE err_t exchange_body(struct exchange *exchange, enum direction direction, struct cursor in,
			     bool last, struct buf *out);
MUST_USE err_t exchange_trailers(struct exchange *exchange, enum direction direction,
				 struct cursor trailers, struct buf *out);

/* Blocks a value or a placeholder in any whole text from the job. */
MUST_USE err_t exchange_check(struct exchange *exchange, struct cursor text, const char *where);
/* These three record why the exchange ends, and always give ERR_REFUSED. */
MUST_USE err_t exchange_block(struct exchange *exchange, const struct match *match,
			      const char *where);
MUST_USE err_t exchange_deny(struct exchange *exchange, unsigned status, const char *rule,
			     const char *reason);
MUST_USE err_t exchange_fail(struct exchange *exchange, const char *error);

/* Starts a body whose head has these headers. */
void exchange_open_body(struct exchange *exchange, enum direction direction, struct cursor headers);
