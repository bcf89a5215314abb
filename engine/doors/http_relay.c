/*
 * Plain HTTP, one exchange at a time. Each request is checked and written out again from what was
 * parsed. Responses pass as they are, and are followed only to learn where they end.
 */
#include "doors/conn.h"

enum { SWITCHING_PROTOCOLS = 101 };

/* After an upgrade to HTTP/2 the job could name any host, so only WebSocket is offered onward. */
static void drop_other_upgrades(struct http_head *head, struct http_field *kept)
{
	size_t count = 0;

	head->upgrade = false;
	for (size_t i = 0; i < head->field_count; i++) {
		const struct http_field *field = &head->fields[i];

		if (cursor_is_folded(field->name, "Upgrade")) {
			if (!cursor_is_folded(field->value, "websocket"))
				continue;
			head->upgrade = true;
		}
		kept[count++] = *field;
	}
	head->fields = kept;
	head->field_count = count;
}

static void drop_withheld(const struct conn *conn, struct http_head *head, struct http_field *kept)
{
	size_t count = 0;

	for (size_t i = 0; i < head->field_count; i++)
		if (!conn->doors->inspector->withholds(&conn->attempt.destination,
						       head->fields[i].name))
			kept[count++] = head->fields[i];
	head->fields = kept;
	head->field_count = count;
}

static enum step send_head(struct conn *conn)
{
	struct http_exchange *http = &conn->http;
	struct http_field kept[HTTP_MAX_FIELDS];
	struct http_head head = *http->head;
	struct http_url url = { .rest = head.target };

	if (name_check_request(conn, &head) != STEP_WAIT)
		return STEP_AGAIN;
	if (!http->responses && !(http->responses = http_reader_new(HTTP_RESPONSES)))
		return attempt_fail(conn, "out of memory");
	if (http_url_parse(head.target, &url) != ERR_NONE)
		(void)http_field_find(&head, "Host", &url.authority);
	if (head.upgrade && conn->attempt.answer.check_enforced)
		drop_other_upgrades(&head, kept);
	if (conn->doors->inspector)
		drop_withheld(conn, &head, kept);
	attempt_open(conn);
	conn_set_deadline(conn, false);
	http_write_request(&head, url.rest, url.authority, &conn->ends.server.out);
	http_reader_expect_no_body(http->responses, cursor_is(head.method, "HEAD"));
	buf_consume(&conn->ends.job.in, http->parsed);
	*http = (struct http_exchange){ .requests = http->requests,
					.responses = http->responses,
					.in_request = true,
					.in_response = true,
					.wants_upgrade = head.upgrade,
					.server_will_close = !head.keep_alive };
	return STEP_AGAIN;
}

static enum step finish(struct conn *conn)
{
	/* First, since the job may be waiting for it, and closing the server's side is slow. */
	transfer_shut_if_sent(&conn->job);
	attempt_end(conn, "");
	return conn_enter(conn, stage_flush_and_close);
}

static enum step await_request(struct conn *conn)
{
	const struct inspect_end *server = &conn->ends.server;
	const bool first = conn->attempt.state != ATTEMPT_OPEN;

	conn->server.want = 1;
	if (first && server->in.len > 0 && conn->door != DOOR_HTTP)
		return name_check_refuse_protocol(conn, "this server speaks first");
	if (!first && !conn->http.head && (server->ended || server->in.len > 0))
		return finish(conn);

	const err_t err = greeting_read_head(conn);

	if (err == ERR_NONE)
		return send_head(conn);
	if (err != ERR_SHORT)
		return name_check_refuse_protocol(conn, "this is no request that can be read");
	conn->job.want = HTTP_MAX_HEAD_BYTES + 1;
	if (conn->ends.job.in.len > 0)
		conn_set_deadline(conn, true);
	return !first && conn->ends.job.ended ? finish(conn) : name_check_await(conn);
}

