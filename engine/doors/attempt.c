/* From a destination to an open connection: ask the signer, resolve if it says so, then dial. */
#include "base/fd.h"
#include "doors/conn.h"
#include "path/socket_address.h"

static bool is_port_list_door(enum door door)
{
	return door == DOOR_FORWARD || door == DOOR_PUBLISH;
}

/* The wait is bounded by the supervisor, which stops a run whose signer stalls. */
static enum step stage_waiting(struct conn *conn)
{
	conn->job.want = conn->doors->finishing;
	return STEP_WAIT;
}

static enum step await_signer(struct conn *conn)
{
	conn_set_deadline(conn, false);
	conn_queue(conn, &conn->doors->asking);
	conn->doors->answer_awaited = true;
	return conn_enter(conn, stage_waiting);
}

enum step attempt_begin(struct conn *conn, const struct destination *destination)
{
	struct doors *doors = conn->doors;
	struct signer_ask ask = { .door = conn->door, .destination = *destination };
	struct host *host = &ask.destination.host;

	if (names_restore(&doors->names, host) != ERR_NONE)
		return attempt_refuse(
			conn, (struct signer_refusal){ .host = host->text,
						       .port = destination->port,
						       .rule = "synthetic_address",
						       .reason = "the address is of the DNS stub's "
								 "range, and stands for no name" });
	if (!host->is_address)
		resolver_known(doors->resolver, host, &ask.known);
	ask.conn = ++doors->last_conn;
	signer_ask_put(&doors->signer, &ask);
	conn->attempt = (struct attempt){
		.state = ATTEMPT_ASKED,
		.id = ask.conn,
		.destination = ask.destination,
		.addresses =
			host->is_address ? (struct addresses){ 1, { host->address } } : ask.known,
		.check_note = "",
	};
	return await_signer(conn);
}

static enum step stage_resolving(struct conn *conn)
{
	struct attempt *attempt = &conn->attempt;
	struct signer_resolved resolved = { .conn = attempt->id, .error = "" };
	struct why why;

	if (!attempt->lookup)
		attempt->lookup = lookup_start(conn->doors->resolver, &attempt->destination.host,
					       conn_wake(conn));
	if (!attempt->lookup)
		return attempt_fail(conn, "too many lookups are under way");

	const err_t err = lookup_result(attempt->lookup, &why, &resolved.addresses);

	if (err == ERR_SHORT)
		return conn->timed_out ? attempt_fail(conn, "the lookup timed out")
				       : stage_waiting(conn);
	lookup_free(attempt->lookup);
	attempt->lookup = NULL;
	attempt->addresses = resolved.addresses;
	if (err != ERR_NONE)
		resolved.error = why.text;
	signer_resolved_put(&conn->doors->signer, &resolved);
	if (err == ERR_NONE)
		return await_signer(conn);
	attempt->state = ATTEMPT_NONE;
	return attempt_fail(conn, why.text);
}

static enum step choose_relay(struct conn *conn)
{
	const struct signer_answer *answer = &conn->attempt.answer;
	const struct inspector *inspector = conn->doors->inspector;

	if (conn->door == DOOR_HTTP)
		return conn_enter(conn, stage_http_relay);
	reply_connected(conn);
	if (inspector && !is_port_list_door(conn->door) &&
	    inspector->wants(&conn->attempt.destination))
		return inspection_begin(conn);
	if (answer->check != NAME_CHECK_NONE && answer->check_enforced)
		return conn_enter(conn, answer->check == NAME_CHECK_TLS ? stage_tls_gate
									: stage_http_relay);
	attempt_open(conn);
	return conn_enter(conn, answer->check == NAME_CHECK_NONE ? stage_relay : stage_observe);
}

static enum step stage_dialling(struct conn *conn)
{
	struct attempt *attempt = &conn->attempt;
	struct dialled dialled;
	struct why why;

	if (!attempt->dial)
		return attempt_fail(conn, "out of memory");

	const err_t err = dial_step(attempt->dial, &why, &conn->ends.server.in, &dialled);

	if (err == ERR_SHORT)
		return conn->timed_out ? attempt_fail(conn, "cannot connect: no answer in time")
				       : stage_waiting(conn);
	if (err != ERR_NONE)
		return attempt_fail(conn, why.text);
	dial_free(attempt->dial);
	attempt->dial = NULL;
	attempt->reached = dialled.reached;
	if (conn_attach_server(conn, dialled.fd) != ERR_NONE)
		return attempt_fail(conn, "out of memory");
	return choose_relay(conn);
}

static void start_dial(struct conn *conn, const int *sockets)
{
	struct attempt *attempt = &conn->attempt;
	const struct route *route = &conn->doors->route;
	const struct dial_request request = {
		.destination = &attempt->destination,
		.addresses = &attempt->addresses,
		.direct = attempt->answer.direct || is_port_list_door(conn->door),
		.sockets = sockets,
		.wake = conn_wake(conn),
	};

	if (is_port_list_door(conn->door))
		attempt->addresses = (struct addresses){
			2, { socket_address_loopback(AF_INET), socket_address_loopback(AF_INET6) }
		};
	/* Addresses that we happen to know were not judged where the exit resolves. */
	if (!request.direct && route->path.remote_dns)
		attempt->addresses.count = 0;
	attempt->dial = dial_new(route, &request);
	conn_set_deadline(conn, true);
	(void)conn_enter(conn, stage_dialling);
}

