/* Answers requests about a run that is not running here: read it, add to it, seal it. */
#include "base/clock.h"
#include "record/files.h"
#include "signer/events.h"
#include "signer/run_log.h"
#include "signer/serve.h"
#include "signer/stopped.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

enum { SEND_WAIT_MS = 60000, IDLE_WAIT_MS = 600000, APPEND_MAX_BYTES = 256 << 20 };

struct request_session {
	struct store *store;
	struct caller *caller;
	int folder, copy;
	struct stopped record;
	struct run_log run_log;
	struct buf proof;
	struct why why;
};

static err_t find_record(struct request_session *session, const struct signer_request *request)
{
	AUTO_FD int given = channel_take_fd(&session->caller->channel);

	if (given < 0)
		return FAIL(&session->why, ERR_SYNTAX, "the request names no run");
	if (!session->store->is_service) {
		session->folder = fd_move(&given);
		return ERR_NONE;
	}
	session->copy = fd_move(&given);
	/* Only a run that was killed before its first record can be unknown here. */
	session->folder =
		store_open_record(session->store, session->caller->uid, request->record_id,
				  lseek(session->copy, 0, SEEK_END) == 0);
	if (session->folder < 0)
		return FAIL_SYS(&session->why,
				"the signer cannot open a record of that run for uid %u",
				session->caller->uid);
	return ERR_NONE;
}

static err_t write_piece(struct cursor piece, void *fd)
{
	return fd_write_all(*(int *)fd, piece);
}

static err_t update_copy(struct request_session *session)
{
	const struct journal *journal = &session->record.journal;

	if (session->copy < 0)
		return ERR_NONE;

	const off_t have = lseek(session->copy, 0, SEEK_END);

	if (have < 0 || files_stream(journal->fd, have, (off_t)journal->written_bytes, write_piece,
				     &session->copy))
		return FAIL_SYS(&session->why, "cannot write the run's copy of its record");
	return ERR_NONE;
}

static err_t reopen(struct request_session *session, const struct signer_request *request)
{
	session->record.store = session->store;
	session->record.folder = session->folder;
	TRY(stopped_open(&session->record, request->run, request->gap_reason, &session->why));
	return update_copy(session);
}

static err_t seal(struct request_session *session, bool for_good)
{
	struct journal *journal = &session->record.journal;
	AUTO_BUF struct buf entry = { 0 };

	if (for_good && !session->record.facts.sealed) {
		line_text(journal_begin(journal, "run.sealed"), "isolation",
			  signer_is_separate(session->caller) ? "separate-user" : "same-user");
		(void)journal_end(journal);
	}
	TRY(stopped_commit(&session->record, &session->why));
	TRY(update_copy(session));

	const struct tree_head head = merkle_head(&journal->tree);

	audit_add_log_entry(session->store->key.public.name, &journal->first_leaf, &head, &entry);
	if (entry.failed)
		return FAIL_MEMORY(&session->why);
	return run_log_prove(session->store, buf_view(&entry), &session->why, &session->run_log,
			     &session->proof);
}

static err_t send_queued(struct request_session *session, int fd)
{
	if (channel_drain(&session->caller->channel, &fd, fd >= 0, clock_ms() + SEND_WAIT_MS) !=
	    ERR_NONE)
		return FAIL(&session->why, ERR_CLOSED, "the signer cannot send its answer");
	return ERR_NONE;
}

static err_t grant(struct request_session *session, struct signer_grant *granted, int events)
{
	AUTO_BUF struct buf key = { 0 };

	public_key_format(&session->store->key.public, &key);
	if (key.failed)
		return FAIL_MEMORY(&session->why);
	granted->key = buf_text(&key);
	signer_grant_put(&session->caller->channel, granted);
	granted->key = NULL;
	return send_queued(session, events);
}

/* The checkpoints are read first, so that none is ahead of the events of a run that goes on. */
static err_t grant_record(struct request_session *session)
{
	AUTO_FD int events = openat(session->folder, RECORD_EVENTS, O_RDONLY | O_CLOEXEC);
	AUTO_BUF struct buf checkpoints = { 0 };
	AUTO_BUF struct buf policy = { 0 };
	off_t end;

	if (events < 0)
		return FAIL_SYS(&session->why, "cannot open the record");
	TRY(stopped_read_checkpoints(session->folder, &session->why, &checkpoints));
	if (files_whole_lines(events, &end) != ERR_NONE ||
	    (fd_read_file(session->folder, RECORD_POLICY, SIGNER_MAX_MESSAGE_BYTES, &policy) !=
		     ERR_NONE &&
	     errno != ENOENT))
		return FAIL_SYS(&session->why, "cannot read the record");
	return grant(session,
		     &(struct signer_grant){ .events_bytes = (uint64_t)end,
					     .checkpoints = buf_view(&checkpoints),
					     .policy = buf_view(&policy),
					     .proof = buf_view(&session->proof) },
		     events);
}

