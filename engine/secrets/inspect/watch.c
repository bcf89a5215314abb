#include "secrets/inspect/watch.h"

#include "base/text.h"
#include "secrets/inspect/replies.h"

/* RFC 4253 section 4.2 gives the first. */
enum { MAX_GREETING_BYTES = 255, HTTP_PORT = 80 };

/* It is taken for HTTP until it proves otherwise. */
enum content { CONTENT_HTTP, CONTENT_WEBSOCKET, CONTENT_UNKNOWN };

struct watch {
	struct connection connection;
	struct http_reader *reader;
	struct exchange exchange;
	enum content content;
	struct redactor raw; /* over all bytes as they are, whatever the protocol */
	bool has_begun, has_head, could_be_http, in_body;
	bool after_upgrade; /* and no byte has come since */
	bool in_greeting;   /* ssh's first line, of which `greeting` is the part so far */
	struct buf greeting;
	struct websocket socket;
	struct buf frames; /* the start of one that is not yet whole */
	struct buf fields, dropped;
	struct replies replies;
};

struct watch *watch_new(const struct connection *connection)
{
	struct watch *w = calloc(1, sizeof *w);

	if (!w)
		return NULL;
	w->connection = *connection;
	w->connection.is_plain = true;
	w->exchange.connection = &w->connection;
	w->raw.matcher = connection->vault->plan.placeholders_in_bodies
				 ? connection->vault->values
				 : connection->vault->values_and_placeholders;
	w->reader = http_reader_new(HTTP_REQUESTS);
	if (w->reader && (connection->vault->plan.secret_count == 0 ||
			  replies_init(&w->replies, &w->connection) == ERR_NONE))
		return w;
	http_reader_free(w->reader);
	free(w);
	return NULL;
}

void watch_free(struct watch *w)
{
	if (!w)
		return;
	exchange_finish(&w->exchange);
	redactor_fini(&w->raw);
	http_reader_free(w->reader);
	websocket_fini(&w->socket);
	buf_fini(&w->greeting);
	buf_fini(&w->frames);
	buf_fini(&w->fields);
	buf_fini(&w->dropped);
	replies_fini(&w->replies);
	free(w);
}

static MUST_USE err_t check_piece(struct watch *w, const struct http_piece *piece)
{
	AUTO_BUF struct buf target = { 0 };
	const struct http_head *head = piece->head;
	const struct cursor nothing = cursor_of_text("");

	buf_truncate(&w->fields, 0);
	w->has_head = w->could_be_http = true;
	w->in_body = piece->kind != HTTP_END;
	if (piece->kind == HTTP_BODY)
		return exchange_body(&w->exchange, UP, piece->body, false, &w->dropped);
	if (piece->kind == HTTP_END) {
		w->after_upgrade = head->upgrade;
		headers_add_fields(&w->fields, piece->trailers, piece->trailer_count);
		TRY(buf_status(&w->fields));
		TRY(exchange_body(&w->exchange, UP, nothing, true, &w->dropped));
		return exchange_trailers(&w->exchange, UP, buf_view(&w->fields), &w->dropped);
	}
	headers_add_fields(&w->fields, head->fields, head->field_count);
	TRY(buf_status(&w->fields));
	exchange_finish(&w->exchange);

	const struct request request = { head->method, head->target, nothing,
					 buf_view(&w->fields) };

	TRY(exchange_request(&w->exchange, &request, &target, &w->dropped));

	const err_t err = replies_await(&w->replies, w->exchange.is_head);

	return err == ERR_LIMIT ? exchange_deny(&w->exchange, 400, "framing",
						"too many requests wait for an answer")
				: err;
}

/* A server might still take it for a request, which the host's rules would not have judged. */
static MUST_USE err_t stop_reading_http(struct watch *w)
{
	const struct destination any_port = { .host = w->connection.destination.host };

	w->content = CONTENT_UNKNOWN;
	if (w->could_be_http && secret_plan_has_rules(&w->connection.vault->plan, &any_port))
		return exchange_deny(&w->exchange, 400, "framing",
				     "the host has request rules, and this is not HTTP/1.1");
	return ERR_NONE;
}

/* Whether the server granted the upgrade shows in what the client sends next. */
static MUST_USE err_t choose_content(struct watch *w, struct cursor next)
{
	w->after_upgrade = false;
	/* No frame starts with a letter. "PRI" opens HTTP/2. */
	if (ascii_is_letter(next.at[0]) && !cursor_eat(&next, "PRI "))
		return ERR_NONE;
	if (!w->exchange.asks_websocket)
		return stop_reading_http(w);
	w->content = CONTENT_WEBSOCKET;
	return ERR_NONE;
}

