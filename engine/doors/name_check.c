/* Many sites share an address, so the name that the job speaks must be the name that was allowed.
 */
#include "base/text.h"
#include "doors/conn.h"

#define RULE "name_check"

static enum step refuse(struct conn *conn, const char *rule, const char *reason, const char *hint)
{
	const struct destination *destination = &conn->attempt.destination;

	return attempt_refuse(conn, (struct signer_refusal){ .host = destination->host.text,
							     .port = destination->port,
							     .rule = rule,
							     .reason = reason,
							     .hint = hint });
}

static enum step refuse_unless_port_is_named(struct conn *conn, const char *reason)
{
	AUTO_BUF struct buf hint = { 0 };
	char destination[DESTINATION_TEXT_SIZE];

	destination_format(&conn->attempt.destination, destination);
	buf_add_text(&hint, "--allow ");
	text_add_shell_word(&hint, destination);
	return refuse(conn, RULE, reason, buf_text(&hint));
}

enum step name_check_refuse_protocol(struct conn *conn, const char *seen)
{
	struct why reason;

	why_format(&reason, "a rule with no port lets only %s through this port, and %s",
		   conn->attempt.answer.check == NAME_CHECK_TLS ? "TLS" : "HTTP", seen);
	return refuse_unless_port_is_named(conn, reason.text);
}

/* `claimed` is NULL where no valid host was named. */
static enum step refuse_name(struct conn *conn, const char *where, const struct host *claimed)
{
	struct why reason;

	why_format(&reason, "%s names %s", where, claimed ? claimed->text : "no valid host");
	return refuse_unless_port_is_named(conn, reason.text);
}

enum step name_check_await(struct conn *conn)
{
	if (conn->ends.server.ended)
		return attempt_fail(conn, "the server closed before the handshake was over");
	if (conn->timed_out)
		return attempt_fail(conn, "the handshake took too long");
	if (!conn->ends.job.ended)
		return STEP_WAIT;
	/* A probe of the port: it was reached, and nothing crossed. */
	if (conn->ends.job.in.len == 0)
		attempt_open(conn);
	return STEP_CLOSE;
}

static bool is_allowed_host(const struct conn *conn, const struct host *host)
{
	return host_equal(host, &conn->attempt.destination.host) ||
	       host_equal(host, &conn->attempt.asked);
}

/* On a mismatch, *claimed is the other host or NULL. RFC 6066: an address has no server name. */
static bool hello_matches(const struct conn *conn, const struct client_hello *hello,
			  struct host *parsed, const struct host **claimed)
{
	const struct host *allowed = &conn->attempt.destination.host;
	struct why ignored;

	*claimed = hello->has_name && !host_parse(cursor_of_text(hello->name), &ignored, parsed)
			   ? parsed
			   : NULL;
	return *claimed ? is_allowed_host(conn, parsed) : !hello->has_name && allowed->is_address;
}

static enum step judge_hello(struct conn *conn, const struct client_hello *hello)
{
	const struct host *claimed;
	struct host parsed;

	if (!hello_matches(conn, hello, &parsed, &claimed))
		return refuse_name(conn, "the TLS ClientHello", claimed);
	if (hello->has_ech && !conn->doors->setup.allow_ech)
		return refuse(
			conn, "allow_ech",
			"Encrypted ClientHello could hide another name; browsers send a dummy "
			"one, which needs allow_ech = true",
			"--allow-ech");
	attempt_open(conn);
	return STEP_WAIT;
}

enum step stage_tls_gate(struct conn *conn)
{
	struct inspect_end *job = &conn->ends.job, *server = &conn->ends.server;
	struct tls_release release;
	err_t err = ERR_SHORT;

