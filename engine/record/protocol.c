#include "record/protocol.h"

static void put_text(struct buf *body, const char *text)
{
	buf_add_string(body, text ? text : "");
}

err_t signer_choice_get(struct cursor *in, uint8_t greatest, uint8_t *out)
{
	TRY(cursor_u8(in, out));
	return *out <= greatest ? ERR_NONE : ERR_SYNTAX;
}

static err_t get_flag(struct cursor *in, bool *out)
{
	uint8_t byte;

	TRY(signer_choice_get(in, 1, &byte));
	*out = byte;
	return ERR_NONE;
}

err_t signer_host_get(struct cursor *in, struct host *out)
{
	struct cursor text;
	struct why why;

	TRY(cursor_until(in, '\0', &text));
	TRY(host_parse(text, &why, out));
	return cursor_is(text, out->text) ? ERR_NONE : ERR_SYNTAX;
}

void signer_addresses_put(struct buf *body, const struct addresses *addresses)
{
	buf_add_u8(body, (uint8_t)addresses->count);
	for (size_t i = 0; i < addresses->count; i++) {
		buf_add_u8(body, addresses->items[i].len);
		buf_add(body, addresses->items[i].bytes, addresses->items[i].len);
	}
}

err_t signer_addresses_get(struct cursor *in, struct addresses *out)
{
	struct cursor bytes;
	uint8_t count;

	TRY(signer_choice_get(in, ADDRESSES_MAX, &count));
	for (out->count = 0; out->count < count; out->count++) {
		TRY(cursor_counted(in, 1, &bytes));
		TRY(address_from_bytes(bytes, &out->items[out->count]));
	}
	return ERR_NONE;
}

static err_t at_end(struct cursor body)
{
	return body.left == 0 ? ERR_NONE : ERR_SYNTAX;
}

void signer_open_put(struct channel *ch, const struct signer_open *open)
{
	struct buf *body = channel_begin(ch, SIGNER_OPEN);

	put_text(body, open->run);
	put_text(body, open->state_folder);
	put_text(body, open->record_id);
	buf_add_u8(body, (uint8_t)open->show);
	buf_add_u8(body, open->save);
	buf_add_u8(body, open->has_out);
	buf_add_cursor(body, open->policy);
	channel_end(ch);
}

err_t signer_open_get(struct cursor body, struct signer_open *out)
{
	struct signer_open open;
	uint8_t show;

	TRY(cursor_string(&body, &open.run));
	TRY(cursor_string(&body, &open.state_folder));
	TRY(cursor_string(&body, &open.record_id));
	TRY(signer_choice_get(&body, SHOW_ALL, &show));
	TRY(get_flag(&body, &open.save));
	TRY(get_flag(&body, &open.has_out));
	open.show = show;
	open.policy = body;
	*out = open;
	return ERR_NONE;
}

void signer_event_put(struct channel *ch, const struct signer_event *event)
{
	struct buf *body = channel_begin(ch, SIGNER_EVENT);

	buf_add_u64(body, event->ticket);
	put_text(body, event->type);
	buf_add_cursor(body, event->fields);
	channel_end(ch);
}

err_t signer_event_get(struct cursor body, struct signer_event *out)
{
	struct signer_event event;

	TRY(cursor_u64(&body, &event.ticket));
	TRY(cursor_string(&body, &event.type));
	event.fields = body;
	*out = event;
	return ERR_NONE;
}

void signer_end_put(struct channel *ch, const struct signer_end *end)
{
	const uint8_t body[] = { end->code, end->deny_exit };

	channel_put(ch, SIGNER_END, cursor_of(body, sizeof body));
}

err_t signer_end_get(struct cursor body, struct signer_end *out)
{
	struct signer_end end;

	TRY(cursor_u8(&body, &end.code));
	TRY(get_flag(&body, &end.deny_exit));
	TRY(at_end(body));
	*out = end;
	return ERR_NONE;
}

void signer_ask_put(struct channel *ch, const struct signer_ask *ask)
{
	struct buf *body = channel_begin(ch, SIGNER_ASK);

	buf_add_u64(body, ask->conn);
	buf_add_u8(body, (uint8_t)ask->door);
	put_text(body, ask->destination.host.text);
	buf_add_u16(body, ask->destination.port);
	if (ask->looked_public || ask->is_listed || ask->own.count > 0) {
		buf_add_u8(body, ask->looked_public);
		buf_add_u8(body, ask->is_listed);
		signer_addresses_put(body, &ask->own);
	}
	channel_end(ch);
}

err_t signer_ask_get(struct cursor body, struct signer_ask *out)
{
	struct signer_ask ask = { 0 };
	uint8_t door;

	TRY(cursor_u64(&body, &ask.conn));
	TRY(signer_choice_get(&body, DOOR_PUBLISH, &door));
	TRY(signer_host_get(&body, &ask.destination.host));
	TRY(cursor_u16(&body, &ask.destination.port));
	if (body.left > 0) {
		TRY(get_flag(&body, &ask.looked_public));
		TRY(get_flag(&body, &ask.is_listed));
		TRY(signer_addresses_get(&body, &ask.own));
	}
	TRY(at_end(body));
	ask.door = door;
	*out = ask;
	return ERR_NONE;
}