static MUST_USE err_t check_requests(struct watch *w, struct cursor *bytes)
{
	struct http_piece piece;

	for (;;) {
		if (w->after_upgrade && bytes->left > 0)
			TRY(choose_content(w, *bytes));
		if (w->content != CONTENT_HTTP || w->after_upgrade)
			return ERR_NONE;

		const err_t err = http_read(w->reader, bytes, &piece);

		if (err == ERR_SYNTAX && !w->has_head)
			return stop_reading_http(w);
		if (err == ERR_SYNTAX || err == ERR_LIMIT)
			return exchange_deny(&w->exchange, 400, "framing",
					     http_reader_problem(w->reader));
		if (err != ERR_NONE)
			return err == ERR_SHORT ? ERR_NONE : err;
		TRY(check_piece(w, &piece));
	}
}

static MUST_USE err_t check_frames(struct watch *w, struct cursor bytes)
{
	buf_add_cursor(&w->frames, bytes);
	TRY(buf_status(&w->frames));

	struct cursor in = buf_view(&w->frames);

	/* A compressed message cannot be read, and is no reason to stop a socket that has no
	 * secret. */
	w->socket.passes_extensions = true;
	TRY(websocket_pass(&w->socket, &w->exchange, UP, &in, &w->dropped));
	buf_consume(&w->frames, w->frames.len - in.left);
	return ERR_NONE;
}

/* Nothing is held back here, so a match cannot wait on a longer one that may yet form. */
static MUST_USE err_t check_found(struct watch *w, const struct redactor *redactor)
{
	const bool in_head = w->content == CONTENT_HTTP && !w->in_body;
	struct match match = redactor->first;

	if (redactor->found ||
	    (redactor->held.len > 0 && matcher_find(redactor->matcher, buf_view(&redactor->held),
						    true, &match) == FOUND_MATCH))
		return exchange_block(&w->exchange, &match, in_head ? "header" : "body");
	return ERR_NONE;
}

/* TLS and ssh are free of the request rules, except where only HTTP is to be expected. */
static void note_opening(struct watch *w, struct cursor first)
{
	const bool may_be_other = w->connection.destination.port != HTTP_PORT;

	w->in_greeting =
		may_be_other && (cursor_eat(&first, "SSH-2.0-") || cursor_eat(&first, "SSH-1.99-"));
	w->could_be_http = !w->in_greeting && !(may_be_other && cursor_eat(&first, "\x16\x03"));
}

/* To a web server, "SSH-2.0-x /path HTTP/1.1" is a request with an unusual method. */
static MUST_USE err_t check_greeting(struct watch *w, struct cursor bytes)
{
	size_t i = 0;

	for (; i < bytes.left && bytes.at[i] != '\n' && w->greeting.len < MAX_GREETING_BYTES; i++) {
		buf_add_u8(&w->greeting, ascii_lower(bytes.at[i]));
		TRY(buf_status(&w->greeting));
	}
	w->could_be_http =
		w->greeting.len == MAX_GREETING_BYTES ||
		memmem(buf_text(&w->greeting), w->greeting.len, "http/", strlen("http/"));
	w->in_greeting = i == bytes.left && !w->could_be_http;
	return w->could_be_http ? stop_reading_http(w) : ERR_NONE;
}

static MUST_USE err_t check(struct watch *w, struct cursor bytes)
{
	struct cursor rest = bytes;

	if (!w->has_begun)
		note_opening(w, bytes);
	w->has_begun |= bytes.left > 0;
	buf_truncate(&w->dropped, 0);
	if (w->in_greeting)
		TRY(check_greeting(w, bytes));
	TRY(check_requests(w, &rest));
	if (w->content == CONTENT_WEBSOCKET)
		TRY(check_frames(w, rest));
	TRY(check_found(w, &w->exchange.bodies[UP].redactor));
	redactor_pass(&w->raw, bytes, false, &w->dropped);
	TRY(buf_status(&w->dropped));
	return check_found(w, &w->raw);
}

err_t watch_show(struct watch *w, struct cursor bytes, struct why *why)
{
	const err_t err = check(w, bytes);

	if (err == ERR_MEMORY)
		return FAIL_MEMORY(why);
	return err == ERR_NONE ? err : FAIL(why, err, "%s", w->exchange.refusal.text);
}

bool watch_redacts(const struct watch *w)
{
	return w->replies.stage != REPLIES_UNREAD;
}

err_t watch_redact(struct watch *w, struct cursor bytes, bool last, struct buf *out)
{
	return replies_pass(&w->replies, bytes, last, out);
}
