/* HTTP/1.1 between the job and a server, one exchange at a time. Each head is written anew. */
#include "secrets/inspect/http1_write.h"
#include "secrets/inspect/websocket.h"

#include "base/text.h"

enum progress { AWAITING_HEAD, IN_BODY, COMPLETE };

struct http1 {
	struct connection *connection;
	struct inspect_end *job, *server;
	struct http_reader *requests, *responses;
	struct exchange exchange;
	enum progress request, response;
	bool request_sent; /* its head has gone, so a response can be its answer */
	bool is_interim;   /* the response being read is a 1xx */
	bool until_close;  /* the response's body ends with the connection */
	bool closes;       /* no exchange follows this one */
	bool is_websocket; /* frames follow, in both directions */
	bool is_lingering; /* all is said; the job's input is dropped, so that it can read the end
			    */
	struct buf staged; /* of the request, until it may go */
	struct http1_writer writer;
	struct websocket sockets[2];
};

static void http1_close(void *relay)
{
	struct http1 *h = relay;

	exchange_finish(&h->exchange);
	http_reader_free(h->requests);
	http_reader_free(h->responses);
	buf_fini(&h->staged);
	http1_writer_fini(&h->writer);
	websocket_fini(&h->sockets[UP]);
	websocket_fini(&h->sockets[DOWN]);
	free(h);
}

static void *http1_open(struct connection *connection, struct inspect_ends *clear)
{
	struct http1 *h = malloc(sizeof *h);

	if (!h)
		return NULL;
	*h = (struct http1){
		.connection = connection,
		.job = &clear->job,
		.server = &clear->server,
		.requests = http_reader_new(HTTP_REQUESTS),
		.responses = http_reader_new(HTTP_RESPONSES),
		.exchange.connection = connection,
		.staged.secret = true,
		.writer = HTTP1_WRITER_EMPTY,
	};
	if (h->requests && h->responses)
		return h;
	http1_close(h);
	return NULL;
}

/* RFC 9112 section 3.2.2: a whole URL is allowed here, and its host counts as much as Host. */
static MUST_USE err_t read_target(struct http1 *h, struct buf *rooted, struct request *request)
{
	struct cursor rest = request->target;
	struct http_url url;

	if (cursor_eat(&rest, "/") || cursor_is(rest, "*") || cursor_is(request->method, "CONNECT"))
		return ERR_NONE;
	if (http_url_parse(rest, &url) != ERR_NONE || !cursor_is_folded(url.scheme, "https") ||
	    headers_value(request->headers, "host").left == 0)
		return exchange_deny(&h->exchange, 400, "host",
				     "its target is neither a path nor an https URL with a Host");
	(void)cursor_eat(&url.rest, "/");
	buf_addf(rooted, "/%.*s", CURSOR_ARGS(url.rest));
	request->authority = url.authority;
	request->target = buf_view(rooted);
	return buf_status(rooted);
}

static MUST_USE err_t pass_request_head(struct http1 *h, const struct http_head *head)
{
	AUTO_BUF struct buf rooted = { 0 };

	TRY(http1_load_fields(&h->writer, head->fields, head->field_count));

	struct request request = { head->method, head->target, cursor_of_text(""),
				   buf_view(&h->writer.headers_in) };

	TRY(read_target(h, &rooted, &request));
	TRY(exchange_request(&h->exchange, &request, &h->writer.scratch, &h->writer.headers_out));
	buf_add_cursor(&h->staged, head->method);
	buf_add_u8(&h->staged, ' ');
	buf_add_cursor(&h->staged, buf_view(&h->writer.scratch));
	buf_add_text(&h->staged, head->minor_version ? " HTTP/1.1\r\n" : " HTTP/1.0\r\n");
	headers_write(buf_view(&h->writer.headers_out), &h->staged);
	http_reader_expect_no_body(h->responses, h->exchange.is_head);
	h->closes = !head->keep_alive;
	h->request = IN_BODY;
	return ERR_NONE;
}

static MUST_USE err_t read_request_piece(struct http1 *h, struct cursor *in)
{
	struct http_piece piece;
	const err_t err = http_read(h->requests, in, &piece);

	if (err == ERR_SYNTAX || err == ERR_LIMIT)
		return exchange_deny(&h->exchange, 400, "framing",
				     http_reader_problem(h->requests));
	TRY(err);
	if (piece.kind == HTTP_HEAD)
		return pass_request_head(h, piece.head);
	TRY(http1_write_body(&h->writer, &h->exchange, UP, &piece, &h->staged));
	if (piece.kind == HTTP_END)
		h->request = COMPLETE;
	return ERR_NONE;
}

static MUST_USE err_t pass_request(struct http1 *h)
{
	struct cursor in = buf_view(&h->job->in);
	err_t err = ERR_NONE;

	while (err == ERR_NONE && h->request != COMPLETE &&
	       h->staged.len + h->server->out.len < INSPECT_BUFFER_BYTES)
		err = read_request_piece(h, &in);
	buf_consume(&h->job->in, h->job->in.len - in.left);
	if (err != ERR_SHORT)
		TRY(err);
	TRY(buf_status(&h->staged));
	if (err == ERR_SHORT && h->job->ended && h->request == IN_BODY)
		return ERR_CLOSED;
	if (h->staged.len == 0 || (h->exchange.gathers && h->request != COMPLETE) ||
	    !exchange_may_send(&h->exchange))
		return ERR_NONE;
	buf_add_cursor(&h->server->out, buf_view(&h->staged));
	buf_truncate(&h->staged, 0);
	h->request_sent = true;
	return ERR_NONE;
}

