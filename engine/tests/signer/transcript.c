#include "tests/signer/transcript.h"

#include "record/control.h"
#include "record/lookups.h"
#include "record/orders.h"
#include "record/request.h"
#include "tests/support/record.h"

#include <inttypes.h>

void transcribe_lines(struct cursor lines, struct buf *out)
{
	struct line_head head;
	struct cursor line;

	while (cursor_until(&lines, '\n', &line) == ERR_NONE) {
		OK(line_read_head(line, &head));
		buf_add_cursor(out, head.type);
		for (const uint8_t *at = head.type.at + head.type.left;
		     at < line.at + line.left - 1 && !cursor_is(head.type, "run.start"); at++)
			if (*at != '"')
				buf_add_u8(out, *at == ',' && at[1] == '"' ? ' ' : *at);
		buf_add_u8(out, '\n');
	}
}

static void add_addresses(const struct addresses *addresses, struct buf *out)
{
	char text[ADDRESS_TEXT_SIZE];

	for (size_t i = 0; i < addresses->count; i++) {
		address_format(&addresses->items[i], text);
		buf_addf(out, " %s", text);
	}
}

static err_t add_answer(struct cursor body, struct buf *out)
{
	static const char *const kinds[] = { "deny", "allow", "resolve", "fail", "own" };
	static const char *const checks[] = { "", " tls", " http" };
	struct signer_answer answer;

	TRY(signer_answer_get(body, &answer));
	buf_addf(out, "%s %" PRIu64 "%s%s%s%s%s", kinds[answer.answer], answer.conn,
		 checks[answer.check], answer.check_enforced ? " enforced" : "",
		 answer.upload_limits ? " limited" : "", *answer.text ? " " : "", answer.text);
	return ERR_NONE;
}

static err_t add_order(struct cursor body, struct buf *out)
{
	static const char *const kinds[] = { "resolve", "dial", "dial the job", "cancel", "query" };
	struct order order;

	TRY(order_get(body, &order));
	buf_addf(out, "%s %" PRIu64 " %s:%u%s", kinds[order.kind], order.conn & ~LOOKUP_ID_BIT,
		 order.destination.host.text, order.destination.port,
		 order.direct ? "" : " by the exit");
	add_addresses(&order.addresses, out);
	return ERR_NONE;
}

static err_t add_finding(struct cursor body, struct buf *out)
{
	static const char *const kinds[] = { "public",  "private", "own",
					     "records", "no name", "failure" };
	struct addresses own;
	struct finding finding;

	TRY(finding_get(body, &finding));
	buf_addf(out, "%" PRIu64 " is %s", finding.id & ~LOOKUP_ID_BIT, kinds[finding.kind]);
	if (finding.kind == FOUND_OWN) {
		TRY(signer_addresses_get(&finding.bytes, &own));
		add_addresses(&own, out);
	}
	if (finding.count || finding.bytes.left)
		buf_addf(out, " %u %.*s", finding.count, CURSOR_ARGS(finding.bytes));
	return ERR_NONE;
}

static err_t add_summary(struct cursor body, struct buf *out)
{
	struct signer_summary summary;

	TRY(signer_summary_get(body, &summary));
	buf_addf(out, "ended with %u after %" PRIu64, summary.code, summary.connections);
	return ERR_NONE;
}

static err_t add_message(struct message message, struct buf *out)
{
	struct signer_controlled controlled;
	struct line_head head;
	struct why why;
	uint64_t ticket;

	switch (message.type) {
	case SIGNER_ANSWER:
		return add_answer(message.body, out);
	case SIGNER_ORDER:
		return add_order(message.body, out);
	case SIGNER_FINDING:
		return add_finding(message.body, out);
	case SIGNER_ENDED:
		return add_summary(message.body, out);
	case SIGNER_SHOW:
		TRY(line_read_head(message.body, &head));
		buf_addf(out, "show %.*s", CURSOR_ARGS(head.type));
		return ERR_NONE;
	case SIGNER_STOP:
		buf_addf(out, "stop %u %s", message.body.at[0], message.body.at + 1);
		return ERR_NONE;
	case SIGNER_WRITTEN:
		TRY(cursor_u64(&message.body, &ticket));
		buf_addf(out, "written %" PRIu64, ticket);
		return ERR_NONE;
	case SIGNER_CONTROLLED:
		TRY(signer_controlled_get(message.body, &controlled));
		buf_addf(out, "%u %s", controlled.status, controlled.text);
		return ERR_NONE;
	case SIGNER_FAILED:
		buf_addf(out, "error %d ", signer_failure_get(message.body, &why));
		buf_add_text(out, why.text);
		return ERR_NONE;
	case SIGNER_GRANTED:
	case SIGNER_PROOF:
		buf_add_text(out, message.type == SIGNER_PROOF ? "proof" : "granted");
		return ERR_NONE;
	default:
		return ERR_REFUSED;
	}
}

void transcribe_messages(const char *peer, struct channel *channel, struct buf *out)
{
	struct message message;

	while (channel_next(channel, &message) == ERR_NONE) {
		buf_addf(out, "> %s: ", peer);
		OK(add_message(message, out));
		buf_add_u8(out, '\n');
	}
}