void attempt_take_sockets(struct doors *doors, unsigned count)
{
	struct conn *conn = TAILQ_FIRST(&doors->wanting_sockets);
	int sockets[2] = { -1, -1 };

	for (unsigned i = 0; i < count && i < COUNT_OF(sockets); i++)
		sockets[i] = channel_take_fd(&doors->supervisor);
	if (conn) {
		conn_queue(conn, NULL);
		start_dial(conn, sockets);
	}
	if (!conn || !conn->attempt.dial) {
		fd_drop(&sockets[0]);
		fd_drop(&sockets[1]);
	}
	if (conn)
		conn_pump(conn);
}

void attempt_answered(struct conn *conn, const struct signer_answer *answer)
{
	struct attempt *attempt = &conn->attempt;

	conn_queue(conn, NULL);
	if (answer->answer == ANSWER_RESOLVE) {
		conn_set_deadline(conn, true);
		(void)conn_enter(conn, stage_resolving);
	} else if (answer->answer == ANSWER_ALLOW) {
		attempt->state = ATTEMPT_ALLOWED;
		attempt->answer = *answer;
		attempt->answer.text = NULL;
		if (conn->door == DOOR_PUBLISH) {
			channel_put(&conn->doors->supervisor, DOORS_WANT_SOCKETS, cursor_of("", 0));
			conn_queue(conn, &conn->doors->wanting_sockets);
		} else {
			start_dial(conn, NULL);
		}
	} else {
		attempt->state = ATTEMPT_NONE;
		(void)reply_and_close(conn, REPLY_DENIED, answer->text);
	}
	conn_pump(conn);
}

static void report_outcome(struct conn *conn, enum outcome outcome, const char *detail)
{
	const struct attempt *attempt = &conn->attempt;

	signer_outcome_put(&conn->doors->signer,
			   &(struct signer_outcome){ attempt->id, outcome, detail,
						     attempt->bytes_up, attempt->bytes_down });
}

void attempt_open(struct conn *conn)
{
	if (conn->attempt.state != ATTEMPT_ALLOWED)
		return;
	conn->attempt.state = ATTEMPT_OPEN;
	report_outcome(conn, OUTCOME_OPEN, conn->attempt.reached.text);
}

void attempt_end(struct conn *conn, const char *error)
{
	struct attempt *attempt = &conn->attempt;

	inspection_end(conn);
	if (attempt->state == ATTEMPT_OPEN)
		report_outcome(conn, OUTCOME_CLOSE, attempt->check_note);
	else if (attempt->state != ATTEMPT_NONE)
		report_outcome(conn, OUTCOME_ERROR, error);
	attempt->state = ATTEMPT_NONE;
	lookup_free(attempt->lookup);
	attempt->lookup = NULL;
	dial_free(attempt->dial);
	attempt->dial = NULL;
	conn_queue(conn, NULL);
	conn_drop_server(conn);
}

enum step attempt_fail(struct conn *conn, const char *error)
{
	/* So that Postern's line comes before the client's own complaint. */
	conn->doors->answer_awaited = true;
	attempt_end(conn, error);
	return reply_and_close(conn, REPLY_FAILED, error);
}

enum step attempt_refuse(struct conn *conn, struct signer_refusal refusal)
{
	struct doors *doors = conn->doors;
	struct why text;

	refusal.door = conn->door;
	refusal.hint = refusal.hint ? refusal.hint : "";
	if (conn->attempt.state == ATTEMPT_ALLOWED) {
		refusal.conn = conn->attempt.id;
		conn->attempt.state = ATTEMPT_NONE;
	} else {
		refusal.conn = ++doors->last_conn;
	}
	signer_refusal_put(&doors->signer, &refusal);
	doors->answer_awaited = true;
	why_format(&text, "denied %s:%u: %s (rule: %s)%s%s", refusal.host, refusal.port,
		   refusal.reason, refusal.rule, *refusal.hint ? "; to allow it: " : "",
		   refusal.hint);
	attempt_end(conn, "");
	return reply_and_close(conn, REPLY_DENIED, text.text);
}

enum step attempt_refuse_host(struct conn *conn, struct cursor host, uint16_t port,
			      const struct why *why)
{
	char shown[HOST_TEXT_SIZE];
	size_t len = 0;

	/* Only as far as it looks like a host: the rest could be a URL's path. */
	for (; len < host.left && len < sizeof shown - 1; len++) {
		if (host.at[len] && strchr("/?#", host.at[len]))
			break;
		shown[len] = host.at[len] ? (char)host.at[len] : '?';
	}
	shown[len] = '\0';

	const char *login_end = strrchr(shown, '@');

	return attempt_refuse(conn, (struct signer_refusal){ .host = login_end ? login_end : shown,
							     .port = port,
							     .rule = "invalid_host",
							     .reason = why->text });
}
