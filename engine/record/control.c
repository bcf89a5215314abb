#include "record/control.h"

void signer_control_put(struct channel *ch, const struct signer_control *control)
{
	const uint8_t choices[] = { (uint8_t)control->op, control->for_run, control->has_input,
				    control->holds_secret };
	struct buf *body = channel_begin(ch, SIGNER_CONTROL);

	buf_add_u64(body, control->ticket);
	buf_add(body, choices, sizeof choices);
	buf_add_string(body, control->text);
	buf_add_u64(body, control->command);
	strings_put(&control->argv, body);
	strings_put(&control->variable_names, body);
	buf_add_cursor(body, control->input);
	channel_end(ch);
}

err_t signer_control_get(struct cursor body, struct signer_control *out)
{
	AUTO_STRINGS struct strings argv = { 0 };
	struct signer_control control = { 0 };
	uint8_t choices[4];

	TRY(cursor_u64(&body, &control.ticket));
	TRY(cursor_copy(&body, sizeof choices, choices));
	if (choices[0] > CONTROL_PUBLISH)
		return ERR_SYNTAX;
	TRY(cursor_string(&body, &control.text));
	TRY(cursor_u64(&body, &control.command));
	TRY(strings_get(&body, &argv));
	TRY(strings_get(&body, &control.variable_names));
	control.op = choices[0];
	control.for_run = choices[1];
	control.has_input = choices[2];
	control.holds_secret = choices[3];
	control.input = body;
	control.argv = argv;
	argv = (struct strings){ 0 };
	*out = control;
	return ERR_NONE;
}

void signer_controlled_put(struct channel *ch, const struct signer_controlled *controlled)
{
	struct buf *body = channel_begin(ch, SIGNER_CONTROLLED);

	buf_add_u64(body, controlled->ticket);
	buf_add_u16(body, (uint16_t)controlled->status);
	buf_add_string(body, controlled->text);
	channel_end(ch);
}

err_t signer_controlled_get(struct cursor body, struct signer_controlled *out)
{
	struct signer_controlled controlled;
	uint16_t status;

	TRY(cursor_u64(&body, &controlled.ticket));
	TRY(cursor_u16(&body, &status));
	TRY(cursor_string(&body, &controlled.text));
	if (body.left > 0)
		return ERR_SYNTAX;
	controlled.status = status;
	*out = controlled;
	return ERR_NONE;
}
