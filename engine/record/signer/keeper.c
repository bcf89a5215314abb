/* Answers requests about a run that is not running here: read it, add to it, seal it. */
#include "base/clock.h"
#include "record/files.h"
#include "record/signer/events.h"
#include "record/signer/ledger.h"
#include "record/signer/serve.h"
#include "record/signer/stopped.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

enum { SEND_WAIT_MS = 60000, IDLE_WAIT_MS = 600000, APPEND_MAX_BYTES = 256 << 20 };

struct keeper {
	struct store *store;
	struct caller *caller;
	int folder, copy;
	struct stopped record;
	struct ledger ledger;
	struct buf proof;
	struct why why;
};

static err_t find_record(struct keeper *k, const struct signer_request *request)
{
	AUTO_FD int given = channel_take_fd(&k->caller->channel);

	if (given < 0)
		return FAIL(&k->why, ERR_SYNTAX, "the request names no run");
	if (!k->store->is_service) {
		k->folder = fd_move(&given);
		return ERR_NONE;
	}
	k->copy = fd_move(&given);
	/* Only a run that was killed before its first record can be unknown here. */
	k->folder = store_open_record(k->store, k->caller->uid, request->record_id,
				      lseek(k->copy, 0, SEEK_END) == 0);
	if (k->folder < 0)
		return FAIL_SYS(&k->why, "the signer cannot open a record of that run for uid %u",
				k->caller->uid);
	return ERR_NONE;
}

static err_t write_piece(struct cursor piece, void *fd)
{
	return fd_write_all(*(int *)fd, piece);
}

static err_t update_copy(struct keeper *k)
{
	const struct journal *journal = &k->record.journal;

	if (k->copy < 0)
		return ERR_NONE;

	const off_t have = lseek(k->copy, 0, SEEK_END);

	if (have < 0 ||
	    files_stream(journal->fd, have, (off_t)journal->written_bytes, write_piece, &k->copy))
		return FAIL_SYS(&k->why, "cannot write the run's copy of its record");
	return ERR_NONE;
}

static err_t reopen(struct keeper *k, const struct signer_request *request)
{
	k->record.store = k->store;
	k->record.folder = k->folder;
	TRY(stopped_open(&k->record, request->run, request->gap_reason, &k->why));
	return update_copy(k);
}

static err_t seal(struct keeper *k)
{
	struct journal *journal = &k->record.journal;
	AUTO_BUF struct buf entry = { 0 };

	if (!k->record.facts.sealed) {
		line_text(journal_begin(journal, "run.sealed"), "isolation",
			  signer_is_separate(k->caller) ? "separate-user" : "same-user");
		(void)journal_end(journal);
	}
	TRY(stopped_commit(&k->record, &k->why));
	TRY(update_copy(k));

	const struct tree_head head = merkle_head(&journal->tree);

	audit_add_log_entry(k->store->key.public.name, &journal->first_leaf, &head, &entry);
	if (entry.failed)
		return FAIL_MEMORY(&k->why);
	return ledger_prove(k->store, buf_view(&entry), &k->why, &k->ledger, &k->proof);
}

static err_t send_queued(struct keeper *k, int fd)
{
	if (channel_drain(&k->caller->channel, &fd, fd >= 0, clock_ms() + SEND_WAIT_MS) != ERR_NONE)
		return FAIL(&k->why, ERR_CLOSED, "the signer cannot send its answer");
	return ERR_NONE;
}

static err_t grant(struct keeper *k, struct signer_grant *granted, int events)
{
	AUTO_BUF struct buf key = { 0 };

	public_key_format(&k->store->key.public, &key);
	if (key.failed)
		return FAIL_MEMORY(&k->why);
	granted->key = buf_text(&key);
	signer_grant_put(&k->caller->channel, granted);
	granted->key = NULL;
	return send_queued(k, events);
}

/* The checkpoints are read first, so that none is ahead of the events of a run that goes on. */
static err_t grant_record(struct keeper *k)
{
	AUTO_FD int events = openat(k->folder, RECORD_EVENTS, O_RDONLY | O_CLOEXEC);
	AUTO_BUF struct buf checkpoints = { 0 };
	AUTO_BUF struct buf policy = { 0 };
	off_t end;

	if (events < 0)
		return FAIL_SYS(&k->why, "cannot open the record");
	TRY(stopped_read_checkpoints(k->folder, &k->why, &checkpoints));
	if (files_whole_lines(events, &end) != ERR_NONE ||
	    (fd_read_file(k->folder, RECORD_POLICY, SIGNER_MAX_MESSAGE_BYTES, &policy) !=
		     ERR_NONE &&
	     errno != ENOENT))
		return FAIL_SYS(&k->why, "cannot read the record");
	return grant(k,
		     &(struct signer_grant){ .events_bytes = (uint64_t)end,
					     .checkpoints = buf_view(&checkpoints),
					     .policy = buf_view(&policy),
					     .proof = buf_view(&k->proof) },
		     events);
}