static MUST_USE err_t pass_response_head(struct http1 *h, const struct http_head *head)
{
	TRY(http1_write_response(&h->writer, &h->exchange, head, &h->job->out));
	h->is_interim = head->status < 200 && head->status != 101;
	h->until_close = head->framing == HTTP_UNTIL_CLOSE;
	h->closes |= head->status >= 200 && !head->keep_alive;
	h->response = IN_BODY;
	return ERR_NONE;
}

static MUST_USE err_t read_response_piece(struct http1 *h, struct cursor *in)
{
	struct http_piece piece;
	const err_t err = http_read(h->responses, in, &piece);

	if (err == ERR_SYNTAX || err == ERR_LIMIT)
		return exchange_fail(&h->exchange, "the server's response is malformed");
	TRY(err);
	if (piece.kind == HTTP_HEAD)
		return pass_response_head(h, piece.head);
	TRY(http1_write_body(&h->writer, &h->exchange, DOWN, &piece, &h->job->out));
	if (piece.kind == HTTP_END) {
		h->response = h->is_interim ? AWAITING_HEAD : COMPLETE;
		h->exchange.complete = h->exchange.status >= 200;
	}
	return ERR_NONE;
}

static MUST_USE err_t pass_response(struct http1 *h)
{
	struct cursor in = buf_view(&h->server->in);
	err_t err = ERR_NONE;

	/* Whatever a server says unasked, such as 408, it says as it hangs up. */
	if (!h->request_sent)
		return in.left > 0 || h->server->ended ? ERR_CLOSED : ERR_NONE;
	while (err == ERR_NONE && h->response != COMPLETE && h->job->out.len < INSPECT_BUFFER_BYTES)
		err = read_response_piece(h, &in);
	buf_consume(&h->server->in, h->server->in.len - in.left);
	if (err != ERR_SHORT)
		return err;
	if (!h->server->ended)
		return ERR_NONE;
	if (h->response != IN_BODY || !h->until_close)
		return ERR_CLOSED;
	h->response = COMPLETE;
	h->closes = true;
	h->exchange.complete = !h->connection->cut_job;
	return exchange_body(&h->exchange, DOWN, cursor_of_text(""), true, &h->job->out);
}

static MUST_USE err_t pass_frames(struct http1 *h, enum direction direction,
				  struct inspect_end *from, struct inspect_end *to)
{
	struct cursor in = buf_view(&from->in);

	if (to->shut || to->out.len >= INSPECT_BUFFER_BYTES)
		return ERR_NONE;
	h->sockets[direction].passes_extensions = h->connection->vault->plan.secret_count == 0;

	const err_t err =
		websocket_pass(&h->sockets[direction], &h->exchange, direction, &in, &to->out);

	buf_consume(&from->in, from->in.len - in.left);
	to->shut = from->ended;
	return err;
}

/* ERR_CLOSED once no more can pass. */
static MUST_USE err_t pass_all(struct http1 *h)
{
	while (!h->is_websocket) {
		TRY(pass_request(h));
		TRY(pass_response(h));

		const bool request_gone = h->request == COMPLETE && h->staged.len == 0;

		if (h->response == COMPLETE && !request_gone && h->server->ended)
			return ERR_CLOSED;
		if (h->response != COMPLETE || !request_gone) {
			const bool job_is_done = h->job->ended && h->job->in.len == 0;

			h->server->shut = job_is_done && request_gone;
			return job_is_done && h->request == AWAITING_HEAD ? ERR_CLOSED : ERR_NONE;
		}
		h->is_websocket = h->exchange.status == 101;
		if (h->is_websocket)
			break;
		exchange_finish(&h->exchange);
		h->request = h->response = AWAITING_HEAD;
		h->request_sent = false;
		if (h->closes)
			return ERR_CLOSED;
	}
	TRY(pass_frames(h, UP, h->job, h->server));
	TRY(pass_frames(h, DOWN, h->server, h->job));
	return h->job->shut ? ERR_CLOSED : ERR_NONE;
}

/* Whatever was under way at either end is left visibly unfinished. */
static void hang_up(struct http1 *h, bool refused)
{
	if (refused && h->response == AWAITING_HEAD)
		http1_write_refusal(&h->exchange, &h->job->out);
	h->connection->cut_job |= h->response == IN_BODY || (refused && h->is_websocket);
	h->connection->cut_server |= h->request_sent && (refused || h->request == IN_BODY);
	h->is_lingering = refused || h->request == IN_BODY;
	h->job->shut = h->server->shut = true;
	exchange_finish(&h->exchange);
}

static enum inspect_next http1_step(void *relay)
{
	struct http1 *h = relay;

	if (!h->job->shut) {
		const err_t err = pass_all(h);

		if (err == ERR_MEMORY || h->job->out.failed || h->server->out.failed)
			return INSPECT_CUT;
		if (err == ERR_NONE)
			return INSPECT_MORE;
		hang_up(h, err != ERR_CLOSED);
	}
	buf_truncate(&h->job->in, 0);
	return h->is_lingering && !h->job->ended ? INSPECT_MORE : INSPECT_FINISH;
}

const struct relay_type relay_http1 = { http1_open, http1_step, http1_close };
