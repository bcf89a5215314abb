#include "secrets/inspect/connection.h"

#include "record/fields.h"

bool connection_is_bound(const struct connection *connection)
{
	return secret_plan_binds(&connection->vault->plan, &connection->destination.host);
}

static void send_event(struct connection *connection, const char *type, struct buf *fields,
		       bool confirm)
{
	fields_number(fields, "conn", connection->conn);
	fields_text(fields, "host", connection->destination.host.text);
	fields_number(fields, "port", connection->destination.port);
	/* An event that cannot be made cannot be recorded, and a lost record ends the run. */
	REQUIRE(buf_status(fields) == ERR_NONE);
	(void)connection->sink.send(connection->sink.context, type, buf_view(fields), confirm);
	buf_fini(fields);
}

void connection_record_use(struct connection *connection, const char *name)
{
	struct buf fields = { 0 };

	fields_text(&fields, "name", name);
	connection->uses_sent++;
	send_event(connection, "secret.use", &fields, true);
}

void connection_record_rejections(struct connection *connection, uint32_t secrets)
{
	const struct secret_plan *plan = &connection->vault->plan;

	for (size_t i = 0; i < plan->secret_count; i++) {
		struct buf fields = { 0 };

		if (!(secrets >> i & 1) || plan->secrets[i].source == SECRET_FROM_VARIABLE)
			continue;
		fields_text(&fields, "name", plan->secrets[i].name);
		send_event(connection, "secret.reject", &fields, false);
	}
}

void connection_record_leak(struct connection *connection, const struct match *match,
			    const char *where)
{
	struct buf fields = { 0 };

	fields_text(&fields, "name", vault_name_of(connection->vault, match));
	fields_text(&fields, "what", vault_is_placeholder(match) ? "placeholder" : "value");
	fields_text(&fields, "where", where);
	fields_text(&fields, "form", form_name(match->form));
	send_event(connection, "secret.leak", &fields, false);
}

void connection_record_redaction(struct connection *connection, const struct match *match)
{
	struct buf fields = { 0 };

	fields_text(&fields, "name", vault_name_of(connection->vault, match));
	send_event(connection, "secret.redact", &fields, false);
}

void connection_record_denial(struct connection *connection, const char *rule, const char *reason)
{
	struct buf fields = { 0 };

	fields_text(&fields, "rule", rule);
	fields_text(&fields, "reason", reason);
	send_event(connection, "request.deny", &fields, false);
}

void connection_record_error(struct connection *connection, const char *error)
{
	struct buf fields = { 0 };

	fields_text(&fields, "error", error);
	send_event(connection, "inspect.error", &fields, false);
}

void connection_record_model_call(struct connection *connection, const struct model_call *call)
{
	struct buf fields = { 0 };

	fields_text(&fields, "path", call->path);
	fields_number(&fields, "status", call->status);
	fields_number(&fields, "bytes_up", call->bytes_up);
	fields_number(&fields, "bytes_down", call->bytes_down);
	fields_flag(&fields, "complete", call->complete);
	send_event(connection, "model.call", &fields, false);
}
