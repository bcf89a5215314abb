#include "signer/attempts.h"

#include "policy/lookup.h"
#include "signer/attempt_events.h"

#include <stdio.h>
#include <stdlib.h>

#define STOPPING "the run is being stopped"

/* Beyond limits.connections: requests that a kept HTTP connection has moved on from. */
enum { SPARE_ATTEMPTS = 1024 };

static const struct addresses loopback = { 2, { { 4, { 127, 0, 0, 1 } }, { 16, { [15] = 1 } } } };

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

static void fail(struct run *run, struct attempt *attempt, const char *error)
{
	attempt_record_error(run, attempt, attempt->given_up ? attempt->given_up_for : error);
	finish(run, attempt);
}

static void answer(struct run *run, uint64_t conn, enum answer kind, const char *text)
{
	signer_answer_put(run->doors,
			  &(struct signer_answer){ .conn = conn, .answer = kind, .text = text });
}

static void order(struct run *run, const struct attempt *attempt, enum order_kind kind,
		  const struct addresses *addresses)
{
	struct order order = { attempt->conn, kind, attempt->direct, attempt->destination, { 0 } };

	if (addresses)
		order.addresses = *addresses;
	path_link_order(&run->path, &order);
}

static bool is_of_port_list(enum door door)
{
	return door == DOOR_FORWARD || door == DOOR_PUBLISH;
}

/* The job hears this, so it names no address: those of a private network are worth keeping. */
static void hide_addresses(const struct host *host, struct decision *decision)
{
	char by_name[sizeof decision->hint];

	(void)snprintf(by_name, sizeof by_name, "--allow-private %s", host->text);
	if (strcmp(decision->hint, by_name) != 0)
		*decision->hint = '\0';
	if (strcmp(decision->rule, "deny_private") != 0)
		(void)snprintf(decision->rule, sizeof decision->rule, "deny");
	(void)snprintf(decision->reason, sizeof decision->reason,
		       "it resolves to an address that is refused, which the run's record names");
}

static void deny(struct run *run, struct attempt *attempt, struct decision *decision,
		 bool for_addresses)
{
	char text[sizeof *decision + 64];

	attempt_record_denial(run, attempt,
			      &(struct signer_refusal){ .rule = decision->rule,
							.reason = decision->reason,
							.hint = decision->hint });
	if (for_addresses)
		hide_addresses(&attempt->destination.host, decision);
	(void)snprintf(text, sizeof text, "%s (rule: %s)%s%s", decision->reason, decision->rule,
		       *decision->hint ? "; to allow it: " : "", decision->hint);
	answer(run, attempt->conn, ANSWER_DENY, text);
	finish(run, attempt);
}

/* The path is given the addresses that were judged, and no others. */
static void allow(struct run *run, struct attempt *attempt, const struct decision *decision,
		  const struct addresses *resolved)
{
	const struct host *host = &attempt->destination.host;
	const struct addresses typed = { 1, { host->address } };
	const struct signer_answer allowed = {
		.conn = attempt->conn,
		.answer = ANSWER_ALLOW,
		.check_enforced = decision->check_enforced,
		.check = decision->check,
		.upload_limits = decision->upload_limits,
		.text = host_equal(host, &attempt->search.asked) ? "" : host->text,
	};

	attempt->state = DIALLING;
	attempt->direct = decision->direct;
	attempt_record_allow(run, attempt, decision);
	signer_answer_put(run->doors, &allowed);
	order(run, attempt, attempt->door == DOOR_PUBLISH ? ORDER_DIAL_JOB : ORDER_DIAL,
	      is_of_port_list(attempt->door) ? &loopback
	      : host->is_address             ? &typed
					     : resolved);
}

/* Nothing leaves the job this way, so no rule is needed. */
static void lead_to_job(struct run *run, struct attempt *attempt, const struct addresses *own)
{
	static const struct decision decision = { .rule = "own_loopback",
						  .reason = "it is the job's own address" };

	attempt->state = DIALLING;
	attempt->to_job = attempt->direct = true;
	attempt_record_allow(run, attempt, &decision);
	answer(run, attempt->conn, ANSWER_OWN, "");
	order(run, attempt, ORDER_DIAL_JOB, own);
}

static void ask_for_addresses(struct run *run, struct attempt *attempt)
{
	attempt->state = RESOLVING;
	attempt_record_query(run, attempt);
	answer(run, attempt->conn, ANSWER_RESOLVE, "");
	order(run, attempt, ORDER_RESOLVE, NULL);
}