static err_t relay_request_body(struct conn *conn)
{
	struct http_exchange *http = &conn->http;
	struct inspect_end *job = &conn->ends.job, *server = &conn->ends.server;
	struct cursor in = buf_view(&job->in);
	struct http_piece piece;
	err_t err = ERR_NONE;

	if (conn->job.moved > 0)
		http_reader_skip(http->requests, conn->job.moved);
	while (http->in_request && (err = http_read(http->requests, &in, &piece)) == ERR_NONE) {
		http_write_body(&piece, &server->out);
		http->in_request = piece.kind != HTTP_END;
	}
	buf_consume(&job->in, job->in.len - in.left);
	conn->job.moved = 0;
	conn->job.opaque = http->in_request ? http_reader_opaque_bytes(http->requests) : 0;
	/* After the request, one byte is enough to learn that the job has gone. */
	conn->job.want = !http->in_request ? 1 : server->out.len > 0 ? 0 : RELAY_COPY_BYTES;
	server->shut = job->ended && job->in.len == 0;
	return err == ERR_SHORT ? ERR_NONE : err;
}

/* Gives true once the server has agreed to another protocol. */
static bool follow_response(struct conn *conn, struct cursor *in)
{
	struct http_exchange *http = &conn->http;
	struct http_piece piece;
	err_t err = ERR_NONE;

	if (conn->server.moved > 0)
		http_reader_skip(http->responses, conn->server.moved);
	while (http->in_response && (err = http_read(http->responses, in, &piece)) == ERR_NONE) {
		const unsigned status = piece.head->status;

		if (piece.kind != HTTP_END)
			continue;
		if (status == SWITCHING_PROTOCOLS && http->wants_upgrade && !http->in_request)
			return true;
		http->in_response = status < 200;
		http->server_will_close |= status >= 200 && !piece.head->keep_alive;
	}
	/* A response that we cannot follow is the last one: it passes until the server closes. */
	if (err != ERR_NONE && err != ERR_SHORT) {
		http_reader_free(http->responses);
		http->responses = NULL;
	}
	return false;
}

static enum step relay_response(struct conn *conn)
{
	struct http_exchange *http = &conn->http;
	struct inspect_end *job = &conn->ends.job, *server = &conn->ends.server;
	struct cursor in = buf_view(&server->in);
	const bool upgraded = http->responses && follow_response(conn, &in);
	const size_t passed = server->in.len - (http->responses ? in.left : 0);

	buf_add(&job->out, buf_text(&server->in), passed);
	buf_consume(&server->in, passed);
	http->response_begun |= passed > 0;
	conn->server.moved = 0;
	conn->server.opaque =
		http->responses ? http_reader_opaque_bytes(http->responses) : UINT64_MAX;
	conn->server.want = job->out.len > 0 || conn->server.pipe ? 0 : RELAY_COPY_BYTES;
	return upgraded ? conn_enter(conn, stage_relay) : STEP_WAIT;
}

enum step stage_http_relay(struct conn *conn)
{
	struct http_exchange *http = &conn->http;

	if (!http->in_request && !http->in_response && !http->response_begun)
		return await_request(conn);
	if (relay_request_body(conn) != ERR_NONE)
		return reply_blocked(conn, BLOCKED_MALFORMED, http_reader_problem(http->requests));
	if (relay_response(conn) != STEP_WAIT)
		return STEP_AGAIN;

	const bool delivered = !conn->server.pipe && conn->ends.job.out.len == 0;

	if (conn->job.broken)
		return STEP_RESET;
	if (!http->in_response && !http->in_request && delivered) {
		http->response_begun = false;
		if (http->server_will_close)
			return finish(conn);
		return conn_enter(conn,
				  conn->door == DOOR_HTTP ? stage_http_greeting : stage_http_relay);
	}
	if (!conn->ends.server.ended || !delivered)
		return STEP_WAIT;
	return conn->server.broken && http->in_response ? STEP_RESET : finish(conn);
}
