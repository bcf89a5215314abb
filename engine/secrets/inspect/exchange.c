#include "secrets/inspect/exchange.h"

#include <stdio.h>

enum { GRPC_PREFIX_BYTES = 5, GRPC_COMPRESSED = 1, GRPC_WEB_TRAILERS = 0x80 };

void exchange_finish(struct exchange *exchange)
{
	if (exchange->committed && exchange->model_path.len > 0) {
		const struct model_call call = {
			.path = buf_text(&exchange->model_path),
			.status = exchange->status,
			.bytes_up = exchange->bodies[UP].bytes,
			.bytes_down = exchange->bodies[DOWN].bytes,
			.complete = exchange->complete,
		};

		connection_record_model_call(exchange->connection, &call);
	}
	redactor_fini(&exchange->bodies[UP].redactor);
	redactor_fini(&exchange->bodies[DOWN].redactor);
	buf_fini(&exchange->model_path);
	*exchange = (struct exchange){ .connection = exchange->connection };
}

err_t exchange_block(struct exchange *exchange, const struct match *match, const char *where)
{
	const bool is_placeholder = vault_is_placeholder(match);
	const bool could_pass = is_placeholder && strcmp(where, "body") == 0;

	connection_record_leak(exchange->connection, match, where);
	exchange->refusal.status = 403;
	(void)snprintf(
		exchange->refusal.text, sizeof exchange->refusal.text,
		"blocked: the request's %s holds the %s of the secret %s; a secret goes only "
		"as its placeholder, in its own header, to its own hosts, over TLS%s",
		where, is_placeholder ? "placeholder" : "value",
		vault_name_of(exchange->connection->vault, match),
		could_pass ? " (see --placeholders-in-bodies)" : "");
	return ERR_REFUSED;
}

err_t exchange_deny(struct exchange *exchange, unsigned status, const char *rule,
		    const char *reason)
{
	connection_record_denial(exchange->connection, rule, reason);
	exchange->refusal.status = status;
	(void)snprintf(exchange->refusal.text, sizeof exchange->refusal.text,
		       "refused: %s (%.256s)", reason, rule);
	return ERR_REFUSED;
}

err_t exchange_fail(struct exchange *exchange, const char *error)
{
	connection_record_error(exchange->connection, error);
	exchange->refusal.status = 502;
	(void)snprintf(exchange->refusal.text, sizeof exchange->refusal.text, "%s", error);
	return ERR_REFUSED;
}

err_t exchange_check(struct exchange *exchange, struct cursor text, const char *where)
{
	struct match match;

	if (matcher_find(exchange->connection->vault->values_and_placeholders, text, true,
			 &match) == FOUND_NOTHING)
		return ERR_NONE;
	return exchange_block(exchange, &match, where);
}

bool exchange_may_send(struct exchange *exchange)
{
	const struct secret_plan *plan = &exchange->connection->vault->plan;

	if (!exchange->committed && exchange->secrets_swapped) {
		for (size_t i = 0; i < plan->secret_count; i++)
			if (exchange->secrets_swapped >> i & 1)
				connection_record_use(exchange->connection, plan->secrets[i].name);
		exchange->awaited_uses = exchange->connection->uses_sent;
	}
	exchange->committed = true;
	return exchange->connection->uses_written >= exchange->awaited_uses;
}

static void note_redaction(struct exchange *exchange, const struct redactor *redactor)
{
	if (redactor->found && !exchange->redacted)
		connection_record_redaction(exchange->connection, &redactor->first);
	exchange->redacted |= redactor->found;
}

void exchange_redact(struct exchange *exchange, struct cursor text, struct buf *out)
{
	struct redactor redactor = { .matcher = exchange->connection->vault->values };

	redactor_pass(&redactor, text, true, out);
	note_redaction(exchange, &redactor);
	redactor_fini(&redactor);
}

static bool is_grpc(struct cursor type)
{
	if (!cursor_eat(&type, "application/grpc"))
		return false;
	(void)cursor_eat(&type, "-web");
	return type.left == 0 || type.at[0] == '+' || type.at[0] == ';';
}

void exchange_open_body(struct exchange *exchange, enum direction direction, struct cursor headers)
{
	const struct vault *vault = exchange->connection->vault;

	exchange->bodies[direction].redactor.matcher =
		direction == DOWN || vault->plan.placeholders_in_bodies
			? vault->values
			: vault->values_and_placeholders;
	/* A part could begin anywhere in a message. */
	exchange->bodies[direction].grpc.active = vault->plan.secret_count > 0 &&
						  !(direction == DOWN && exchange->status == 206) &&
						  is_grpc(headers_value(headers, "content-type"));
}

