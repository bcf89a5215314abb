#include "signer/lookups.h"

#include "policy/lookup.h"
#include "record/lookups.h"
#include "signer/attempts.h"
#include "wire/dns_records.h"

#include <stdio.h>
#include <stdlib.h>

enum { TEXT_BYTES = 600 };

/* One that the path has an order for. */
struct pending_lookup {
	struct pending_lookup *next;
	uint64_t id;
	uint16_t type;
	bool direct;
	struct destination destination; /* with a port on which the name is allowed */
	struct search search;
};

static void tell(struct run *run, uint64_t id, enum finding_kind kind)
{
	finding_put(run->doors, &(struct finding){ .id = id, .kind = kind });
}

static bool may_record(struct run *run)
{
	if (!run->stop_code && run_has_room(run, ATTEMPT_RESERVED_BYTES))
		return true;
	run->unrecorded++;
	return false;
}

static struct buf *begin(struct run *run, const char *event, const struct pending_lookup *lookup)
{
	struct buf *line = journal_begin(&run->journal, event);

	line_text(line, "host", lookup->destination.host.text);
	line_text(line, "kind", dns_record_type_name(lookup->type) ?: "A");
	return line;
}

static err_t begin_order(struct run *run, const struct pending_lookup *lookup,
			 const struct decision *decision)
{
	const bool for_records = lookup->type != DNS_TYPE_A;

	if (!may_record(run)) {
		tell(run, lookup->id, FOUND_FAILURE);
		return ERR_NONE;
	}

	struct pending_lookup *kept = malloc(sizeof *kept);

	if (!kept)
		return ERR_MEMORY;
	*kept = *lookup;
	kept->direct = decision->direct;
	kept->next = run->lookups;
	run->lookups = kept;
	run->lookup_count++;
	line_text(begin(run, "dns.query", lookup), "rule", decision->rule);
	run_end_line(run, false);
	path_link_order(
		&run->path,
		&(struct order){ .conn = lookup->id,
				 .kind = for_records ? ORDER_QUERY : ORDER_RESOLVE,
				 .direct = decision->direct,
				 .destination = { lookup->destination.host, lookup->type } });
	return ERR_NONE;
}

static bool take_pending(struct run *run, uint64_t id, bool for_records, struct pending_lookup *out)
{
	for (struct pending_lookup **link = &run->lookups; *link; link = &(*link)->next) {
		struct pending_lookup *found = *link;

		if (found->id != id || (found->type != DNS_TYPE_A) != for_records)
			continue;
		*out = *found;
		*link = found->next;
		free(found);
		run->lookup_count--;
		path_link_reported(&run->path, ORDER_RESOLVE, false);
		return true;
	}
	return false;
}

static void tell_own(struct run *run, uint64_t id, const struct addresses *own)
{
	AUTO_BUF struct buf bytes = { 0 };

	signer_addresses_put(&bytes, own);
	run->doors->out.failed |= bytes.failed;
	finding_put(run->doors, &(struct finding){ id, FOUND_OWN, 0, buf_view(&bytes) });
}

static void tell_kind(struct run *run, const struct pending_lookup *lookup,
		      const struct addresses *addresses)
{
	if (judge_leads_to_job(&run->judge, &lookup->destination, addresses, false))
		tell_own(run, lookup->id, addresses);
	else if (addresses->count == 0)
		tell(run, lookup->id, FOUND_NO_NAME);
	else
		tell(run, lookup->id,
		     addresses_hold_private(addresses) ? FOUND_PRIVATE : FOUND_PUBLIC);
}

/* A name looks private if it might be reached and cannot be looked up, and public if it cannot. */
static err_t find_kind(struct run *run, struct pending_lookup *lookup, const struct addresses *own)
{
	struct decision decision;
	struct host full;

	judge_name(&run->judge, &lookup->destination, &decision);
	if (own->count > 0) {
		if (judge_leads_to_job(&run->judge, &lookup->destination, own, true))
			tell_own(run, lookup->id, own);
		else
			tell(run, lookup->id, FOUND_PRIVATE);
		return ERR_NONE;
	}
	if (decision.verdict != VERDICT_RESOLVE) {
		const bool may_reach =
			decision.verdict == VERDICT_ALLOW || decision.askable ||
			run->judge.policy->path.remote_dns ||
			search_next(&run->search, &run->judge, 0, &lookup->search, &full);

		tell(run, lookup->id, may_reach ? FOUND_PRIVATE : FOUND_PUBLIC);
		return ERR_NONE;
	}

	const struct addresses *known =
		known_find(&run->known, &lookup->destination.host, decision.direct);

	if (!known)
		return begin_order(run, lookup, &decision);
	tell_kind(run, lookup, known);
	return ERR_NONE;
}

