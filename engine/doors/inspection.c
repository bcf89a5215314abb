/* Joins a connection to the secrets door. */
#include "doors/conn.h"

#include <stdlib.h>

struct ticket {
	TAILQ_ENTRY(ticket) queue;
	uint64_t number;
	struct conn *conn; /* NULL once it has closed */
};

static uint64_t send_event(void *context, const char *type, struct cursor fields, bool confirm)
{
	struct conn *conn = context;
	struct doors *doors = conn->doors;
	const uint64_t number = confirm ? ++doors->last_ticket : 0;
	struct ticket *ticket = confirm ? malloc(sizeof *ticket) : NULL;

	signer_event_put(&doors->signer, &(struct signer_event){ number, type, fields });
	doors->answer_awaited |= confirm;
	doors->done |= confirm && !ticket;
	if (ticket) {
		*ticket = (struct ticket){ .number = number, .conn = conn };
		TAILQ_INSERT_TAIL(&doors->tickets, ticket, queue);
	}
	return number;
}

void inspection_confirm(struct doors *doors, uint64_t number)
{
	struct ticket *ticket = TAILQ_FIRST(&doors->tickets);

	if (!ticket || ticket->number != number) {
		doors->done = true;
		return;
	}

	struct conn *conn = ticket->conn;

	TAILQ_REMOVE(&doors->tickets, ticket, queue);
	free(ticket);
	if (conn) {
		doors->inspector->written(conn->attempt.inspection, number);
		conn_pump(conn);
	}
}

static enum step stage_inspected(struct conn *conn)
{
	const enum inspect_next next = conn->doors->inspector->step(conn->attempt.inspection);

	if (next == INSPECT_FINISH) {
		attempt_end(conn, "");
		conn_set_deadline(conn, false);
		return conn_enter(conn, stage_flush_and_close);
	}
	conn_set_deadline(conn, !conn->ends.established);
	conn->job.want = conn->server.want = INSPECT_BUFFER_BYTES;
	if (next == INSPECT_CUT || conn->timed_out || conn->job.broken ||
	    (conn->server.broken && conn->ends.server.ended &&
	     transfer_is_drained(&conn->server, &conn->job)))
		return STEP_RESET;
	return STEP_WAIT;
}

enum step inspection_begin(struct conn *conn)
{
	struct attempt *attempt = &conn->attempt;

	attempt_open(conn);
	attempt->inspection = conn->doors->inspector->open(
		&attempt->destination, attempt->id, (struct inspect_sink){ send_event, conn },
		&conn->ends);
	return attempt->inspection ? conn_enter(conn, stage_inspected) : STEP_RESET;
}

/* All that is not known to be TLS may be readable, so the inspector sees it before it is sent. */
err_t inspection_watch(struct conn *conn)
{
	const struct inspector *inspector = conn->doors->inspector;
	struct attempt *attempt = &conn->attempt;
	struct cursor unseen = buf_view(&conn->ends.server.out);
	struct why why;

	if (!inspector || attempt->state != ATTEMPT_OPEN || attempt->inspection ||
	    conn->door == DOOR_PUBLISH || attempt->answer.answer == ANSWER_OWN ||
	    conn->gate.state != TLS_GATE_FIRST_HELLO)
		return ERR_NONE;
	if (!attempt->watch)
		attempt->watch = inspector->watch_open(&attempt->destination, attempt->id,
						       (struct inspect_sink){ send_event, conn });
	if (!attempt->watch)
		return ERR_MEMORY;
	TRY(cursor_skip(&unseen, attempt->watched));
	if (unseen.left == 0 || inspector->watch(attempt->watch, unseen, &why) == ERR_NONE)
		return ERR_NONE;
	attempt_end(conn, "");
	(void)reply_and_close(conn, REPLY_DENIED, why.text);
	return ERR_REFUSED;
}

void inspection_end(struct conn *conn)
{
	const struct inspector *inspector = conn->doors->inspector;
	struct attempt *attempt = &conn->attempt;
	struct ticket *ticket;

	if (attempt->inspection)
		inspector->close(attempt->inspection);
	if (attempt->watch)
		inspector->watch_close(attempt->watch);
	attempt->inspection = NULL;
	attempt->watch = NULL;
	TAILQ_FOREACH(ticket, &conn->doors->tickets, queue)
		if (ticket->conn == conn)
			ticket->conn = NULL;
}