/* Takes bytes up to the end of the current message at most. True if they reach it. */
static bool take_grpc_part(struct grpc_frame *frame, struct cursor *in, struct cursor *part)
{
	size_t n = 0;

	for (; frame->prefix_bytes < GRPC_PREFIX_BYTES && n < in->left; frame->prefix_bytes++, n++)
		frame->left = frame->prefix_bytes == 0 ? 0 : frame->left << 8 | in->at[n];

	const bool in_message = frame->prefix_bytes == GRPC_PREFIX_BYTES;

	if (in_message) {
		const uint32_t taken =
			in->left - n < frame->left ? (uint32_t)(in->left - n) : frame->left;

		frame->left -= taken;
		n += taken;
	}
	REQUIRE(cursor_take(in, n, part) == ERR_NONE);
	if (!in_message || frame->left > 0)
		return false;
	frame->prefix_bytes = 0;
	return true;
}

static MUST_USE err_t pass_grpc(struct exchange *exchange, enum direction direction,
				struct cursor *in, struct buf *out)
{
	struct body *body = &exchange->bodies[direction];
	struct cursor part;

	while (in->left > 0) {
		const int flags = body->grpc.prefix_bytes == 0 ? in->at[0] & ~GRPC_WEB_TRAILERS : 0;

		/* Messages are searched one by one, so none may begin with what a secret holds. */
		if (flags > GRPC_COMPRESSED && direction == UP)
			return exchange_deny(exchange, 400, "framing",
					     "its body is not made of gRPC messages");
		if (flags && direction == DOWN && connection_is_bound(exchange->connection))
			return exchange_fail(exchange,
					     "the server sent a compressed gRPC message, which "
					     "cannot be searched for secrets");

		const bool ends_message = take_grpc_part(&body->grpc, in, &part);

		redactor_pass(&body->redactor, part, ends_message, out);
	}
	return ERR_NONE;
}

static void pass_part(struct exchange *exchange, struct cursor in, bool last, struct buf *out)
{
	AUTO_BUF struct buf wide = { 0 };

	redactor_pass(&exchange->bodies[DOWN].redactor, in, last, &wide);
	buf_add_cursor(out, range_trim(&exchange->range, buf_view(&wide)));
	out->failed |= wide.failed;
}

err_t exchange_body(struct exchange *exchange, enum direction direction, struct cursor in,
		    bool last, struct buf *out)
{
	struct body *body = &exchange->bodies[direction];

	body->bytes += in.left;
	if (direction == DOWN && exchange->range.granted) {
		pass_part(exchange, in, last, out);
	} else {
		if (body->grpc.active)
			TRY(pass_grpc(exchange, direction, &in, out));
		redactor_pass(&body->redactor, in, last, out);
	}
	if (direction == UP && body->redactor.found)
		return exchange_block(exchange, &body->redactor.first, "body");
	note_redaction(exchange, &body->redactor);
	return buf_status(out);
}

void exchange_add_redacted(struct exchange *exchange, struct header header, struct buf *scratch,
			   struct buf *out)
{
	buf_truncate(scratch, 0);
	exchange_redact(exchange, header.name, scratch);
	exchange_redact(exchange, header.value, scratch);
	out->failed |= scratch->failed;
	if (scratch->failed)
		return;
	header.name.at = buf_view(scratch).at;
	header.value.at = header.name.at + header.name.left;
	headers_add(out, header);
}

err_t exchange_trailers(struct exchange *exchange, enum direction direction, struct cursor trailers,
			struct buf *out)
{
	/* RFC 9110 section 6.5.1: a server that merged these would act on what was not judged. */
	static const char *const left_out[] = {
		"host",  "content-length", "transfer-encoding", "content-encoding", "connection",
		"range", "trailer",        "accept-encoding",   "upgrade",          NULL,
	};
	AUTO_BUF struct buf scratch = { 0 };
	struct header header;

	while (headers_next(&trailers, &header)) {
		if (direction == UP) {
			TRY(exchange_check(exchange, header.name, "trailer"));
			TRY(exchange_check(exchange, header.value, "trailer"));
		}
		if (!header_is_one_of(&header, left_out))
			exchange_add_redacted(exchange, header, &scratch, out);
	}
	return buf_status(out);
}
