/* The proxy ports: where an HTTP or SOCKS5 client says that it wants to go. */
#include "base/text.h"
#include "doors/conn.h"
#include "doors/report.h"

enum { SOCKS_MAX_GREETING_BYTES = 1024, HTTP_PORT = 80 };

/* In constant time, since another user of the machine could be guessing. */
static bool is_secret(struct cursor given, struct cursor wanted)
{
	unsigned difference = given.left != wanted.left;

	for (size_t i = 0; i < given.left && i < wanted.left; i++)
		difference |= (unsigned)(given.at[i] ^ wanted.at[i]);
	return difference == 0;
}

static bool has_http_token(const struct doors *doors, const struct http_head *head)
{
	AUTO_BUF struct buf login = { 0 };
	AUTO_BUF struct buf wanted = { 0 };
	struct cursor given, scheme;

	if (!*doors->setup.token)
		return true;
	buf_addf(&login, DOORS_TOKEN_USER ":%s", doors->setup.token);
	text_add_base64(&wanted, buf_view(&login));
	return !login.failed && !wanted.failed &&
	       http_field_find(head, "Proxy-Authorization", &given) == 1 &&
	       cursor_until(&given, ' ', &scheme) == ERR_NONE &&
	       cursor_is_folded(scheme, "Basic") &&
	       is_secret(cursor_trim(given), buf_view(&wanted));
}

static enum step await_more(struct conn *conn, size_t want)
{
	const struct inspect_end *job = &conn->ends.job;

	conn->job.want = want;
	if (job->ended)
		return job->out.len > 0 ? conn_enter(conn, stage_flush_and_close) : STEP_CLOSE;
	if (!conn->timed_out)
		return STEP_WAIT;
	/* A spare connection that was never used is no offence. */
	if (job->in.len == 0)
		return STEP_CLOSE;
	return reply_blocked(conn, BLOCKED_HANDSHAKE_LIMIT, "the request took too long to arrive");
}

err_t greeting_read_head(struct conn *conn)
{
	struct http_exchange *http = &conn->http;
	struct buf *held = &conn->ends.job.in;
	struct cursor in = buf_view(held);
	struct http_piece piece;

	if (http->head)
		return ERR_NONE;
	if (!http->requests && !(http->requests = http_reader_new(HTTP_REQUESTS)))
		return ERR_MEMORY;
	TRY(cursor_skip(&in, http->parsed));

	const err_t err = http_read(http->requests, &in, &piece);

	http->parsed = held->len - in.left;
	if (err == ERR_SHORT && held->len > HTTP_MAX_HEAD_BYTES)
		return ERR_LIMIT;
	if (err == ERR_NONE)
		http->head = piece.head;
	return err;
}

static enum step go_to(struct conn *conn, struct cursor authority, uint16_t default_port)
{
	struct attempt *attempt = &conn->attempt;
	struct destination destination;
	struct why why;

	if (destination_parse(authority, default_port, &why, &destination) != ERR_NONE) {
		const uint8_t *colon = memrchr(authority.at, ':', authority.left);
		const size_t host_len = colon ? (size_t)(colon - authority.at) : authority.left;
		uint64_t port = default_port;

		if (colon && !cursor_decimal(cursor_of(colon + 1, authority.left - host_len - 1),
					     UINT16_MAX, &port))
			authority.left = host_len;
		attempt_end(conn, "");
		return attempt_refuse_host(conn, authority, (uint16_t)port, &why);
	}
	/* The decision that opened this connection covers further requests to the same place. */
	if (conn->door == DOOR_HTTP && attempt->state == ATTEMPT_OPEN &&
	    destination.port == attempt->destination.port &&
	    host_equal(&destination.host, &attempt->asked))
		return conn_enter(conn, stage_http_relay);
	attempt_end(conn, "");
	return attempt_begin(conn, &destination);
}

static enum step route_request(struct conn *conn, const struct http_head *head)
{
	struct http_url url;

	if (!has_http_token(conn->doors, head))
		return reply_blocked(conn, BLOCKED_NO_TOKEN, "this proxy needs its run's token");
	if (cursor_is(head->method, "CONNECT")) {
		conn->door = DOOR_CONNECT;

		const enum step step = go_to(conn, head->target, 0);

		buf_consume(&conn->ends.job.in, conn->http.parsed);
		http_reader_free(conn->http.requests);
		conn->http = (struct http_exchange){ .requests = NULL };
		return step;
	}
	if (http_url_parse(head->target, &url) != ERR_NONE || !cursor_is_folded(url.scheme, "http"))
		return reply_blocked(
			conn, BLOCKED_MALFORMED,
			"this proxy takes CONNECT, or an http:// URL with no user name");
	return go_to(conn, url.authority, HTTP_PORT);
}

