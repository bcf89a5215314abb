#include "signer/attempts.h"

#include "base/text.h"

#include <stdio.h>

enum { SHORT_TEXT_BYTES = 264, LONG_TEXT_BYTES = 600 };
/* Beyond limits.connections: requests that a kept HTTP connection has moved on from. */
enum { SPARE_ATTEMPTS = 1024 };

enum attempt_state { WAITING, RESOLVING, ALLOWED, OPEN };

struct attempt {
	struct attempt *next;
	uint64_t conn;
	enum attempt_state state;
	enum door door;
	bool direct, approved;
	struct destination destination;
};

static const char *const door_names[] = {
	[DOOR_CONNECT] = "connect", [DOOR_HTTP] = "http",       [DOOR_SOCKS] = "socks",
	[DOOR_CAPTURE] = "capture", [DOOR_FORWARD] = "forward", [DOOR_PUBLISH] = "publish",
};

/* The link that points to it, or to nothing. */
static struct attempt **find(struct run *run, uint64_t conn)
{
	struct attempt **link = &run->attempts[conn % RUN_ATTEMPT_BUCKETS];

	while (*link && (*link)->conn != conn)
		link = &(*link)->next;
	return link;
}

static void finish(struct run *run, struct attempt *attempt)
{
	*find(run, attempt->conn) = attempt->next;
	run->unfinished--;
	free(attempt);
}

static struct buf *begin(struct run *run, const char *type, uint64_t conn, const char *host,
			 uint16_t port)
{
	struct buf *line = journal_begin(&run->journal, type);

	line_number(line, "conn", conn);
	line_cut_text(line, "host", host, SHORT_TEXT_BYTES);
	line_number(line, "port", port);
	return line;
}

static struct buf *begin_about(struct run *run, const char *type, const struct attempt *attempt)
{
	return begin(run, type, attempt->conn, attempt->destination.host.text,
		     attempt->destination.port);
}

static const char *path_name(const struct run *run, const struct attempt *attempt)
{
	return attempt->direct ? "direct" : run->judge.policy->path.name;
}

static void record_attempt(struct run *run, uint64_t conn, enum door door, const char *host,
			   uint16_t port)
{
	line_text(begin(run, "connection.attempt", conn, host, port), "door", door_names[door]);
	run_end_line(run, false);
	run->summary.connections++;
}

static void end_as_denial(struct run *run, struct buf *line, const char *rule, const char *reason,
			  const char *hint)
{
	line_cut_text(line, "rule", rule, SHORT_TEXT_BYTES);
	line_cut_text(line, "reason", reason, LONG_TEXT_BYTES);
	line_cut_text(line, "hint", hint, LONG_TEXT_BYTES);
	run_end_line(run, true);
	run->summary.denied++;
	run->saw_denial = true;
}

static void fail(struct run *run, struct attempt *attempt, const char *error)
{
	line_cut_text(begin_about(run, "connection.error", attempt), "error", error,
		      SHORT_TEXT_BYTES);
	run_end_line(run, true);
	run->summary.failed++;
	finish(run, attempt);
}

static void answer_stopped(struct run *run, uint64_t conn)
{
	signer_answer_put(run->doors, &(struct signer_answer){
					      .conn = conn, .text = "the run is being stopped" });
}

static void deny(struct run *run, struct attempt *attempt, const struct decision *decision)
{
	char text[sizeof *decision + 64];

	end_as_denial(run, begin_about(run, "policy.deny", attempt), decision->rule,
		      decision->reason, decision->hint);
	(void)snprintf(text, sizeof text, "%s (rule: %s)%s%s", decision->reason, decision->rule,
		       *decision->hint ? "; to allow it: " : "", decision->hint);
	signer_answer_put(run->doors,
			  &(struct signer_answer){ .conn = attempt->conn, .text = text });
	finish(run, attempt);
}

static void allow(struct run *run, struct attempt *attempt, const struct decision *decision)
{
	const struct signer_answer answer = {
		.conn = attempt->conn,
		.answer = ANSWER_ALLOW,
		.direct = decision->direct,
		.check_enforced = decision->check_enforced,
		.check = decision->check,
		.upload_limits = decision->upload_limits,
	};
	struct buf *line = begin_about(run, "policy.allow", attempt);

	attempt->state = ALLOWED;
	attempt->direct = decision->direct;
	line_text(line, "rule", decision->rule);
	line_cut_text(line, "reason", decision->reason, LONG_TEXT_BYTES);
	line_text(line, "path", path_name(run, attempt));
	run_end_line(run, false);
	signer_answer_put(run->doors, &answer);
}

static void ask_for_addresses(struct run *run, struct attempt *attempt)
{
	struct buf *line = journal_begin(&run->journal, "dns.query");

	attempt->state = RESOLVING;
	line_number(line, "conn", attempt->conn);
	line_text(line, "host", attempt->destination.host.text);
	run_end_line(run, false);
	signer_answer_put(run->doors, &(struct signer_answer){ .conn = attempt->conn,
							       .answer = ANSWER_RESOLVE });
}

