/* The judgement of a request's head. */
#include "secrets/inspect/exchange.h"

#include "base/text.h"
#include "policy/secrets/presets.h"
#include "secrets/inspect/swap.h"

#include <stdio.h>
#include <sys/param.h>

enum { MAX_RECORDED_PATH_BYTES = 1024, MAX_HINT_BYTES = 256 };

static bool names_destination(const struct connection *connection, struct cursor authority)
{
	struct destination named;
	struct why why;

	return destination_parse(authority, connection->destination.port, &why, &named) ==
		       ERR_NONE &&
	       destination_equal(&named, &connection->destination);
}

/* One server often answers for many hosts, so another name would take the secret elsewhere. */
static MUST_USE err_t check_authority(struct exchange *exchange, const struct request *request)
{
	bool agrees = request->authority.left == 0 ||
		      names_destination(exchange->connection, request->authority);
	size_t hosts = 0;
	struct header header;

	for (struct cursor list = request->headers; headers_next(&list, &header);) {
		if (!cursor_is_folded(header.name, "host"))
			continue;
		hosts++;
		agrees &= names_destination(exchange->connection, header.value);
	}
	if (!agrees || hosts > 1 || (hosts == 0 && request->authority.left == 0))
		return exchange_deny(exchange, 421, "host",
				     "it does not name the host of its connection");
	return ERR_NONE;
}

static struct cursor path_of(struct cursor target)
{
	struct cursor path;

	return cursor_until(&target, '?', &path) == ERR_NONE ? path : target;
}

static bool overrides_method_or_path(struct cursor headers)
{
	static const char *const overrides[] = {
		"x-http-method-override", "x-http-method", "x-method-override",
		"x-original-url",         "x-rewrite-url", NULL,
	};
	struct header header;

	while (headers_next(&headers, &header))
		if (header_is_one_of(&header, overrides))
			return true;
	return false;
}

/* The record holds no path, so only the job's reply names it, with the flag that would allow it. */
static MUST_USE err_t refuse_by_rule(struct exchange *exchange, const char *rule,
				     struct cursor method, const char *path)
{
	struct destination destination = exchange->connection->destination;
	const bool is_unlisted = strcmp(rule, "default") == 0;
	const err_t err =
		exchange_deny(exchange, 403, rule,
			      is_unlisted ? "the host's request rules do not allow it; the 403's "
					    "body gives the --allow-request that would"
					  : "the host's request rules do not allow it");
	AUTO_BUF struct buf wanted = { 0 }, hint = { 0 };
	char host[DESTINATION_TEXT_SIZE];
	struct why why;

	if (exchange->connection->is_plain)
		destination.port = SECRET_DEFAULT_PORT;
	destination_format(&destination, host);
	if (destination.port == SECRET_DEFAULT_PORT)
		*strrchr(host, ':') = '\0';
	buf_addf(&wanted, "%.*s %s%s", CURSOR_ARGS(method), host, path);
	/* In a rule, a * would allow more than this request. */
	if (is_unlisted && wanted.len <= MAX_HINT_BYTES && !strchr(buf_text(&wanted), '*') &&
	    request_rule_check(buf_text(&wanted), &why) == ERR_NONE) {
		buf_add_text(&hint, "; to allow it: --allow-request ");
		text_add_shell_word(&hint, buf_text(&wanted));
	}
	(void)snprintf(exchange->refusal.text, sizeof exchange->refusal.text,
		       "refused: the host's request rules do not allow %.*s (%.128s)%s",
		       MAX_HINT_BYTES, buf_text(&wanted), rule,
		       hint.len / 2 <= MAX_HINT_BYTES ? buf_text(&hint) : "");
	return err;
}

/* Where a host has rules, the server gets the path that they judged. */
static MUST_USE err_t judge_target(struct exchange *exchange, const struct request *request,
				   struct buf *target)
{
	const struct secret_plan *plan = &exchange->connection->vault->plan;
	const struct destination ruled = { exchange->connection->destination.host,
					   exchange->connection->is_plain
						   ? 0
						   : exchange->connection->destination.port };
	const struct cursor path = path_of(request->target);

	if (!secret_plan_has_rules(plan, &ruled)) {
		buf_add_cursor(target, request->target);
		return buf_status(target);
	}
	if (request_path_normalise(path, target) != ERR_NONE ||
	    (exchange->connection->is_plain && !cursor_is(path, buf_text(target))))
		return exchange_deny(exchange, 400, "path",
				     "its path can be read in more than one way");
	if (overrides_method_or_path(request->headers))
		return exchange_deny(exchange, 400, "path",
				     "a header overrides its method or path");

	const char *rule =
		secret_plan_refusing_rule(plan, &ruled, request->method, buf_view(target));

	if (rule)
		return refuse_by_rule(exchange, rule, request->method, buf_text(target));
	buf_add(target, path.at + path.left, request->target.left - path.left);
	return buf_status(target);
}

bool exchange_asks_for_unreadable(struct cursor name)
{
	static const char *const unreadable[] = {
		"accept-encoding",
		"range",
		"if-range",
		"request-range",
		"a-im",
		"grpc-accept-encoding",
		"connect-accept-encoding",
		"sec-websocket-extensions",
		NULL,
	};

	return header_is_one_of(&(struct header){ .name = name }, unreadable);
}