enum step stage_http_greeting(struct conn *conn)
{
	const struct inspect_end *server = &conn->ends.server;

	/* Between requests the server has nothing to say, except that it is leaving. */
	conn->server.want = 1;
	if (server->ended || server->in.len > 0)
		attempt_end(conn, "");

	const err_t err = greeting_read_head(conn);

	if (err == ERR_NONE)
		return route_request(conn, conn->http.head);
	if (err != ERR_SHORT)
		return reply_blocked(conn, BLOCKED_MALFORMED,
				     conn->http.requests ? http_reader_problem(conn->http.requests)
							 : "");
	if (conn->ends.job.in.len > 0)
		conn_set_deadline(conn, true);
	return await_more(conn, HTTP_MAX_HEAD_BYTES + 1);
}

static enum step hang_up(struct conn *conn, enum blocked blocked)
{
	report_blocked(conn->doors, blocked);
	return conn_enter(conn, stage_flush_and_close);
}

/* Takes what a SOCKS read consumed, and says what to do if it did not succeed. */
static enum step after_read(struct conn *conn, err_t err, struct cursor rest)
{
	buf_consume(&conn->ends.job.in, conn->ends.job.in.len - rest.left);
	if (err == ERR_SHORT)
		return await_more(conn, SOCKS_MAX_GREETING_BYTES);
	return err == ERR_NONE ? STEP_AGAIN : hang_up(conn, BLOCKED_MALFORMED);
}

static enum step follow_socks_request(struct conn *conn, const struct socks_request *request)
{
	struct destination destination = { .port = request->port };
	struct address address;
	struct why why;

	if (request->command != SOCKS_CONNECT) {
		socks_write_reply(SOCKS_BAD_COMMAND, &conn->ends.job.out);
		return hang_up(conn, BLOCKED_MALFORMED);
	}
	if (!request->is_name && address_from_bytes(request->host, &address) == ERR_NONE)
		host_from_address(&address, &destination.host);
	else if (host_parse(request->host, &why, &destination.host) != ERR_NONE)
		return attempt_refuse_host(conn, request->host, request->port, &why);
	return attempt_begin(conn, &destination);
}

static enum step stage_socks_request(struct conn *conn)
{
	struct cursor in = buf_view(&conn->ends.job.in);
	struct socks_request request;
	const err_t err = socks_read_request(&in, &request);
	const enum step step = err == ERR_NONE ? follow_socks_request(conn, &request) : STEP_WAIT;
	const enum step otherwise = after_read(conn, err, in);

	return err == ERR_NONE ? step : otherwise;
}

static enum step stage_socks_login(struct conn *conn)
{
	const char *token = conn->doors->setup.token;
	struct cursor in = buf_view(&conn->ends.job.in);
	struct socks_login login;
	const err_t err = socks_read_login(&in, &login);

	if (err == ERR_NONE) {
		const bool accepted = !*token || is_secret(login.password, cursor_of_text(token));

		socks_write_login_status(accepted, &conn->ends.job.out);
		if (!accepted)
			return hang_up(conn, BLOCKED_NO_TOKEN);
		conn->stage = stage_socks_request;
	}
	return after_read(conn, err, in);
}

enum step stage_socks_greeting(struct conn *conn)
{
	struct cursor in = buf_view(&conn->ends.job.in);
	struct socks_greeting offered;
	const err_t err = socks_read_greeting(&in, &offered);

	if (err != ERR_NONE)
		return after_read(conn, err, in);
	if (offered.no_auth && !*conn->doors->setup.token) {
		socks_write_method(SOCKS_NO_AUTH, &conn->ends.job.out);
		conn->stage = stage_socks_request;
	} else if (offered.password) {
		socks_write_method(SOCKS_PASSWORD, &conn->ends.job.out);
		conn->stage = stage_socks_login;
	} else {
		socks_write_method(SOCKS_NO_METHOD, &conn->ends.job.out);
		return hang_up(conn, BLOCKED_NO_TOKEN);
	}
	return after_read(conn, err, in);
}