static err_t add_event(struct keeper *k, struct cursor body)
{
	struct journal *journal = &k->record.journal;
	struct checked_event event;

	if (event_check(body, FROM_LATER, &k->why, &event) != ERR_NONE)
		return FAIL(&k->why, ERR_SYNTAX, "the signer was sent %s", k->why.text);

	struct buf *line = journal_begin(journal, event.type);

	for (size_t i = 0; i < event.fields.count; i++)
		line_field(line, &event.fields.items[i]);
	if (journal_end(journal).left > LINE_MAX_BYTES || line->len > APPEND_MAX_BYTES)
		return FAIL(&k->why, ERR_LIMIT, "at most %d bytes of events can be added at once",
			    APPEND_MAX_BYTES);
	return ERR_NONE;
}

static err_t commit_events(struct keeper *k, struct cursor ticket)
{
	TRY(stopped_commit(&k->record, &k->why));
	TRY(update_copy(k));
	channel_put(&k->caller->channel, SIGNER_WRITTEN, ticket);
	return send_queued(k, -1);
}

static err_t prove_growth(struct keeper *k, struct cursor body)
{
	AUTO_BUF struct buf proof = { 0 };
	uint64_t old_size;

	if (cursor_u64(&body, &old_size) != ERR_NONE ||
	    ledger_prove_growth(&k->ledger, old_size, &proof) != ERR_NONE)
		return FAIL(&k->why, ERR_LIMIT, "the signer cannot prove its log from that size");
	channel_put(&k->caller->channel, SIGNER_PROOF, buf_view(&proof));
	return send_queued(k, -1);
}

static const struct {
	enum purpose purpose;
	enum signer_message type;
	err_t (*take)(struct keeper *k, struct cursor body);
} accepted[] = {
	{ PURPOSE_APPEND, SIGNER_EVENT, add_event },
	{ PURPOSE_APPEND, SIGNER_PING, commit_events },
	{ PURPOSE_SEAL, SIGNER_PROOF, prove_growth },
};

static err_t follow_up(struct keeper *k, enum purpose purpose)
{
	struct message message;

	while (channel_await(&k->caller->channel, clock_ms() + IDLE_WAIT_MS, &message) ==
	       ERR_NONE) {
		size_t i = 0;

		while (i < COUNT_OF(accepted) &&
		       (accepted[i].purpose != purpose || accepted[i].type != message.type))
			i++;
		if (i == COUNT_OF(accepted))
			return FAIL(&k->why, ERR_SYNTAX,
				    "the signer was sent a message out of turn");
		TRY(accepted[i].take(k, message.body));
	}
	return ERR_NONE;
}

static err_t answer(struct keeper *k, struct cursor body)
{
	struct signer_request request;

	if (signer_request_get(body, &request) != ERR_NONE)
		return FAIL(&k->why, ERR_SYNTAX, "the signer was sent a malformed request");
	TRY(store_open(k->store, request.state_folder, &k->why));
	TRY(store_complete_key(k->store, &k->why));
	if (request.purpose == PURPOSE_KEY)
		return grant(k, &(struct signer_grant){ 0 }, -1);
	TRY(find_record(k, &request));
	if (request.purpose == PURPOSE_READ)
		return grant_record(k);
	TRY(reopen(k, &request));
	if (request.purpose == PURPOSE_SEAL) {
		TRY(seal(k));
		stopped_fini(&k->record);
		TRY(grant_record(k));
	} else if (k->record.facts.sealed) {
		return FAIL(&k->why, ERR_REFUSED,
			    "the run %s was sealed by `postern export`; nothing can be added to it",
			    k->record.journal.run);
	} else {
		TRY(grant(k, &(struct signer_grant){ 0 }, -1));
	}
	return follow_up(k, request.purpose);
}

void signer_serve_request(struct store *store, struct caller *caller, struct cursor body)
{
	struct keeper k = {
		.store = store, .caller = caller, .folder = -1, .copy = -1, .record = STOPPED_CLOSED
	};
	const err_t err = answer(&k, body);

	stopped_fini(&k.record);
	ledger_fini(&k.ledger);
	buf_fini(&k.proof);
	fd_drop(&k.folder);
	fd_drop(&k.copy);
	if (err == ERR_NONE)
		return;
	signer_failure_put(&caller->channel, err, &k.why);
	if (send_queued(&k, -1) != ERR_NONE)
		return; /* the caller has gone */
}