static bool is_left_out(const struct exchange *exchange, const struct header *header)
{
	static const char *const never_sent[] = { "proxy-authorization", "proxy-connection",
						  "http2-settings", NULL };

	/* It would hide the job's messages too. */
	if (cursor_is_folded(header->name, "sec-websocket-extensions"))
		return exchange->connection->vault->plan.secret_count > 0;
	if (cursor_is_folded(header->name, "upgrade"))
		return !cursor_is_folded(header->value, "websocket");
	if (cursor_is_folded(header->name, "te"))
		return !cursor_is_folded(header->value, "trailers");
	return header_is_one_of(header, never_sent) || (connection_is_bound(exchange->connection) &&
							exchange_asks_for_unreadable(header->name));
}

static bool is_bound_to(const struct connection *connection, size_t secret,
			struct cursor header_name)
{
	const struct secret_binding *binding = &connection->vault->plan.secrets[secret];

	return !connection->is_plain && cursor_is_folded(header_name, binding->header) &&
	       secret_binding_covers(binding, &connection->destination);
}

/* One header carries at most one secret. All else that the job wrote in it is searched. */
static MUST_USE err_t add_header(struct exchange *exchange, struct header header, struct buf *out)
{
	AUTO_BUF struct buf swapped = { .secret = true }, rest = { 0 };
	const struct vault *vault = exchange->connection->vault;

	for (size_t i = 0; i < vault->plan.secret_count && !header.has_secret; i++) {
		header.has_secret =
			is_bound_to(exchange->connection, i, header.name) &&
			swap_placeholder(&vault->secrets[i], header.value, &swapped, &rest);
		exchange->secrets_swapped |= (uint32_t)header.has_secret << i;
	}
	TRY(buf_status(&swapped));
	TRY(buf_status(&rest));
	TRY(exchange_check(exchange, header.name, "header"));
	TRY(exchange_check(exchange, header.has_secret ? buf_view(&rest) : header.value, "header"));
	if (header.has_secret)
		header.value = buf_view(&swapped);
	if (cursor_is_folded(header.name, "transfer-encoding") &&
	    !cursor_is_folded(header.value, "chunked"))
		return exchange_deny(exchange, 400, "framing",
				     "its transfer coding is not chunked");
	if (!is_left_out(exchange, &header))
		headers_add(out, header);
	return ERR_NONE;
}

static void ask_for_readable(struct exchange *exchange, const struct request *request,
			     struct buf *headers)
{
	const struct vault *vault = exchange->connection->vault;
	const struct cursor wanted = headers_value(request->headers, "range");
	const struct cursor condition = headers_value(request->headers, "if-range");
	AUTO_BUF struct buf wide = { 0 };

	if (cursor_is(request->method, "GET") &&
	    range_widen(&exchange->range, wanted, vault->longest_bytes * MATCHER_MAX_GROWTH,
			&wide)) {
		headers_add_text(headers, "range", buf_text(&wide));
		if (condition.left > 0)
			headers_add(headers, (struct header){ cursor_of_text("if-range"), condition,
							      false });
	}
	exchange->range_withheld = wanted.left > 0 && !exchange->range.asked && !exchange->is_head;
	headers->failed |= wide.failed;
	headers_add_text(headers, "accept-encoding", "identity");
}

static bool declares_small_body(struct cursor headers)
{
	uint64_t bytes;

	return headers_value(headers, "expect").left == 0 &&
	       cursor_decimal(headers_value(headers, "content-length"), EXCHANGE_GATHER_BYTES,
			      &bytes) == ERR_NONE;
}

err_t exchange_request(struct exchange *exchange, const struct request *request, struct buf *target,
		       struct buf *headers)
{
	const bool has_secrets = exchange->connection->vault->plan.secret_count > 0;
	struct header header;

	/* First, since a refusal of it has no body either. */
	exchange->is_head = cursor_is(request->method, "HEAD");
	TRY(exchange_check(exchange, request->method, "target"));
	TRY(exchange_check(exchange, request->target, "target"));
	TRY(exchange_check(exchange, request->authority, "target"));
	for (struct cursor list = request->headers; headers_next(&list, &header);)
		TRY(add_header(exchange, header, headers));
	if (connection_is_bound(exchange->connection))
		ask_for_readable(exchange, request, headers);
	if (cursor_is(request->method, "CONNECT"))
		return exchange_deny(exchange, 405, "method", "a tunnel cannot be inspected");
	if (!exchange->connection->is_plain)
		TRY(check_authority(exchange, request));
	TRY(judge_target(exchange, request, target));
	/* Normalising joins and decodes, so it can spell what was not there before. */
	if (!cursor_is(request->target, buf_text(target)))
		TRY(exchange_check(exchange, buf_view(target), "target"));

	const struct cursor path = path_of(buf_view(target));

	if (secret_is_model_host(exchange->connection->destination.host.text))
		buf_add(&exchange->model_path, path.at,
			path.left < MAX_RECORDED_PATH_BYTES ? path.left : MAX_RECORDED_PATH_BYTES);
	exchange->asks_websocket =
		cursor_is_folded(headers_value(request->headers, "upgrade"), "websocket");
	exchange->gathers = has_secrets && declares_small_body(request->headers);
	exchange_open_body(exchange, UP, request->headers);
	TRY(buf_status(&exchange->model_path));
	return buf_status(headers);
}