	if (server->in.len > 0 && tls_gate_server(&conn->gate, buf_view(&server->in)) != ERR_NONE)
		return conn->attempt.state == ATTEMPT_OPEN
			       ? attempt_fail(conn, "the server does not speak TLS")
			       : name_check_refuse_protocol(conn, "this server speaks first");
	buf_add_cursor(&job->out, buf_view(&server->in));
	buf_consume(&server->in, server->in.len);
	while (conn->gate.state != TLS_GATE_OPEN &&
	       (err = tls_gate_client(&conn->gate, buf_view(&job->in), &release)) == ERR_NONE) {
		if (release.has_hello && judge_hello(conn, &release.hello) != STEP_WAIT)
			return STEP_AGAIN;
		buf_add(&server->out, buf_text(&job->in), release.bytes);
		buf_consume(&job->in, release.bytes);
	}
	if (conn->gate.state == TLS_GATE_OPEN)
		return conn_enter(conn, stage_relay);
	if (err != ERR_SHORT)
		return name_check_refuse_protocol(conn, "this is no ClientHello that can be read");
	conn->job.want = server->out.len < RELAY_COPY_BYTES ? TLS_MAX_HELLO_BYTES + 1 : 0;
	conn->server.want = job->out.len < RELAY_COPY_BYTES ? RELAY_COPY_BYTES : 0;
	if (conn->attempt.state != ATTEMPT_OPEN || conn->timed_out)
		return name_check_await(conn);
	/* A server's alert must reach the job before the close does. */
	if (server->ended) {
		attempt_end(conn, "");
		return conn_enter(conn, stage_flush_and_close);
	}
	server->shut = job->ended && job->in.len == 0;
	return conn->job.broken ? STEP_RESET : STEP_WAIT;
}

static bool authority_matches(const struct conn *conn, struct cursor authority,
			      struct destination *parsed, const struct host **claimed)
{
	const struct destination *allowed = &conn->attempt.destination;
	struct why ignored;

	*claimed = destination_parse(authority, allowed->port, &ignored, parsed) ? NULL
										 : &parsed->host;
	return *claimed && is_allowed_host(conn, *claimed);
}

static bool request_matches(const struct conn *conn, const struct http_head *head,
			    struct destination *parsed, const struct host **claimed)
{
	struct cursor target = head->target, host;
	struct http_url url;

	*claimed = NULL;
	if (cursor_is(head->method, "CONNECT"))
		return false;
	/* A server prefers the host of an absolute target to the Host field. */
	if (!cursor_eat(&target, "/") && !cursor_is(target, "*") &&
	    (http_url_parse(target, &url) ||
	     !authority_matches(conn, url.authority, parsed, claimed)))
		return false;
	if (http_field_find(head, "Host", &host) == 0)
		return *claimed != NULL;
	return authority_matches(conn, host, parsed, claimed);
}

enum step name_check_request(struct conn *conn, const struct http_head *head)
{
	const struct signer_answer *answer = &conn->attempt.answer;
	const struct host *claimed = NULL;
	struct destination parsed;

	if (answer->check == NAME_CHECK_NONE ||
	    (answer->check == NAME_CHECK_HTTP && request_matches(conn, head, &parsed, &claimed)))
		return STEP_WAIT;
	if (!answer->check_enforced) {
		conn->attempt.check_note = "mismatch";
		return STEP_WAIT;
	}
	if (answer->check == NAME_CHECK_TLS)
		return name_check_refuse_protocol(conn, "this is plain HTTP");
	return refuse_name(conn, "the HTTP request's Host", claimed);
}

static err_t observe_hello(struct conn *conn)
{
	const struct host *claimed;
	struct tls_release release;
	struct host parsed;

	TRY(tls_gate_client(&conn->gate, buf_view(&conn->ends.job.in), &release));
	if (!hello_matches(conn, &release.hello, &parsed, &claimed))
		return ERR_REFUSED;
	if (release.hello.has_ech)
		conn->attempt.check_note = "ech";
	return ERR_NONE;
}

static err_t observe_request(struct conn *conn)
{
	const struct host *claimed;
	struct destination parsed;

	TRY(greeting_read_head(conn));
	return request_matches(conn, conn->http.head, &parsed, &claimed) ? ERR_NONE : ERR_REFUSED;
}

/* Under default allow nothing is refused, but learn must know what a rule with no port would stop.
 */
enum step stage_observe(struct conn *conn)
{
	const struct inspect_ends *ends = &conn->ends;
	const err_t err = conn->attempt.answer.check == NAME_CHECK_TLS ? observe_hello(conn)
								       : observe_request(conn);

	if (err == ERR_SHORT && !ends->job.ended && !ends->server.ended && !conn->timed_out &&
	    ends->server.in.len == 0) {
		conn->job.want = TLS_MAX_HELLO_BYTES + 1;
		conn->server.want = 1;
		return STEP_WAIT;
	}
	if (err != ERR_NONE && ends->job.in.len + ends->server.in.len > 0)
		conn->attempt.check_note = "mismatch";
	return conn_enter(conn, stage_relay);
}
