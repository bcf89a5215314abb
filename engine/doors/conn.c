#include "doors/conn.h"

#include "base/clock.h"
#include "base/fd.h"
#include "doors/dns_stub.h"
#include "doors/report.h"

#include <stdlib.h>
#include <sys/socket.h>

enum {
	ROUNDS_PER_TURN = 32,
	/* All unfinished heads together. A small one is never refused for this. */
	MAX_HANDSHAKE_BYTES = 16 << 20,
	SMALL_HANDSHAKE_BYTES = 4096,
};

static const struct timeval next_turn = { 0 };

static void on_socket(evutil_socket_t fd, short what, void *context)
{
	struct conn *conn = context;
	struct side *side = fd == conn->job.fd ? &conn->job : &conn->server;

	side->readable |= (what & EV_READ) != 0;
	side->writable |= (what & EV_WRITE) != 0;
	conn_pump(conn);
}

static void on_deadline(UNUSED evutil_socket_t fd, UNUSED short what, void *context)
{
	struct conn *conn = context;

	/* Time on hold is not the job's fault. */
	if (conn->doors->held) {
		conn->has_deadline = false;
		conn_set_deadline(conn, true);
		return;
	}
	conn->timed_out = true;
	conn_pump(conn);
}

static void on_resume(UNUSED evutil_socket_t fd, UNUSED short what, void *context)
{
	conn_pump(context);
}

static err_t attach(struct conn *conn, struct side *side, int fd)
{
	*side = (struct side){ .fd = fd, .io = side->io, .writable = true };
	if (event_assign(&side->event, conn->doors->loop, fd,
			 EV_READ | EV_WRITE | EV_ET | EV_PERSIST, on_socket, conn) < 0)
		return ERR_SYS;
	return event_add(&side->event, NULL) < 0 ? ERR_SYS : ERR_NONE;
}

static void detach(struct side *side)
{
	if (side->fd >= 0)
		(void)event_del(&side->event);
	fd_drop(&side->fd);
	transfer_release_pipe(side);
	buf_fini(&side->io->in);
	buf_fini(&side->io->out);
	*side->io = (struct inspect_end){ .ended = false };
	*side = (struct side){ .fd = -1, .io = side->io };
}

/* So that a cut stream cannot be taken for a whole one. */
static void reset_on_close(const struct side *side)
{
	const struct linger at_once = { .l_onoff = 1, .l_linger = 0 };

	if (side->fd >= 0)
		(void)setsockopt(side->fd, SOL_SOCKET, SO_LINGER, &at_once, sizeof at_once);
}

static void conn_free(struct conn *conn, bool reset, const char *error)
{
	struct doors *doors = conn->doors;

	if (reset) {
		reset_on_close(&conn->job);
		reset_on_close(&conn->server);
	}
	attempt_end(conn, error);
	dns_stub_forget(conn);
	detach(&conn->job);
	(void)event_del(&conn->deadline);
	(void)event_del(&conn->resume);
	http_reader_free(conn->http.requests);
	TAILQ_REMOVE(&doors->conns, conn, all);
	doors->conn_count--;
	doors->handshake_bytes -= conn->handshake_bytes;
	free(conn);
}

struct conn *conn_new(struct doors *doors, int fd, enum door door)
{
	struct conn *conn = calloc(1, sizeof *conn);

	if (!conn) {
		fd_drop(&fd);
		return NULL;
	}
	conn->doors = doors;
	conn->door = door;
	conn->job.io = &conn->ends.job;
	conn->server = (struct side){ .fd = -1, .io = &conn->ends.server };
	(void)evtimer_assign(&conn->deadline, doors->loop, on_deadline, conn);
	(void)evtimer_assign(&conn->resume, doors->loop, on_resume, conn);
	TAILQ_INSERT_TAIL(&doors->conns, conn, all);
	doors->conn_count++;
	if (attach(conn, &conn->job, fd) != ERR_NONE) {
		conn_free(conn, true, "");
		return NULL;
	}
	conn->job.readable = true;
	return conn;
}

err_t conn_attach_server(struct conn *conn, int fd)
{
	conn->attempt.bytes_down += conn->ends.server.in.len;
	return attach(conn, &conn->server, fd);
}

void conn_drop_server(struct conn *conn)
{
	detach(&conn->server);
	transfer_release_pipe(&conn->job);
	conn->job.opaque = conn->job.moved = 0;
	http_reader_free(conn->http.responses);
	conn->http.responses = NULL;
}

enum step conn_enter(struct conn *conn, enum step (*stage)(struct conn *conn))
{
	conn->stage = stage;
	conn->job.want = conn->server.want = 0;
	conn->job.opaque = conn->server.opaque = 0;
	return STEP_AGAIN;
}

void conn_set_deadline(struct conn *conn, bool on)
{
	const struct timeval wait =
		clock_interval(1000 * conn->doors->setup.limits.handshake_seconds);

	if (on == conn->has_deadline)
		return;
	conn->has_deadline = on;
	/* A limit that cannot be set counts as passed. */
	conn->timed_out =
		on ? event_add(&conn->deadline, &wait) < 0 : event_del(&conn->deadline) < 0;
}