void signer_outcome_put(struct channel *ch, const struct signer_outcome *outcome)
{
	struct buf *body = channel_begin(ch, SIGNER_OUTCOME);

	buf_add_u64(body, outcome->conn);
	buf_add_u8(body, (uint8_t)outcome->outcome);
	put_text(body, outcome->detail);
	buf_add_u64(body, outcome->bytes_up);
	buf_add_u64(body, outcome->bytes_down);
	channel_end(ch);
}

err_t signer_outcome_get(struct cursor body, struct signer_outcome *out)
{
	struct signer_outcome outcome;
	uint8_t kind;

	TRY(cursor_u64(&body, &outcome.conn));
	TRY(signer_choice_get(&body, OUTCOME_ERROR, &kind));
	TRY(cursor_string(&body, &outcome.detail));
	TRY(cursor_u64(&body, &outcome.bytes_up));
	TRY(cursor_u64(&body, &outcome.bytes_down));
	TRY(at_end(body));
	outcome.outcome = kind;
	*out = outcome;
	return ERR_NONE;
}

/* However long the job made it, the message stays within what the signer accepts. */
static void put_cut_text(struct buf *body, const char *text)
{
	enum { MOST_BYTES = SIGNER_MAX_DOOR_MESSAGE_BYTES / 8 };

	if (text)
		buf_add(body, text, strnlen(text, MOST_BYTES));
	buf_add_u8(body, '\0');
}

void signer_refusal_put(struct channel *ch, const struct signer_refusal *refusal)
{
	struct buf *body = channel_begin(ch, SIGNER_REFUSAL);

	buf_add_u64(body, refusal->conn);
	buf_add_u8(body, (uint8_t)refusal->door);
	put_cut_text(body, refusal->host);
	buf_add_u16(body, refusal->port);
	put_cut_text(body, refusal->rule);
	put_cut_text(body, refusal->reason);
	put_cut_text(body, refusal->hint);
	channel_end(ch);
}

err_t signer_refusal_get(struct cursor body, struct signer_refusal *out)
{
	struct signer_refusal refusal;
	uint8_t door;

	TRY(cursor_u64(&body, &refusal.conn));
	TRY(signer_choice_get(&body, DOOR_PUBLISH, &door));
	TRY(cursor_string(&body, &refusal.host));
	TRY(cursor_u16(&body, &refusal.port));
	TRY(cursor_string(&body, &refusal.rule));
	TRY(cursor_string(&body, &refusal.reason));
	TRY(cursor_string(&body, &refusal.hint));
	TRY(at_end(body));
	refusal.door = door;
	*out = refusal;
	return ERR_NONE;
}

void signer_answer_put(struct channel *ch, const struct signer_answer *answer)
{
	struct buf *body = channel_begin(ch, SIGNER_ANSWER);

	buf_add_u64(body, answer->conn);
	buf_add_u8(body, (uint8_t)answer->answer);
	buf_add_u8(body, answer->check_enforced);
	buf_add_u8(body, (uint8_t)answer->check);
	buf_add_u64(body, answer->upload_limits);
	put_text(body, answer->text);
	channel_end(ch);
}

err_t signer_answer_get(struct cursor body, struct signer_answer *out)
{
	struct signer_answer answer;
	uint8_t kind, check;

	TRY(cursor_u64(&body, &answer.conn));
	TRY(signer_choice_get(&body, ANSWER_OWN, &kind));
	TRY(get_flag(&body, &answer.check_enforced));
	TRY(signer_choice_get(&body, NAME_CHECK_HTTP, &check));
	TRY(cursor_u64(&body, &answer.upload_limits));
	TRY(cursor_string(&body, &answer.text));
	TRY(at_end(body));
	answer.answer = kind;
	answer.check = check;
	*out = answer;
	return ERR_NONE;
}

void signer_summary_put(struct channel *ch, const struct signer_summary *summary)
{
	const uint64_t counts[] = { summary->connections, summary->opened,   summary->denied,
				    summary->failed,      summary->bytes_up, summary->bytes_down,
				    summary->blocked,     summary->not_shown };
	struct buf *body = channel_begin(ch, SIGNER_ENDED);

	buf_add_u8(body, summary->code);
	for (size_t i = 0; i < COUNT_OF(counts); i++)
		buf_add_u64(body, counts[i]);
	channel_end(ch);
}

err_t signer_summary_get(struct cursor body, struct signer_summary *out)
{
	struct signer_summary summary;
	uint64_t *const counts[] = { &summary.connections, &summary.opened,   &summary.denied,
				     &summary.failed,      &summary.bytes_up, &summary.bytes_down,
				     &summary.blocked,     &summary.not_shown };

	TRY(cursor_u8(&body, &summary.code));
	for (size_t i = 0; i < COUNT_OF(counts); i++)
		TRY(cursor_u64(&body, counts[i]));
	TRY(at_end(body));
	*out = summary;
	return ERR_NONE;
}

void signer_stop_put(struct channel *ch, uint8_t code, const char *text)
{
	struct buf *body = channel_begin(ch, SIGNER_STOP);

	buf_add_u8(body, code);
	put_text(body, text);
	channel_end(ch);
}

void signer_ticket_put(struct channel *ch, enum signer_message type, uint64_t ticket)
{
	buf_add_u64(channel_begin(ch, (uint8_t)type), ticket);
	channel_end(ch);
}
