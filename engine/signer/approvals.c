#include "base/clock.h"
#include "signer/attempts.h"

#include <inttypes.h>
#include <stdio.h>

#define REJECTED "it was rejected"

enum { MINUTE_MS = 60000, ID_SIZE = LINE_RUN_SIZE + 24 };

struct kept_answer {
	struct destination destination;
	bool approved;
};

static const struct kept_answer *find_kept(const struct approvals *approvals,
					   const struct destination *destination)
{
	const struct kept_answer *kept = (const struct kept_answer *)buf_view(&approvals->kept).at;

	for (size_t i = 0; i < approvals->kept.len / sizeof *kept; i++)
		if (destination_equal(&kept[i].destination, destination))
			return &kept[i];
	return NULL;
}

static void format_id(const struct run *run, const struct approval *approval, char out[ID_SIZE])
{
	(void)snprintf(out, ID_SIZE, "%s:%" PRIu64, run->journal.run, approval->number);
}

static struct buf *begin(struct run *run, const char *type, const struct approval *approval)
{
	struct buf *line = journal_begin(&run->journal, type);
	char id[ID_SIZE];

	format_id(run, approval, id);
	line_text(line, "id", id);
	line_text(line, "host", approval->destination.host.text);
	line_number(line, "port", approval->destination.port);
	return line;
}

/* NULL if one more may open. */
static const char *find_obstacle(const struct run *run, uint64_t now_ms)
{
	const struct approvals *approvals = &run->approvals;
	const uint64_t oldest_ms =
		approvals->opened_ms[approvals->opened_count % APPROVALS_MAX_A_MINUTE];

	if (run->ending)
		return "the run ended before anyone could be asked";
	if (approvals->waiting_count == APPROVALS_MAX_WAITING)
		return "16 approvals are waiting already";
	if (approvals->opened_count >= APPROVALS_MAX_A_MINUTE && now_ms - oldest_ms < MINUTE_MS)
		return "30 approvals were asked for within a minute";
	return NULL;
}

enum approval_state approvals_request(struct run *run, const struct destination *destination,
				      const char **reason)
{
	struct approvals *approvals = &run->approvals;
	const struct kept_answer *kept = find_kept(approvals, destination);
	const uint64_t now_ms = clock_ms();

	*reason = REJECTED;
	if (kept)
		return kept->approved ? APPROVAL_APPROVED : APPROVAL_REFUSED;
	for (size_t i = 0; i < approvals->waiting_count; i++)
		if (destination_equal(&approvals->waiting[i].destination, destination))
			return APPROVAL_WAITING;
	*reason = find_obstacle(run, now_ms);
	if (*reason)
		return APPROVAL_REFUSED;

	struct approval *approval = &approvals->waiting[approvals->waiting_count++];

	approvals->opened_ms[approvals->opened_count++ % APPROVALS_MAX_A_MINUTE] = now_ms;
	*approval = (struct approval){ approvals->opened_count, now_ms + APPROVAL_WAIT_MS,
				       *destination };
	(void)begin(run, "approval.request", approval);
	run_end_line(run, true);
	return APPROVAL_WAITING;
}

void approvals_list(const struct run *run, struct buf *out)
{
	const uint64_t now_ms = clock_ms();
	char id[ID_SIZE];

	buf_add_text(out, "{\"approvals\":[");
	for (size_t i = 0; i < run->approvals.waiting_count; i++) {
		const struct approval *approval = &run->approvals.waiting[i];

		format_id(run, approval, id);
		buf_addf(out, "%s{\"id\":\"%s\"", i ? "," : "", id);
		line_text(out, "run", run->journal.run);
		line_text(out, "host", approval->destination.host.text);
		line_number(out, "port", approval->destination.port);
		line_number(out, "connections",
			    attempts_count_waiting(run, &approval->destination));
		line_number(out, "seconds_left",
			    approval->deadline_ms > now_ms ? (approval->deadline_ms - now_ms) / 1000
							   : 0);
		buf_add_u8(out, '}');
	}
	buf_add_text(out, "]}");
}

/* `refusal` is NULL to let its connections be judged again. */
static void close_approval(struct run *run, size_t index, const char *refusal)
{
	struct approvals *approvals = &run->approvals;
	const struct destination destination = approvals->waiting[index].destination;

	memmove(approvals->waiting + index, approvals->waiting + index + 1,
		(--approvals->waiting_count - index) * sizeof *approvals->waiting);
	attempts_release(run, &destination, refusal);
}

static err_t keep(struct approvals *approvals, const struct kept_answer *answer, struct why *why)
{
	if (approvals->kept.len == APPROVALS_MAX_KEPT * sizeof *answer)
		return FAIL(why, ERR_LIMIT, "a run keeps at most %d answers", APPROVALS_MAX_KEPT);
	buf_add(&approvals->kept, answer, sizeof *answer);
	return buf_status(&approvals->kept);
}

err_t approvals_answer(struct run *run, const char *id, bool approved, bool for_run,
		       struct why *why)
{
	for (size_t i = 0; i < run->approvals.waiting_count; i++) {
		const struct approval *approval = &run->approvals.waiting[i];
		char own_id[ID_SIZE];

		format_id(run, approval, own_id);
		if (strcmp(id, own_id) != 0)
			continue;
		if (for_run)
			TRY(keep(&run->approvals,
				 &(struct kept_answer){ approval->destination, approved }, why));
		line_text(begin(run, approved ? "approval.approve" : "approval.reject", approval),
			  "scope", for_run ? "run" : "connection");
		run_end_line(run, true);
		close_approval(run, i, approved ? NULL : REJECTED);
		return ERR_NONE;
	}
	return FAIL(why, ERR_CLOSED,
		    "no approval %.100s is waiting; `postern approvals` lists them", id);
}

void approvals_reconsider(struct run *run)
{
	struct decision decision;

	for (size_t i = run->approvals.waiting_count; i-- > 0;) {
		const struct approval *approval = &run->approvals.waiting[i];

		judge_decide(&run->judge, DOOR_CONNECT,
			     (struct question){ .destination = &approval->destination }, &decision);
		if (decision.verdict == VERDICT_DENY)
			continue;
		line_text(begin(run, "approval.approve", approval), "scope", "run");
		run_end_line(run, false);
		close_approval(run, i, NULL);
	}
}

void approvals_expire(struct run *run, uint64_t now_ms)
{
	const struct approval *oldest = run->approvals.waiting;
	const bool is_over = run->ending || run->stop_code;
	const char *reason = is_over ? "the run ended before an answer came"
				     : "no answer came within two minutes";

	while (run->approvals.waiting_count > 0 && (is_over || oldest->deadline_ms <= now_ms)) {
		line_text(begin(run, "approval.expire", oldest), "reason", reason);
		run_end_line(run, false);
		close_approval(run, 0, reason);
	}
}

int approvals_wait_ms(const struct approvals *approvals)
{
	if (approvals->waiting_count == 0)
		return -1;

	const uint64_t now_ms = clock_ms(), due_ms = approvals->waiting[0].deadline_ms;

	return due_ms > now_ms ? (int)(due_ms - now_ms) : 0;
}
