/*
 * One connection from the job. It passes through stages, each of which reads the `in` buffers,
 * fills the `out` buffers and says how much to read next; conn_pump() does all the I/O.
 *
 *   greeting (HTTP, SOCKS) -> asking -> dialling -> name check, HTTP or inspection -> relay
 */
#pragma once

#include "doors/state.h"
#include "path/handover.h"
#include "wire/http.h"
#include "wire/socks.h"
#include "wire/tls_gate.h"

struct side {
	int fd;
	struct event event;
	struct inspect_end *io;
	bool readable, writable, shut_done, broken;
	size_t want;     /* read until `in` holds this much */
	uint64_t opaque; /* bytes that may go to the other side unseen, before `want` applies */
	uint64_t moved;  /* how many have; the stage resets it */
	bool bulk;       /* worth a pipe */
	struct relay_pipe *pipe; /* holds bytes from this side */
};

enum step {
	STEP_WAIT,
	STEP_AGAIN, /* the stage has changed */
	STEP_CLOSE,
	STEP_RESET,
};

/* What the signer knows of the connection's current attempt. */
enum attempt_state {
	ATTEMPT_NONE,
	ATTEMPT_ASKED,
	ATTEMPT_RESOLVING,
	ATTEMPT_ALLOWED,
	ATTEMPT_OPEN
};

struct attempt {
	enum attempt_state state;
	uint64_t id;
	struct destination destination; /* as judged: a search list may have completed its name */
	struct host asked;
	struct signer_answer answer; /* without its text */
	const char *check_note;
	uint64_t bytes_up, bytes_down;
	struct watch *watch;
	size_t watched; /* of the server's `out` */
	struct inspection *inspection;
};

struct http_exchange {
	struct http_reader *requests, *responses;
	const struct http_head *head; /* read, and not yet sent on */
	size_t parsed;                /* of the job's `in`, which is kept until the head is whole */
	bool in_request, in_response, response_begun, wants_upgrade, server_will_close;
};

struct conn {
	TAILQ_ENTRY(conn) all, queue;
	struct conn_list *queued_in;
	struct doors *doors;
	enum door door;
	enum step (*stage)(struct conn *conn);
	struct inspect_ends ends;
	struct side job, server;
	struct event deadline, resume;
	bool has_deadline, timed_out, greeted;
	size_t handshake_bytes;
	struct attempt attempt;
	struct http_exchange http;
	struct tls_gate gate;
	struct dns_question *question; /* that waits for the signer */
};

/* conn.c */
/* Takes `fd`. NULL if memory ran out. */
struct conn *conn_new(struct doors *doors, int fd, enum door door);
/* Does all that can be done now. The connection may be gone afterwards. */
void conn_pump(struct conn *conn);
enum step conn_enter(struct conn *conn, enum step (*stage)(struct conn *conn));
/* Starts the handshake's time limit unless it runs already, or stops it. */
void conn_set_deadline(struct conn *conn, bool on);
/* Joins a queue, or with NULL leaves it. */
void conn_queue(struct conn *conn, struct conn_list *list);
MUST_USE err_t conn_attach_server(struct conn *conn, int fd);
void conn_drop_server(struct conn *conn);
void conns_pump_all(struct doors *doors);
/* Gives the inspected connections a turn, if they waited for a signer that has caught up. */
MUST_USE err_t conns_resume_inspections(struct doors *doors);
void conns_close_all(struct doors *doors);
/* Sends what is in the job's `out`, and closes. */
enum step stage_flush_and_close(struct conn *conn);
enum step stage_relay(struct conn *conn);

/* transfer.c: moves what can be moved. ERR_SHORT if that was nothing; any other error resets. */
MUST_USE err_t transfer(struct conn *conn);
void transfer_release_pipe(struct side *side);
/* Whether all that `from` sent has been written to `to`. */
bool transfer_is_drained(const struct side *from, const struct side *to);
/* Ends the stream to that side, unless bytes still wait in its buffer. */
void transfer_shut_if_sent(struct side *to);

/* attempt.c */
enum step attempt_begin(struct conn *conn, const struct destination *destination);
/* Each finds its attempt, unless that has ended. The second takes the socket. */
void attempt_take_answer(struct doors *doors, const struct signer_answer *answer);
void attempt_take_handover(struct doors *doors, const struct handover *handover);
void attempt_open(struct conn *conn);
/* Records how it ended, with `error` if it never opened, and closes the server's side. */
void attempt_end(struct conn *conn, const char *error);
enum step attempt_fail(struct conn *conn, const char *error);
/* A denial of the doors' own, of `host`. It ends the attempt under way, or is a new one. */
enum step attempt_refuse(struct conn *conn, struct signer_refusal refusal);
/* The same for a host that does not parse. */
enum step attempt_refuse_host(struct conn *conn, struct cursor host, uint16_t port,
			      const struct why *why);

/* reply.c: tells the job, in the protocol that it spoke. */
enum reply { REPLY_DENIED, REPLY_FAILED, REPLY_MALFORMED, REPLY_NO_TOKEN, REPLY_BUSY };
void reply_connected(struct conn *conn);
enum step reply_and_close(struct conn *conn, enum reply reply, const char *text);
/* For what never became an attempt. */
enum step reply_blocked(struct conn *conn, enum blocked blocked, const char *text);

/* greeting.c */
enum step stage_http_greeting(struct conn *conn);
enum step stage_socks_greeting(struct conn *conn);
/* Reads up to the end of the next request's head, which then is conn->http.head. */
MUST_USE err_t greeting_read_head(struct conn *conn);

/* name_check.c */
enum step stage_tls_gate(struct conn *conn);
enum step stage_observe(struct conn *conn);
/* Refuses what is not the protocol that a rule with no port promises. */
enum step name_check_refuse_protocol(struct conn *conn, const char *seen);
/* STEP_WAIT if the request's target and Host name the destination; else it is refused. */
enum step name_check_request(struct conn *conn, const struct http_head *head);
/* For a check that still waits. STEP_WAIT unless the job left or the time ran out. */
enum step name_check_await(struct conn *conn);

/* http_relay.c */
enum step stage_http_relay(struct conn *conn);

/* inspection.c */
enum step inspection_begin(struct conn *conn);
MUST_USE err_t inspection_watch(struct conn *conn);
void inspection_end(struct conn *conn);
void inspection_confirm(struct doors *doors, uint64_t number);
