#include "doors/secrets/line.h"

#include "record/fields.h"

static void send_event(struct line *line, const char *type, struct buf *fields, bool confirm)
{
	fields_number(fields, "conn", line->conn);
	fields_text(fields, "host", line->destination.host.text);
	fields_number(fields, "port", line->destination.port);
	/* An event that cannot be made cannot be recorded, and a lost record ends the run. */
	REQUIRE(buf_status(fields) == ERR_NONE);
	(void)line->sink.send(line->sink.context, type, buf_view(fields), confirm);
	buf_fini(fields);
}

void line_record_use(struct line *line, const char *name)
{
	struct buf fields = { 0 };

	fields_text(&fields, "name", name);
	line->uses_sent++;
	send_event(line, "secret.use", &fields, true);
}

void line_record_leak(struct line *line, const struct match *match, const char *where)
{
	struct buf fields = { 0 };

	fields_text(&fields, "name", vault_name_of(line->vault, match));
	fields_text(&fields, "what", vault_is_placeholder(match) ? "placeholder" : "value");
	fields_text(&fields, "where", where);
	fields_text(&fields, "form", form_name(match->form));
	send_event(line, "secret.leak", &fields, false);
}

void line_record_redaction(struct line *line, const struct match *match)
{
	struct buf fields = { 0 };

	fields_text(&fields, "name", vault_name_of(line->vault, match));
	send_event(line, "secret.redact", &fields, false);
}

void line_record_denial(struct line *line, const char *rule, const char *reason)
{
	struct buf fields = { 0 };

	fields_text(&fields, "rule", rule);
	fields_text(&fields, "reason", reason);
	send_event(line, "request.deny", &fields, false);
}

void line_record_error(struct line *line, const char *error)
{
	struct buf fields = { 0 };

	fields_text(&fields, "error", error);
	send_event(line, "inspect.error", &fields, false);
}

void line_record_model_call(struct line *line, const struct model_call *call)
{
	struct buf fields = { 0 };

	fields_text(&fields, "path", call->path);
	fields_number(&fields, "status", call->status);
	fields_number(&fields, "bytes_up", call->bytes_up);
	fields_number(&fields, "bytes_down", call->bytes_down);
	fields_flag(&fields, "complete", call->complete);
	send_event(line, "model.call", &fields, false);
}
