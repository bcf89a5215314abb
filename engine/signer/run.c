#include "signer/run.h"

#include "base/fd.h"
#include "base/say.h"
#include "base/text.h"
#include "record/lookups.h"
#include "signer/attempts.h"
#include "signer/controls.h"
#include "signer/lookups.h"

#include <errno.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

/* Kept for process.exit, file.patch and run.end. The last part is for run.end alone. */
enum { CLOSING_BYTES = 4096, END_BYTES = 1024, NONCE_BYTES = 16 };

void run_init(struct run *run, struct channel *supervisor, struct channel *doors,
	      struct channel *path)
{
	*run = (struct run){ .supervisor = supervisor,
			     .doors = doors,
			     .path.channel = path,
			     .journal.fd = -1,
			     .copies = { -1, -1 } };
}

const char *run_sender_name(enum sender sender)
{
	return sender == FROM_DOORS ? "doors" : sender == FROM_PATH ? "path process" : "supervisor";
}

void run_fini(struct run *run)
{
	attempts_fini(run);
	lookups_fini(run);
	known_fini(&run->known);
	strings_fini(&run->search.domains);
	buf_fini(&run->approvals.kept);
	judge_fini(&run->judge);
	journal_fini(&run->journal);
	for (size_t i = 0; i < RUN_MAX_COPIES; i++)
		fd_drop(&run->copies[i]);
}

void run_stop(struct run *run, uint8_t code, const char *format, ...)
{
	va_list args;

	/* The first cause stands, unless Postern itself fails after a limit was reached. */
	if (run->stop_code == EXIT_BROKEN || run->stop_code == code)
		return;
	run->stop_code = code;
	run->stop_told = false;
	va_start(args, format);
	(void)vsnprintf(run->stop_why.text, sizeof run->stop_why.text, format, args);
	va_end(args);
}

static bool fits(const struct run *run, uint64_t bytes)
{
	return run->journal.written_bytes + run->journal.pending.len +
		       run->unfinished * ATTEMPT_RESERVED_BYTES +
		       run->approvals.waiting_count * APPROVAL_RESERVED_BYTES + bytes <=
	       run->judge.policy->limits.record_bytes;
}

bool run_has_room(struct run *run, uint64_t bytes)
{
	if (fits(run, bytes + CLOSING_BYTES))
		return true;
	run_stop(run, EXIT_LIMIT,
		 "the record has reached its limit of %" PRIu64
		 " bytes; raise `record` under [limits] in the policy",
		 run->judge.policy->limits.record_bytes);
	return false;
}

void run_end_line(struct run *run, bool is_problem)
{
	const struct cursor line = journal_end(&run->journal);

	if (!is_problem && run->show != SHOW_ALL)
		return;
	if (run->supervisor->out.len < RUN_MAX_QUEUED_BYTES)
		channel_put(run->supervisor, SIGNER_SHOW, line);
	else
		run->summary.not_shown++;
}

void run_add_addresses(struct buf *line, const struct addresses *addresses)
{
	char texts[ADDRESSES_MAX][ADDRESS_TEXT_SIZE], *items[ADDRESSES_MAX];

	for (size_t i = 0; i < addresses->count; i++) {
		address_format(&addresses->items[i], texts[i]);
		items[i] = texts[i];
	}
	line_list(line, "addresses",
		  &(struct strings){ .items = items, .count = addresses->count });
}

static err_t list_off(const struct run *run, const struct field *sent, struct strings *out)
{
	AUTO_STRINGS struct strings ours = { 0 };
	struct cursor items = sent && sent->kind == FIELD_LIST ? sent->text : cursor_of("", 0);
	const char *item;

	while (cursor_string(&items, &item) == ERR_NONE)
		TRY(strings_add(out, item));
	TRY(policy_list_off(run->judge.policy, &ours));
	for (size_t i = 0; i < ours.count; i++)
		if (!strings_has(out, ours.items[i]))
			TRY(strings_add(out, ours.items[i]));
	return ERR_NONE;
}

static err_t add_start_fields(const struct run *run, const struct field *sent_off, struct buf *line)
{
	AUTO_STRINGS struct strings off = { 0 };
	AUTO_STRINGS struct strings presets = { 0 };
	uint8_t nonce[NONCE_BYTES];

	TRY(list_off(run, sent_off, &off));
	TRY(policy_list_preset_rules(run->judge.policy, &presets));
	TRY(fd_random(sizeof nonce, nonce));
	line_list(line, "off", &off);
	line_text(line, "policy", run->judge.policy->name);
	line_text(line, "policy_sha256", run->facts.policy_sha256);
	line_list(line, "presets", &presets);
	if (*run->facts.admin_sha256)
		line_text(line, "admin_policy_sha256", run->facts.admin_sha256);
	if (run->facts.key_name)
		line_text(line, "signer", run->facts.key_name);
	line_text(line, "isolation", run->facts.separate_user ? "separate-user" : "same-user");
	line_number(line, "uid", run->facts.uid);
	/* So that this run's hashes, seen in another run's proof, cannot be guessed from. */
	buf_add_text(line, ",\"nonce\":\"");
	text_add_hex(line, cursor_of(nonce, sizeof nonce));
	buf_add_u8(line, '"');
	return ERR_NONE;
}