void conn_queue(struct conn *conn, struct conn_list *list)
{
	if (conn->queued_in)
		TAILQ_REMOVE(conn->queued_in, conn, queue);
	conn->queued_in = list;
	if (list)
		TAILQ_INSERT_TAIL(list, conn, queue);
}

static bool holds_too_much(struct conn *conn)
{
	struct doors *doors = conn->doors;
	const size_t held = conn->has_deadline ? conn->ends.job.in.len : 0;

	doors->handshake_bytes += held - conn->handshake_bytes;
	conn->handshake_bytes = held;
	return held > SMALL_HANDSHAKE_BYTES && doors->handshake_bytes > MAX_HANDSHAKE_BYTES;
}

/* Once the job has ended, a connection lasts only while it has something of the job's to deliver.
 */
static bool has_outlived_job(const struct conn *conn)
{
	if (!conn->doors->finishing || conn->attempt.state == ATTEMPT_ASKED)
		return false;
	if (conn->attempt.state != ATTEMPT_OPEN && conn->doors->finish_ticks == 0)
		return false;
	return conn->door == DOOR_PUBLISH
		       ? conn->server.fd < 0 || (conn->ends.server.ended &&
						 transfer_is_drained(&conn->server, &conn->job))
		       : conn->ends.job.ended && transfer_is_drained(&conn->job, &conn->server);
}

static enum step run_rounds(struct conn *conn)
{
	for (unsigned round = 0; round < ROUNDS_PER_TURN; round++) {
		/* Each request can add an event, and a refused one waits for no answer. */
		if (conn->attempt.inspection && report_is_backed_up(conn->doors)) {
			conn->doors->inspections_paused = true;
			return STEP_WAIT;
		}

		const enum step step = conn->stage(conn);

		if (step == STEP_CLOSE || step == STEP_RESET)
			return step;
		if (step == STEP_AGAIN)
			continue;
		if (holds_too_much(conn)) {
			buf_fini(&conn->ends.job.in);
			(void)reply_blocked(conn, BLOCKED_HANDSHAKE_LIMIT,
					    "too many unfinished requests");
		}

		const err_t err = transfer(conn);

		if (err == ERR_SHORT)
			return has_outlived_job(conn) ? STEP_CLOSE : STEP_WAIT;
		if (err != ERR_NONE)
			return STEP_RESET;
	}
	/* A busy connection lets the others have a turn. */
	return event_add(&conn->resume, &next_turn) < 0 ? STEP_RESET : STEP_WAIT;
}

void conn_pump(struct conn *conn)
{
	const enum step step =
		conn->doors->held || conn->doors->done ? STEP_WAIT : run_rounds(conn);

	if (step != STEP_WAIT)
		conn_free(conn, step == STEP_RESET, "the job closed the connection first");
}

void conns_pump_all(struct doors *doors)
{
	for (struct conn *conn = TAILQ_FIRST(&doors->conns), *next; conn; conn = next) {
		next = TAILQ_NEXT(conn, all);
		conn_pump(conn);
	}
}

err_t conns_resume_inspections(struct doors *doors)
{
	struct conn *conn;

	if (!doors->inspections_paused || report_is_backed_up(doors))
		return ERR_NONE;
	doors->inspections_paused = false;
	TAILQ_FOREACH(conn, &doors->conns, all)
		if (conn->attempt.inspection && event_add(&conn->resume, &next_turn) < 0)
			return ERR_SYS;
	return ERR_NONE;
}

void conns_close_all(struct doors *doors)
{
	for (struct conn *conn = TAILQ_FIRST(&doors->conns), *next; conn; conn = next) {
		next = TAILQ_NEXT(conn, all);
		conn_free(conn, true, "the run ended first");
	}
}

/* It reads on until the job closes: a close with bytes unread is a reset, which loses the reply. */
enum step stage_flush_and_close(struct conn *conn)
{
	struct inspect_end *job = &conn->ends.job;

	buf_consume(&job->in, job->in.len);
	conn->job.want = RELAY_COPY_BYTES;
	job->shut = true;
	if (conn->job.broken || conn->timed_out || (job->ended && job->out.len == 0))
		return STEP_CLOSE;
	if (job->out.len == 0)
		conn_set_deadline(conn, true);
	return STEP_WAIT;
}

static void pass_on(struct side *from, struct side *to)
{
	if (from->io->in.len > 0) {
		buf_add_cursor(&to->io->out, buf_view(&from->io->in));
		buf_fini(&from->io->in);
	}
	from->opaque = UINT64_MAX;
	to->io->shut = from->io->ended && !from->broken;
}

enum step stage_relay(struct conn *conn)
{
	struct side *job = &conn->job, *server = &conn->server;

	conn_set_deadline(conn, false);
	pass_on(job, server);
	pass_on(server, job);

	const bool up_over = job->io->ended && transfer_is_drained(job, server);
	const bool down_over = server->io->ended && transfer_is_drained(server, job);

	if ((job->broken && up_over) || (server->broken && down_over) ||
	    (job->broken && server->broken))
		return STEP_RESET;
	return up_over && down_over ? STEP_CLOSE : STEP_WAIT;
}