/* A tool that checked the address that it was given must not end up at a private one. */
static void deny_disguised(struct run *run, struct attempt *attempt)
{
	struct decision decision = { .rule = "synthetic_address",
				     .reason = "the name looked public when the job looked it up, "
					       "and may be private now; look it up again" };

	deny(run, attempt, &decision, false);
}

static void deny_unapproved(struct run *run, struct attempt *attempt, struct decision *decision,
			    const char *reason)
{
	(void)snprintf(decision->rule, sizeof decision->rule, "approval");
	(void)snprintf(decision->reason, sizeof decision->reason, "%s", reason);
	deny(run, attempt, decision, false);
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

static void decide_by_addresses(struct run *run, struct attempt *attempt,
				const struct addresses *resolved)
{
	struct decision decision;

	judge(run, attempt, resolved, &decision);
	/* To the job such a name means itself, and a flag for it would lead to the host's servers.
	 */
	if (addresses_are_local(resolved) && run->judge.policy->wall != WALL_NONE)
		*decision.hint = '\0';
	if (decision.verdict != VERDICT_ALLOW)
		deny(run, attempt, &decision, true);
	else if (attempt->looked_public && addresses_hold_private(resolved))
		deny_disguised(run, attempt);
	else if (judge_leads_to_job(&run->judge, &attempt->destination, resolved, false))
		lead_to_job(run, attempt, resolved);
	else
		allow(run, attempt, &decision, resolved);
}

static void resolve(struct run *run, struct attempt *attempt, bool direct)
{
	const struct addresses *known = known_find(&run->known, &attempt->destination.host, direct);

	attempt->direct = direct;
	if (known)
		decide_by_addresses(run, attempt, known);
	else
		ask_for_addresses(run, attempt);
}

/*
 * Goes on to the next full name that could be allowed. If there was never one, a name with no dot
 * becomes its first full name, so that this is what is denied or asked about.
 */
static bool completes_name(struct run *run, struct attempt *attempt)
{
	struct search *search = &attempt->search;
	const bool is_first = search->tried == 0;
	struct host full;

	if (!search_next(&run->search, &run->judge, attempt->destination.port, search, &full) &&
	    !(is_first && search_first(&run->search, search, &full)))
		return false;
	if (!run_has_room(run, 0))
		return false;
	attempt->destination.host = full;
	attempt->approved = false;
	attempt_record_search(run, attempt);
	return true;
}

static void decide(struct run *run, struct attempt *attempt)
{
	struct decision decision;

	judge(run, attempt, NULL, &decision);
	if (judge_found_no_rule(&decision) && completes_name(run, attempt))
		judge(run, attempt, NULL, &decision);
	if (decision.verdict == VERDICT_DENY && decision.askable) {
		if (!gains_approval(run, attempt, &decision))
			return;
		judge(run, attempt, NULL, &decision);
	}
	if (decision.verdict == VERDICT_ALLOW)
		allow(run, attempt, &decision, NULL);
	else if (decision.verdict == VERDICT_RESOLVE)
		resolve(run, attempt, decision.direct);
	else
		deny(run, attempt, &decision, false);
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

/* Such a door leads to loopback whatever is asked for, and the record must say so. */
static bool names_its_door(const struct signer_ask *ask)
{
	const struct host *host = &ask->destination.host;

	return !is_of_port_list(ask->door) ||
	       (host->is_address && (address_equal(&host->address, &loopback.items[0]) ||
				     address_equal(&host->address, &loopback.items[1])));
}

/* The doors name the port that a connection arrived at, and the record the one that is dialled. */
static void follow_port(const struct policy *policy, struct signer_ask *ask)
{
	const struct port_map *map =
		ask->door == DOOR_FORWARD ? &policy->forward : &policy->publish;

	ask->destination.port = port_map_find(map, ask->destination.port) ?: ask->destination.port;
}

err_t attempts_take_ask(struct run *run, struct cursor body)
{
	struct signer_ask ask;

	TRY(signer_ask_get(body, &ask));
	if (ask.conn != run->last_conn + 1 || !names_its_door(&ask))
		return ERR_REFUSED;
	if (run->unfinished >= run->judge.policy->limits.connections + SPARE_ATTEMPTS)
		return ERR_LIMIT;
	if (!admits_attempt(run)) {
		answer(run, ask.conn, ANSWER_DENY, STOPPING);
		return ERR_NONE;
	}

	struct attempt **bucket = &run->attempts[ask.conn % RUN_ATTEMPT_BUCKETS];
	struct attempt *attempt = malloc(sizeof *attempt);

	if (!attempt)
		return ERR_MEMORY;
	if (is_of_port_list(ask.door))
		follow_port(run->judge.policy, &ask);
	*attempt =
		(struct attempt){ .next = *bucket,
				  .conn = ask.conn,
				  .door = ask.door,
				  .looked_public = ask.looked_public,
				  .destination = ask.destination,
				  .search = { .asked = ask.destination.host,
					      .tried = ask.is_listed ? SEARCH_MAX_DOMAINS : 0 } };
	*bucket = attempt;
	run->unfinished++;
	attempt_record_start(run, ask.conn, ask.door, ask.destination.host.text,
			     ask.destination.port);
	if (judge_leads_to_job(&run->judge, &ask.destination, &ask.own, true))
		lead_to_job(run, attempt, &ask.own);
	else
		decide(run, attempt);
	return ERR_NONE;
}

static bool searches_on(struct run *run, struct attempt *attempt,
			const struct order_resolved *resolved)
{
	if (resolved->addresses.count > 0 || resolved->keep_seconds == 0 || attempt->given_up ||
	    run->stop_code)
		return false;
	attempt->search.is_absent |= attempt->search.tried == 0;
	return completes_name(run, attempt);
}

err_t attempts_take_resolved(struct run *run, const struct order_resolved *resolved)
{
	struct attempt *attempt = *find(run, resolved->conn);

	if (!attempt || attempt->state != RESOLVING)
		return ERR_REFUSED;
	path_link_reported(&run->path, ORDER_RESOLVE, attempt->given_up);
	attempt_record_addresses(run, attempt, &resolved->addresses);
	if (searches_on(run, attempt, resolved)) {
		decide(run, attempt);
	} else if (resolved->addresses.count == 0 || attempt->given_up) {
		answer(run, attempt->conn, ANSWER_FAIL, resolved->error);
		fail(run, attempt, resolved->error);
	} else if (run->stop_code) {
		answer(run, attempt->conn, ANSWER_DENY, STOPPING);
		fail(run, attempt, "the run was stopped");
	} else {
		known_add(&run->known, &attempt->destination.host, attempt->direct, resolved);
		decide_by_addresses(run, attempt, &resolved->addresses);
	}
	return ERR_NONE;
}

err_t attempts_take_dialled(struct run *run, struct cursor body)
{
	struct order_dialled dialled;

	TRY(order_dialled_get(body, &dialled));

	struct attempt *attempt = *find(run, dialled.conn);

	if (!attempt || attempt->state != DIALLING)
		return ERR_REFUSED;
	path_link_reported(&run->path, ORDER_DIAL, attempt->given_up);
	attempt->state = CONNECTED;
	memcpy(attempt->reached, dialled.reached.text, sizeof attempt->reached);
	if (*dialled.error || attempt->given_up)
		fail(run, attempt, dialled.error);
	return ERR_NONE;
}

/* While the path has an order, only its report can say that the doors got no socket. */
static void give_up(struct run *run, struct attempt *attempt, const char *error)
{
	if (attempt->state != RESOLVING && attempt->state != DIALLING) {
		fail(run, attempt, error);
		return;
	}
	attempt->given_up = true;
	(void)snprintf(attempt->given_up_for, sizeof attempt->given_up_for, "%s", error);
	order(run, attempt, ORDER_CANCEL, NULL);
}

static void close_attempt(struct run *run, struct attempt *attempt,
			  const struct signer_outcome *outcome)
{
	attempt_record_close(run, attempt, outcome);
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
	if (outcome.outcome == OUTCOME_OPEN && attempt->state == CONNECTED) {
		attempt->state = OPEN;
		attempt_record_open(run, attempt);
	} else if (outcome.outcome == OUTCOME_CLOSE && attempt->state == OPEN) {
		close_attempt(run, attempt, &outcome);
	} else if (outcome.outcome == OUTCOME_ERROR && attempt->state != OPEN &&
		   !attempt->given_up) {
		give_up(run, attempt, outcome.detail);
	} else {
		return ERR_REFUSED;
	}
	return ERR_NONE;
}

err_t attempts_take_refusal(struct run *run, struct cursor body)
{
	struct signer_refusal refusal;

	TRY(signer_refusal_get(body, &refusal));

	struct attempt *attempt = *find(run, refusal.conn);

	if (refusal.conn == run->last_conn + 1) {
		if (!admits_attempt(run))
			return ERR_NONE;
		attempt_record_start(run, refusal.conn, refusal.door, refusal.host, refusal.port);
		attempt_record_denial(run, NULL, &refusal);
		return ERR_NONE;
	}
	if (!attempt || attempt->state != CONNECTED)
		return ERR_REFUSED;
	attempt_record_denial(run, attempt, &refusal);
	finish(run, attempt);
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
				decide(run, attempt);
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
				close_attempt(run, attempt, NULL);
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
