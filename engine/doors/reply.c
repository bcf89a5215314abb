#include "base/say.h"
#include "doors/conn.h"
#include "doors/report.h"

enum { HTTP_PORT = 80 };

static const struct {
	unsigned status;
	const char *reason;
	enum socks_status socks;
} replies[] = {
	[REPLY_DENIED] = { 403, "Forbidden", SOCKS_NOT_ALLOWED },
	[REPLY_FAILED] = { 502, "Bad Gateway", SOCKS_HOST_UNREACHABLE },
	[REPLY_MALFORMED] = { 400, "Bad Request", SOCKS_FAILURE },
	[REPLY_NO_TOKEN] = { 407,
			     "Proxy Authentication Required\r\n"
			     "Proxy-Authenticate: Basic realm=\"postern\"",
			     SOCKS_NOT_ALLOWED },
	[REPLY_BUSY] = { 503, "Service Unavailable", SOCKS_FAILURE },
};

void reply_connected(struct conn *conn)
{
	if (conn->door == DOOR_CONNECT)
		buf_add_text(&conn->ends.job.out, "HTTP/1.1 200 Connection established\r\n\r\n");
	if (conn->door == DOOR_SOCKS)
		socks_write_reply(SOCKS_OK, &conn->ends.job.out);
	conn->greeted = true;
}

static bool speaks_http(const struct conn *conn)
{
	if (conn->door == DOOR_HTTP || (conn->door == DOOR_CONNECT && !conn->greeted))
		return true;
	return conn->door != DOOR_FORWARD && conn->door != DOOR_PUBLISH &&
	       conn->attempt.destination.port == HTTP_PORT;
}

static void write_http(struct buf *out, enum reply reply, const char *text)
{
	AUTO_BUF struct buf body = { 0 };

	say_add_line(&body, text);
	http_write_reply(replies[reply].status, replies[reply].reason,
			 "text/plain; charset=utf-8\r\nX-Content-Type-Options: nosniff",
			 buf_view(&body), out);
}

static enum step stage_reset(UNUSED struct conn *conn)
{
	return STEP_RESET;
}

enum step reply_and_close(struct conn *conn, enum reply reply, const char *text)
{
	struct buf *out = &conn->ends.job.out;

	conn_set_deadline(conn, false);
	if (conn->door == DOOR_SOCKS && !conn->greeted)
		socks_write_reply(replies[reply].socks, out);
	else if (speaks_http(conn) && !conn->http.response_begun)
		write_http(out, reply, text);
	else if (conn->door == DOOR_CAPTURE || conn->attempt.bytes_down > 0 || out->len == 0)
		return conn_enter(conn, stage_reset);
	return conn_enter(conn, stage_flush_and_close);
}

enum step reply_blocked(struct conn *conn, enum blocked blocked, const char *text)
{
	report_blocked(conn->doors, blocked);
	attempt_end(conn, text);
	if (blocked == BLOCKED_NO_TOKEN)
		return reply_and_close(conn, REPLY_NO_TOKEN, text);
	return reply_and_close(conn, blocked == BLOCKED_MALFORMED ? REPLY_MALFORMED : REPLY_BUSY,
			       text);
}