static err_t begin_event(struct run *run, const struct checked_event *event, bool is_start)
{
	const struct field *off =
		is_start ? fields_find(&event->fields, cursor_of_text("off")) : NULL;
	struct buf *line = journal_begin(&run->journal, event->type);

	for (size_t i = 0; i < event->fields.count; i++)
		if (&event->fields.items[i] != off)
			line_field(line, &event->fields.items[i]);
	if (is_start)
		TRY(add_start_fields(run, off, line));
	return line->len - run->journal.line_at < LINE_MAX_BYTES ? ERR_NONE : ERR_LIMIT;
}

/* A ticket lets something cross, so after a stop only the closing events get theirs. */
static bool keeps_event(struct run *run, const struct checked_event *event)
{
	const bool has_room = run_has_room(run, 0);

	if (event->kind->traits & EVENT_CLOSING)
		return fits(run, END_BYTES);
	return has_room && !run->stop_code;
}

static err_t take_event(struct run *run, enum sender sender, struct cursor body, struct why *why)
{
	struct checked_event event;

	TRY(event_check(body, sender, why, &event));

	const bool is_start = strcmp(event.type, "run.start") == 0;

	if (is_start == run->started)
		return FAIL(why, ERR_REFUSED, "%s out of turn", event.type);

	if (strcmp(event.type, "process.start") == 0)
		TRY(controls_judge_job(run, &event));

	const err_t err = begin_event(run, &event, is_start);

	if (err != ERR_NONE || !(keeps_event(run, &event) || is_start)) {
		journal_cancel(&run->journal);
		run->unrecorded++;
		return err;
	}
	run_end_line(run, event.kind->traits & EVENT_PROBLEM);
	run->started = true;
	run->saw_denial |= (event.kind->traits & EVENT_DENIAL) != 0;
	if (strcmp(event.type, "wall.blocked") == 0)
		run->summary.blocked += event_number(&event, "count");
	if (strcmp(event.type, "job.hold") == 0 || strcmp(event.type, "job.resume") == 0)
		run->path.held = strcmp(event.type, "job.hold") == 0;
	if (event.ticket && !(is_start && run->stop_code))
		signer_ticket_put(sender == FROM_DOORS ? run->doors : run->supervisor,
				  SIGNER_WRITTEN, event.ticket);
	return ERR_NONE;
}

static err_t take_end(struct run *run, struct cursor body)
{
	if (run->ending)
		return ERR_REFUSED;
	TRY(signer_end_get(body, &run->end));
	run->ending = true;
	return ERR_NONE;
}

static void tell_stop(struct run *run)
{
	if (run->stop_code && !run->stop_told)
		signer_stop_put(run->supervisor, run->stop_code, run->stop_why.text);
	run->stop_told = true;
}

/* The answer confirms all that came before it, so it must not overtake a stop. */
static err_t take_ping(struct run *run, struct cursor body)
{
	uint64_t ticket;

	TRY(cursor_u64(&body, &ticket));
	tell_stop(run);
	signer_ticket_put(run->supervisor, SIGNER_WRITTEN, ticket);
	return body.left == 0 ? ERR_NONE : ERR_SYNTAX;
}

static err_t take_search(struct run *run, struct cursor body)
{
	known_fini(&run->known);
	return search_list_take(&run->search, body);
}

static err_t take_resolved(struct run *run, struct cursor body)
{
	struct order_resolved resolved;

	TRY(order_resolved_get(body, &resolved));
	return resolved.conn & LOOKUP_ID_BIT ? lookups_take_resolved(run, &resolved)
					     : attempts_take_resolved(run, &resolved);
}

static const struct {
	enum signer_message type;
	enum sender sender;
	err_t (*take)(struct run *run, struct cursor body);
} accepted[] = {
	{ SIGNER_ASK, FROM_DOORS, attempts_take_ask },
	{ SIGNER_OUTCOME, FROM_DOORS, attempts_take_outcome },
	{ SIGNER_REFUSAL, FROM_DOORS, attempts_take_refusal },
	{ SIGNER_LOOKUP, FROM_DOORS, lookups_take_lookup },
	{ SIGNER_RESOLVED, FROM_PATH, take_resolved },
	{ SIGNER_FINDING, FROM_PATH, lookups_take_finding },
	{ SIGNER_SEARCH, FROM_SUPERVISOR, take_search },
	{ SIGNER_DIALLED, FROM_PATH, attempts_take_dialled },
	{ SIGNER_END, FROM_SUPERVISOR, take_end },
	{ SIGNER_PING, FROM_SUPERVISOR, take_ping },
	{ SIGNER_CONTROL, FROM_SUPERVISOR, controls_take },
};