static void deny_unapproved(struct run *run, struct attempt *attempt, struct decision *decision,
			    const char *reason)
{
	(void)snprintf(decision->rule, sizeof decision->rule, "approval");
	(void)snprintf(decision->reason, sizeof decision->reason, "%s", reason);
	deny(run, attempt, decision);
}

static void judge(struct run *run, const struct attempt *attempt, const struct addresses *resolved,
		  struct decision *out)
{
	judge_decide(&run->judge, attempt->door,
		     (struct question){ .destination = &attempt->destination,
					.resolved = resolved,
					.approved = attempt->approved },
		     out);
}

/* False if the attempt now waits, or was denied. */
static bool gains_approval(struct run *run, struct attempt *attempt, struct decision *decision)
{
	const char *reason;
	const enum approval_state approval = approvals_request(run, &attempt->destination, &reason);

	attempt->state = WAITING;
	attempt->approved = approval == APPROVAL_APPROVED;
	if (approval == APPROVAL_REFUSED)
		deny_unapproved(run, attempt, decision, reason);
	return approval == APPROVAL_APPROVED;
}

static void decide(struct run *run, struct attempt *attempt, const struct addresses *resolved)
{
	struct decision decision;

	judge(run, attempt, resolved, &decision);
	if (decision.verdict == VERDICT_DENY && decision.askable) {
		if (!gains_approval(run, attempt, &decision))
			return;
		judge(run, attempt, resolved, &decision);
	}
	if (decision.verdict == VERDICT_ALLOW)
		allow(run, attempt, &decision);
	else if (decision.verdict == VERDICT_RESOLVE && !resolved)
		ask_for_addresses(run, attempt);
	else
		deny(run, attempt, &decision);
}

/* After a stop an attempt is refused and only counted, so that a flood cannot grow the record. */
static bool admits_attempt(struct run *run)
{
	run->last_conn++;
	if (!run->stop_code && run_has_room(run, ATTEMPT_RESERVED_BYTES))
		return true;
	run->unrecorded++;
	return false;
}

err_t attempts_take_ask(struct run *run, struct cursor body)
{
	struct signer_ask ask;

	TRY(signer_ask_get(body, &ask));
	if (ask.conn != run->last_conn + 1)
		return ERR_REFUSED;
	if (run->unfinished >= run->judge.policy->limits.connections + SPARE_ATTEMPTS)
		return ERR_LIMIT;
	if (!admits_attempt(run)) {
		answer_stopped(run, ask.conn);
		return ERR_NONE;
	}

	struct attempt **bucket = &run->attempts[ask.conn % RUN_ATTEMPT_BUCKETS];
	struct attempt *attempt = malloc(sizeof *attempt);

	if (!attempt)
		return ERR_MEMORY;
	*attempt = (struct attempt){
		.next = *bucket, .conn = ask.conn, .door = ask.door, .destination = ask.destination
	};
	*bucket = attempt;
	run->unfinished++;
	record_attempt(run, ask.conn, ask.door, ask.destination.host.text, ask.destination.port);
	decide(run, attempt,
	       ask.known.count > 0 && !ask.destination.host.is_address ? &ask.known : NULL);
	return ERR_NONE;
}

static void record_addresses(struct run *run, const struct attempt *attempt,
			     const struct addresses *addresses)
{
	char texts[ADDRESSES_MAX][ADDRESS_TEXT_SIZE], *items[ADDRESSES_MAX];
	struct buf *line = journal_begin(&run->journal, "dns.result");

	for (size_t i = 0; i < addresses->count; i++) {
		address_format(&addresses->items[i], texts[i]);
		items[i] = texts[i];
	}
	line_number(line, "conn", attempt->conn);
	line_text(line, "host", attempt->destination.host.text);
	line_list(line, "addresses",
		  &(struct strings){ .items = items, .count = addresses->count });
	run_end_line(run, false);
}

err_t attempts_take_resolved(struct run *run, struct cursor body)
{
	struct signer_resolved resolved;

	TRY(signer_resolved_get(body, &resolved));

	struct attempt *attempt = *find(run, resolved.conn);

	if (!attempt || attempt->state != RESOLVING)
		return ERR_REFUSED;
	record_addresses(run, attempt, &resolved.addresses);
	if (resolved.addresses.count == 0) {
		fail(run, attempt, resolved.error);
	} else if (run->stop_code) {
		answer_stopped(run, attempt->conn);
		fail(run, attempt, "the run was stopped");
	} else {
		decide(run, attempt, &resolved.addresses);
	}
	return ERR_NONE;
}

