#include "signer/attempt_events.h"

enum { SHORT_TEXT_BYTES = ATTEMPT_SHORT_TEXT_BYTES, LONG_TEXT_BYTES = 600 };

static const char *const door_names[] = {
	[DOOR_CONNECT] = "connect", [DOOR_HTTP] = "http",       [DOOR_SOCKS] = "socks",
	[DOOR_CAPTURE] = "capture", [DOOR_FORWARD] = "forward", [DOOR_PUBLISH] = "publish",
};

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

/* However the doors say that it ended, the record shows that they were handed a socket. */
static struct buf *begin_outcome(struct run *run, const char *type, const struct attempt *attempt)
{
	struct buf *line = begin_about(run, type, attempt);

	if (*attempt->reached)
		line_text(line, "address", attempt->reached);
	return line;
}

static struct buf *begin_lookup(struct run *run, const char *type, const struct attempt *attempt)
{
	struct buf *line = journal_begin(&run->journal, type);

	line_number(line, "conn", attempt->conn);
	line_text(line, "host", attempt->destination.host.text);
	return line;
}

static const char *path_name(const struct run *run, const struct attempt *attempt)
{
	return attempt->to_job ? "job" : attempt->direct ? "direct" : run->judge.policy->path.name;
}

void attempt_record_start(struct run *run, uint64_t conn, enum door door, const char *host,
			  uint16_t port)
{
	line_text(begin(run, "connection.attempt", conn, host, port), "door", door_names[door]);
	run_end_line(run, false);
	run->summary.connections++;
}

void attempt_record_search(struct run *run, const struct attempt *attempt)
{
	(void)begin_about(run, "dns.search", attempt);
	run_end_line(run, false);
}

void attempt_record_query(struct run *run, const struct attempt *attempt)
{
	(void)begin_lookup(run, "dns.query", attempt);
	run_end_line(run, false);
}

void attempt_record_addresses(struct run *run, const struct attempt *attempt,
			      const struct addresses *addresses)
{
	run_add_addresses(begin_lookup(run, "dns.result", attempt), addresses);
	run_end_line(run, false);
}

void attempt_record_allow(struct run *run, const struct attempt *attempt,
			  const struct decision *decision)
{
	struct buf *line = begin_about(run, "policy.allow", attempt);

	line_text(line, "rule", decision->rule);
	line_cut_text(line, "reason", decision->reason, LONG_TEXT_BYTES);
	line_text(line, "path", path_name(run, attempt));
	run_end_line(run, false);
}

void attempt_record_denial(struct run *run, const struct attempt *attempt,
			   const struct signer_refusal *refusal)
{
	struct buf *line =
		attempt ? begin_outcome(run, "policy.deny", attempt)
			: begin(run, "policy.deny", refusal->conn, refusal->host, refusal->port);

	line_cut_text(line, "rule", refusal->rule, SHORT_TEXT_BYTES);
	line_cut_text(line, "reason", refusal->reason, LONG_TEXT_BYTES);
	line_cut_text(line, "hint", refusal->hint, LONG_TEXT_BYTES);
	run_end_line(run, true);
	run->summary.denied++;
	run->saw_denial = true;
}

void attempt_record_error(struct run *run, const struct attempt *attempt, const char *error)
{
	line_cut_text(begin_outcome(run, "connection.error", attempt), "error", error,
		      SHORT_TEXT_BYTES);
	run_end_line(run, true);
	run->summary.failed++;
}

void attempt_record_open(struct run *run, const struct attempt *attempt)
{
	line_text(begin_outcome(run, "connection.open", attempt), "path", path_name(run, attempt));
	run_end_line(run, false);
	run->summary.opened++;
}

void attempt_record_close(struct run *run, const struct attempt *attempt,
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
}