static err_t dispatch(struct run *run, enum sender sender, const struct message *message,
		      struct why *why)
{
	if (message->type == SIGNER_EVENT)
		return take_event(run, sender, message->body, why);
	for (size_t i = 0; i < COUNT_OF(accepted); i++)
		if (accepted[i].type == message->type && accepted[i].sender == sender)
			return accepted[i].take(run, message->body);
	return ERR_REFUSED;
}

err_t run_take(struct run *run, enum sender sender, const struct message *message)
{
	struct why why;

	why.text[0] = '\0';

	const err_t err = dispatch(run, sender, message, &why);

	if (err == ERR_NONE)
		return ERR_NONE;
	if (!*why.text)
		why_format(&why, "a message of type %u that is %s", message->type,
			   err == ERR_LIMIT     ? "over a limit"
			   : err == ERR_REFUSED ? "out of turn"
						: "malformed");
	if (err == ERR_MEMORY)
		run_stop(run, EXIT_BROKEN, "the signer ran out of memory");
	else if (err == ERR_SYS)
		run_stop(run, EXIT_BROKEN, "the signer cannot go on: %s", strerror(errno));
	else
		run_stop(run, EXIT_BROKEN, "the %s sent the signer %s", run_sender_name(sender),
			 why.text);
	return err;
}

void run_mark(struct run *run)
{
	run->supervisor_mark = run->supervisor->out.len;
	run->doors_mark = run->doors->out.len;
	run->path.mark = run->path.channel->out.len;
}

static void take_back(struct channel *channel, size_t mark)
{
	if (mark < channel->out.len)
		buf_truncate(&channel->out, mark);
	/* What is left was whole before any allocation failed. */
	channel->out.failed = false;
}

void run_refuse_start(struct run *run, uint8_t code, const char *reason)
{
	take_back(run->supervisor, run->supervisor_mark);
	run_stop(run, code, "%s", reason);
	run->stop_told = false;
}

static void let_nothing_cross(struct run *run)
{
	take_back(run->doors, run->doors_mark);
	take_back(run->path.channel, run->path.mark);
}

static void stop_unanswered(struct run *run, const char *what, int cause)
{
	let_nothing_cross(run);
	take_back(run->supervisor, run->supervisor_mark);
	run->stop_told = false;
	run_stop(run, EXIT_BROKEN, "%s: %s", what, strerror(cause));
}

static void write_copies(struct run *run)
{
	for (size_t i = 0; i < RUN_MAX_COPIES; i++) {
		if (run->copies[i] < 0 ||
		    fd_write_all(run->copies[i], buf_view(&run->journal.pending)) == ERR_NONE)
			continue;
		stop_unanswered(run, "cannot write the record's copy (--out)", errno);
		fd_drop(&run->copies[i]);
	}
}

static void write_gap(struct run *run, const char *reason)
{
	line_text(journal_begin(&run->journal, "record.gap"), "reason", reason);
	(void)journal_end(&run->journal);
	run->gap_written = journal_write(&run->journal) == ERR_NONE;
	if (run->gap_written)
		write_copies(run);
	journal_clear(&run->journal);
}

void run_write(struct run *run)
{
	if (run->has_gap) {
		let_nothing_cross(run);
	} else if (journal_write(&run->journal) == ERR_NONE) {
		write_copies(run);
	} else {
		stop_unanswered(run, "cannot write the record", errno);
		run->has_gap = true;
	}
	journal_clear(&run->journal);
	if (run->doors->out.failed || run->path.channel->out.failed || run->supervisor->out.failed)
		stop_unanswered(run, "the signer cannot answer", ENOMEM);
	if (run->has_gap && !run->gap_written)
		write_gap(run, run->stop_why.text);
	tell_stop(run);
	run_mark(run);
}

static uint8_t settle_code(const struct run *run)
{
	if (run->stop_code && run->end.code != EXIT_BROKEN)
		return run->stop_code;
	return run->end.code == 0 && run->end.deny_exit && run->saw_denial ? EXIT_DENIED
									   : run->end.code;
}

void run_end(struct run *run)
{
	struct signer_summary *summary = &run->summary;

	summary->code = settle_code(run);
	if (!run->started || run->has_gap)
		return;
	REQUIRE(summary->connections == summary->opened + summary->denied + summary->failed);

	struct buf *line = journal_begin(&run->journal, "run.end");

	line_number(line, "connections", summary->connections);
	line_number(line, "opened", summary->opened);
	line_number(line, "denied", summary->denied);
	line_number(line, "failed", summary->failed);
	line_number(line, "bytes_up", summary->bytes_up);
	line_number(line, "bytes_down", summary->bytes_down);
	line_number(line, "code", summary->code);
	if (run->stop_code)
		line_cut_text(line, "stopped", run->stop_why.text, END_BYTES / 4);
	if (run->unrecorded)
		line_number(line, "unrecorded", run->unrecorded);
	run_end_line(run, false);
}

void run_abandon(struct run *run, const char *reason)
{
	run_write(run);
	if (run->started && !run->gap_written)
		write_gap(run, reason);
	run->has_gap = true;
}
