/* From a destination to an open connection: ask the signer, then wait for the path's socket. */
#include "base/fd.h"
#include "doors/conn.h"

#include <errno.h>
#include <stdio.h>

static bool is_port_list_door(enum door door)
{
	return door == DOOR_FORWARD || door == DOOR_PUBLISH;
}

static struct conn_list *waiting_with(struct doors *doors, uint64_t id)
{
	return &doors->waiting[id % WAITING_BUCKETS];
}

static struct conn *find_waiting(struct doors *doors, uint64_t id)
{
	struct conn *conn;

	TAILQ_FOREACH(conn, waiting_with(doors, id), queue)
		if (conn->attempt.id == id)
			return conn;
	return NULL;
}

/* The wait for the signer is bounded by the supervisor, which stops a run whose signer stalls. */
static enum step stage_waiting(struct conn *conn)
{
	conn->job.want = conn->doors->finishing;
	return STEP_WAIT;
}

enum step attempt_begin(struct conn *conn, const struct destination *destination)
{
	struct doors *doors = conn->doors;
	struct signer_ask ask = { .door = conn->door, .destination = *destination };
	struct host *host = &ask.destination.host;

	if (names_restore(&doors->names, host, &ask.looked_public) != ERR_NONE)
		return attempt_refuse(
			conn, (struct signer_refusal){ .host = host->text,
						       .port = destination->port,
						       .rule = "synthetic_address",
						       .reason = "the address is of the DNS stub's "
								 "range, and stands for no name; "
								 "synthetic_addresses under "
								 "[network] moves that range" });
	if (!is_port_list_door(conn->door))
		names_find_own(&doors->names, host, &ask.own);
	ask.is_listed = names_is_listed(&doors->names, host);
	ask.conn = ++doors->last_conn;
	signer_ask_put(&doors->signer, &ask);
	doors->answer_awaited = true;
	conn->attempt = (struct attempt){ .state = ATTEMPT_ASKED,
					  .id = ask.conn,
					  .destination = ask.destination,
					  .asked = *host,
					  .check_note = "" };
	conn_set_deadline(conn, false);
	conn_queue(conn, waiting_with(doors, ask.conn));
	return conn_enter(conn, stage_waiting);
}

static enum step stage_resolving(struct conn *conn)
{
	return conn->timed_out ? attempt_fail(conn, "the lookup timed out") : stage_waiting(conn);
}

static enum step choose_relay(struct conn *conn)
{
	const struct signer_answer *answer = &conn->attempt.answer;
	const struct inspector *inspector = conn->doors->inspector;

	if (conn->door == DOOR_HTTP)
		return conn_enter(conn, stage_http_relay);
	reply_connected(conn);
	/* No secret may be swapped in for a server of the job's own, whatever it is called. */
	if (inspector && !is_port_list_door(conn->door) && answer->answer != ANSWER_OWN &&
	    inspector->wants(&conn->attempt.destination))
		return inspection_begin(conn);
	if (answer->check != NAME_CHECK_NONE && answer->check_enforced)
		return conn_enter(conn, answer->check == NAME_CHECK_TLS ? stage_tls_gate
									: stage_http_relay);
	attempt_open(conn);
	return conn_enter(conn, answer->check == NAME_CHECK_NONE ? stage_relay : stage_observe);
}

/* The socket may come before the signer's answer. Neither is enough without the other. */
static enum step stage_dialling(struct conn *conn)
{
	if (conn->server.fd < 0)
		return conn->timed_out ? attempt_fail(conn, "cannot connect: no answer in time")
				       : stage_waiting(conn);
	conn_queue(conn, NULL);
	return choose_relay(conn);
}

static void await_path(struct conn *conn, enum attempt_state state,
		       enum step (*stage)(struct conn *conn))
{
	conn->attempt.state = state;
	conn_set_deadline(conn, false);
	conn_set_deadline(conn, true);
	(void)conn_enter(conn, stage);
}

void attempt_take_answer(struct doors *doors, const struct signer_answer *answer)
{
	struct conn *conn = find_waiting(doors, answer->conn);

	if (!conn)
		return;
	if (answer->answer == ANSWER_RESOLVE) {
		await_path(conn, ATTEMPT_RESOLVING, stage_resolving);
	} else if (answer->answer == ANSWER_ALLOW || answer->answer == ANSWER_OWN) {
		/* Request rules and secrets go by the name that was judged. */
		if (*answer->text)
			(void)snprintf(conn->attempt.destination.host.text, HOST_TEXT_SIZE, "%s",
				       answer->text);
		conn->attempt.answer = *answer;
		conn->attempt.answer.text = NULL;
		await_path(conn, ATTEMPT_ALLOWED, stage_dialling);
	} else {
		names_doubt(&doors->names, &conn->attempt.asked);
		conn->attempt.state = ATTEMPT_NONE;
		attempt_end(conn, "");
		(void)reply_and_close(conn,
				      answer->answer == ANSWER_DENY ? REPLY_DENIED : REPLY_FAILED,
				      answer->text);
	}
	conn_pump(conn);
}

static err_t take_socket(struct conn *conn, const struct handover *handover, int *fd,
			 struct why *why)
{
	if (!handover->connected)
		return FAIL(why, ERR_CLOSED, "%.*s", CURSOR_ARGS(handover->bytes));
	if (*fd < 0)
		return FAIL(why, ERR_LIMIT, "cannot connect: %s", strerror(EMFILE));
	if (handover->bytes.left > 0)
		buf_add_cursor(&conn->ends.server.in, handover->bytes);
	return conn_attach_server(conn, fd_move(fd)) == ERR_NONE ? ERR_NONE : FAIL_MEMORY(why);
}

void attempt_take_handover(struct doors *doors, const struct handover *handover)
{
	struct conn *conn = find_waiting(doors, handover->conn);
	AUTO_FD int fd = handover->fd;
	struct why why;

	if (!conn || conn->server.fd >= 0)
		return;
	if (take_socket(conn, handover, &fd, &why) != ERR_NONE)
		(void)attempt_fail(conn, why.text);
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
	report_outcome(conn, OUTCOME_OPEN, "");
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