err_t lookups_take_resolved(struct run *run, const struct order_resolved *resolved)
{
	struct pending_lookup lookup;

	if (!take_pending(run, resolved->conn, false, &lookup))
		return ERR_REFUSED;
	if (!may_record(run)) {
		tell(run, lookup.id, FOUND_FAILURE);
		return ERR_NONE;
	}
	run_add_addresses(begin(run, "dns.result", &lookup), &resolved->addresses);
	run_end_line(run, false);
	if (resolved->addresses.count > 0)
		known_add(&run->known, &lookup.destination.host, lookup.direct, resolved);
	tell_kind(run, &lookup, &resolved->addresses);
	return ERR_NONE;
}

static void deny_records(struct run *run, const struct pending_lookup *lookup,
			 const struct decision *decision)
{
	const bool is_remote = decision->verdict == VERDICT_ALLOW;

	tell(run, lookup->id, FOUND_RECORDS);
	if (!may_record(run))
		return;

	struct buf *line = begin(run, "dns.deny", lookup);

	line_text(line, "rule", is_remote ? "path" : decision->rule);
	line_cut_text(line, "reason",
		      is_remote
			      ? "the path resolves names at its exit, which gives addresses only; "
				"that takes dns = \"local\""
			      : decision->reason,
		      TEXT_BYTES);
	line_cut_text(line, "hint", decision->hint, TEXT_BYTES);
	run_end_line(run, true);
}

static bool try_next_domain(struct run *run, struct pending_lookup *lookup,
			    struct decision *decision)
{
	if (!search_next(&run->search, &run->judge, 0, &lookup->search, &lookup->destination.host))
		return false;
	judge_name(&run->judge, &lookup->destination, decision);
	return true;
}

static err_t find_records(struct run *run, struct pending_lookup *lookup)
{
	struct decision decision;

	judge_name(&run->judge, &lookup->destination, &decision);
	if (judge_found_no_rule(&decision))
		(void)try_next_domain(run, lookup, &decision);
	if (decision.verdict == VERDICT_RESOLVE)
		return begin_order(run, lookup, &decision);
	deny_records(run, lookup, &decision);
	return ERR_NONE;
}

err_t lookups_take_lookup(struct run *run, struct cursor body)
{
	struct signer_lookup asked;

	TRY(signer_lookup_get(body, &asked));
	if (run->lookup_count >= LOOKUPS_MAX)
		return ERR_LIMIT;

	struct pending_lookup lookup = { .id = asked.id,
					 .type = asked.type,
					 .destination.host = asked.name,
					 .search.asked = asked.name };

	return asked.type == DNS_TYPE_A ? find_kind(run, &lookup, &asked.own)
					: find_records(run, &lookup);
}

/* Only how much came: the text of a record is content. */
static void record_answer(struct run *run, const struct pending_lookup *lookup,
			  const struct finding *finding)
{
	const bool found = finding->kind == FOUND_RECORDS;
	struct buf *line = begin(run, "dns.answer", lookup);
	struct why reason;

	line_number(line, "records", found ? finding->count : 0);
	line_number(line, "bytes", found ? finding->bytes.left : 0);
	if (finding->kind == FOUND_FAILURE) {
		why_format(&reason, "%.*s", CURSOR_ARGS(finding->bytes));
		line_cut_text(line, "error", reason.text, TEXT_BYTES);
	}
	run_end_line(run, finding->kind == FOUND_FAILURE);
}

err_t lookups_take_finding(struct run *run, struct cursor body)
{
	struct pending_lookup lookup;
	struct decision decision;
	struct finding finding;

	TRY(finding_get(body, &finding));
	if (finding.kind < FOUND_RECORDS || !take_pending(run, finding.id, true, &lookup))
		return ERR_REFUSED;
	if (!may_record(run)) {
		tell(run, lookup.id, FOUND_FAILURE);
		return ERR_NONE;
	}
	record_answer(run, &lookup, &finding);
	lookup.search.is_absent |= lookup.search.tried == 0;
	if (finding.kind == FOUND_NO_NAME && try_next_domain(run, &lookup, &decision) &&
	    decision.verdict == VERDICT_RESOLVE)
		return begin_order(run, &lookup, &decision);
	if (finding.kind == FOUND_RECORDS)
		finding_put(run->doors, &finding);
	else
		tell(run, lookup.id, finding.kind);
	return ERR_NONE;
}

void lookups_fini(struct run *run)
{
	while (run->lookups) {
		struct pending_lookup *lookup = run->lookups;

		run->lookups = lookup->next;
		free(lookup);
	}
}