static void record_open(struct run *run, struct attempt *attempt, const char *address)
{
	struct buf *line = begin_about(run, "connection.open", attempt);

	attempt->state = OPEN;
	line_cut_text(line, "address", address, SHORT_TEXT_BYTES);
	line_text(line, "path", path_name(run, attempt));
	run_end_line(run, false);
	run->summary.opened++;
}

/* `outcome` is NULL if the doors never reported one. */
static void record_close(struct run *run, struct attempt *attempt,
			 const struct signer_outcome *outcome)
{
	struct buf *line = begin_about(run, "connection.close", attempt);
	const uint64_t up = outcome ? outcome->bytes_up : 0;
	const uint64_t down = outcome ? outcome->bytes_down : 0;

	line_number(line, "bytes_up", up);
	line_number(line, "bytes_down", down);
	if (!outcome)
		line_flag(line, "bytes_unknown", true);
	else if (*outcome->detail)
		line_cut_text(line, "name_check", outcome->detail, SHORT_TEXT_BYTES);
	run_end_line(run, false);
	run->summary.bytes_up += up;
	run->summary.bytes_down += down;
	finish(run, attempt);
}

/*
 * The doors cannot know that an answer is on its way. So they may give up on an attempt that the
 * signer has already ended, and that is no fault.
 */
static err_t unknown_attempt(const struct run *run, uint64_t conn, bool gives_up)
{
	return gives_up && conn > 0 && conn <= run->last_conn ? ERR_NONE : ERR_REFUSED;
}

err_t attempts_take_outcome(struct run *run, struct cursor body)
{
	struct signer_outcome outcome;

	TRY(signer_outcome_get(body, &outcome));

	struct attempt *attempt = *find(run, outcome.conn);

	if (!attempt)
		return unknown_attempt(run, outcome.conn, outcome.outcome == OUTCOME_ERROR);
	if (outcome.outcome == OUTCOME_OPEN && attempt->state == ALLOWED)
		record_open(run, attempt, outcome.detail);
	else if (outcome.outcome == OUTCOME_CLOSE && attempt->state == OPEN)
		record_close(run, attempt, &outcome);
	else if (outcome.outcome == OUTCOME_ERROR && attempt->state != OPEN)
		fail(run, attempt, outcome.detail);
	else
		return ERR_REFUSED;
	return ERR_NONE;
}

err_t attempts_take_refusal(struct run *run, struct cursor body)
{
	struct signer_refusal refusal;
	struct buf *line;

	TRY(signer_refusal_get(body, &refusal));

	struct attempt *attempt = *find(run, refusal.conn);

	if (refusal.conn == run->last_conn + 1) {
		if (!admits_attempt(run))
			return ERR_NONE;
		record_attempt(run, refusal.conn, refusal.door, refusal.host, refusal.port);
		line = begin(run, "policy.deny", refusal.conn, refusal.host, refusal.port);
	} else if (attempt && attempt->state == ALLOWED) {
		line = begin_about(run, "policy.deny", attempt);
		finish(run, attempt);
	} else {
		return ERR_REFUSED;
	}
	end_as_denial(run, line, refusal.rule, refusal.reason, refusal.hint);
	return ERR_NONE;
}

static bool waits_for(const struct attempt *attempt, const struct destination *destination)
{
	return attempt->state == WAITING && destination_equal(&attempt->destination, destination);
}

uint64_t attempts_count_waiting(const struct run *run, const struct destination *destination)
{
	uint64_t count = 0;

	for (size_t i = 0; i < RUN_ATTEMPT_BUCKETS; i++)
		for (const struct attempt *attempt = run->attempts[i]; attempt;
		     attempt = attempt->next)
			count += waits_for(attempt, destination);
	return count;
}

void attempts_release(struct run *run, const struct destination *destination, const char *refusal)
{
	struct decision decision;

	for (size_t i = 0; i < RUN_ATTEMPT_BUCKETS; i++) {
		for (struct attempt *attempt = run->attempts[i], *next; attempt; attempt = next) {
			next = attempt->next;
			if (!waits_for(attempt, destination))
				continue;
			attempt->approved = !refusal;
			if (attempt->approved) {
				decide(run, attempt, NULL);
			} else {
				judge(run, attempt, NULL, &decision);
				deny_unapproved(run, attempt, &decision, refusal);
			}
		}
	}
}

void run_close_attempts(struct run *run)
{
	for (size_t i = 0; i < RUN_ATTEMPT_BUCKETS; i++) {
		for (struct attempt *attempt = run->attempts[i], *next; attempt; attempt = next) {
			next = attempt->next;
			if (attempt->state == OPEN)
				record_close(run, attempt, NULL);
			else
				fail(run, attempt, "the run ended first");
		}
	}
}

void attempts_fini(struct run *run)
{
	for (size_t i = 0; i < RUN_ATTEMPT_BUCKETS; i++) {
		while (run->attempts[i]) {
			struct attempt *attempt = run->attempts[i];

			run->attempts[i] = attempt->next;
			free(attempt);
		}
	}
}