static err_t add_event(struct request_session *session, struct cursor body)
{
	struct journal *journal = &session->record.journal;
	struct checked_event event;

	if (event_check(body, FROM_LATER, &session->why, &event) != ERR_NONE)
		return FAIL(&session->why, ERR_SYNTAX, "the signer was sent %s", session->why.text);

	struct buf *line = journal_begin(journal, event.type);

	for (size_t i = 0; i < event.fields.count; i++)
		line_field(line, &event.fields.items[i]);
	if (journal_end(journal).left > LINE_MAX_BYTES || line->len > APPEND_MAX_BYTES)
		return FAIL(&session->why, ERR_LIMIT,
			    "at most %d bytes of events can be added at once", APPEND_MAX_BYTES);
	return ERR_NONE;
}

static err_t commit_events(struct request_session *session, struct cursor ticket)
{
	TRY(stopped_commit(&session->record, &session->why));
	TRY(update_copy(session));
	channel_put(&session->caller->channel, SIGNER_WRITTEN, ticket);
	return send_queued(session, -1);
}

static err_t prove_growth(struct request_session *session, struct cursor body)
{
	AUTO_BUF struct buf proof = { 0 };
	uint64_t old_size;

	if (cursor_u64(&body, &old_size) != ERR_NONE ||
	    run_log_prove_growth(&session->run_log, old_size, &proof) != ERR_NONE)
		return FAIL(&session->why, ERR_LIMIT,
			    "the signer cannot prove its log from that size");
	channel_put(&session->caller->channel, SIGNER_PROOF, buf_view(&proof));
	return send_queued(session, -1);
}

static const struct {
	enum purpose purpose;
	enum signer_message type;
	err_t (*take)(struct request_session *session, struct cursor body);
} accepted[] = {
	{ PURPOSE_APPEND, SIGNER_EVENT, add_event },
	{ PURPOSE_APPEND, SIGNER_PING, commit_events },
	{ PURPOSE_SEAL, SIGNER_PROOF, prove_growth },
	{ PURPOSE_REHEARSE, SIGNER_PROOF, prove_growth },
};

static err_t follow_up(struct request_session *session, enum purpose purpose)
{
	struct message message;

	while (channel_await(&session->caller->channel, clock_ms() + IDLE_WAIT_MS, &message) ==
	       ERR_NONE) {
		size_t i = 0;

		while (i < COUNT_OF(accepted) &&
		       (accepted[i].purpose != purpose || accepted[i].type != message.type))
			i++;
		if (i == COUNT_OF(accepted))
			return FAIL(&session->why, ERR_SYNTAX,
				    "the signer was sent a message out of turn");
		TRY(accepted[i].take(session, message.body));
	}
	return ERR_NONE;
}

static err_t answer(struct request_session *session, struct cursor body)
{
	struct signer_request request;

	if (signer_request_get(body, &request) != ERR_NONE)
		return FAIL(&session->why, ERR_SYNTAX, "the signer was sent a malformed request");
	TRY(store_open(session->store, request.state_folder, &session->why));
	if (request.purpose == PURPOSE_KEY)
		return grant(session, &(struct signer_grant){ 0 }, -1);
	TRY(find_record(session, &request));
	/* A record holds the job's words. A service is confined already. */
	if (!session->store->is_service)
		TRY(store_confine(session->store, session->folder, &session->why));
	if (request.purpose == PURPOSE_READ)
		return grant_record(session);
	TRY(reopen(session, &request));
	if (request.purpose == PURPOSE_SEAL || request.purpose == PURPOSE_REHEARSE) {
		TRY(seal(session, request.purpose == PURPOSE_SEAL));
		stopped_fini(&session->record);
		TRY(grant_record(session));
	} else if (session->record.facts.sealed) {
		return FAIL(&session->why, ERR_REFUSED,
			    "the run %s was sealed by `postern export`; nothing can be added to it",
			    session->record.journal.run);
	} else {
		TRY(grant(session, &(struct signer_grant){ 0 }, -1));
	}
	return follow_up(session, request.purpose);
}

void signer_serve_request(struct store *store, struct caller *caller, struct cursor body)
{
	struct request_session session = {
		.store = store, .caller = caller, .folder = -1, .copy = -1, .record = STOPPED_CLOSED
	};
	const err_t err = answer(&session, body);

	stopped_fini(&session.record);
	run_log_fini(&session.run_log);
	buf_fini(&session.proof);
	fd_drop(&session.folder);
	fd_drop(&session.copy);
	if (err == ERR_NONE)
		return;
	signer_failure_put(&caller->channel, err, &session.why);
	if (send_queued(&session, -1) != ERR_NONE)
		return; /* the caller has gone */
}
