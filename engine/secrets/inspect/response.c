/* The judgement of a response's head. */
#include "secrets/inspect/exchange.h"

#include <inttypes.h>

enum { SWITCHING = 101, PARTIAL = 206, UNAUTHORIZED = 401, UNSATISFIABLE = 416 };

/* Whether a header of a response says that its body is anything but the plain content. */
static bool hides_content(const struct header *header, unsigned status)
{
	static const char *const codings[] = { "content-encoding", "connect-content-encoding",
					       NULL };

	if (header_is_one_of(header, codings))
		return header->value.left > 0 && !cursor_is_folded(header->value, "identity");
	if (cursor_is_folded(header->name, "transfer-encoding"))
		return !cursor_is_folded(header->value, "chunked");
	return status == SWITCHING && cursor_is_folded(header->name, "sec-websocket-extensions");
}

static MUST_USE err_t check_readable(struct exchange *exchange, struct cursor headers,
				     struct buf *content_range)
{
	const unsigned status = exchange->status;
	struct header header;

	if (exchange->is_head || status == 204 || status == 304 ||
	    (status < 200 && status != SWITCHING))
		return ERR_NONE;
	for (struct cursor list = headers; headers_next(&list, &header);)
		if (hides_content(&header, status))
			return exchange_fail(exchange,
					     "the server encoded its response, so it cannot be "
					     "searched for secrets");
	if (status != PARTIAL)
		return ERR_NONE;
	if (!exchange->range.asked ||
	    range_grant(&exchange->range, headers_value(headers, "content-range"), content_range))
		return exchange_fail(exchange,
				     "the server sent a part of its response that could hold a "
				     "piece of a secret; fetch it whole");
	if (exchange->range.keep == 0)
		exchange->status = UNSATISFIABLE;
	return buf_status(content_range);
}

/* Makes a header true of the part that the job gets. False if it cannot be. */
static bool fit_to_part(const struct exchange *exchange, struct cursor content_range,
			struct buf *number, struct header *header)
{
	static const char *const digests[] = { "content-md5", "content-digest", NULL };
	const bool is_length = cursor_is_folded(header->name, "content-length");

	if (is_length || cursor_is(header->name, ":status")) {
		buf_truncate(number, 0);
		buf_addf(number, "%" PRIu64, is_length ? exchange->range.keep : exchange->status);
		header->value = buf_view(number);
	} else if (cursor_is_folded(header->name, "content-range")) {
		header->value = content_range;
	}
	return !header_is_one_of(header, digests);
}

static bool offers_what_is_withheld(const struct exchange *exchange, const struct header *header)
{
	return connection_is_bound(exchange->connection) &&
	       cursor_is_folded(header->name, "accept-ranges") &&
	       (exchange->connection->is_plain || exchange->range_withheld ||
		!cursor_is_folded(header->value, "bytes"));
}

err_t exchange_response(struct exchange *exchange, unsigned status, struct cursor headers,
			struct buf *out)
{
	const struct connection *connection = exchange->connection;
	AUTO_BUF struct buf scratch = { 0 }, content_range = { 0 }, number = { 0 };
	struct header header;

	exchange->status = status;
	if (status == UNAUTHORIZED)
		connection_record_rejections(exchange->connection, exchange->secrets_swapped);
	if (status == SWITCHING && (connection_is_bound(connection) || !connection->is_plain) &&
	    !(exchange->asks_websocket &&
	      cursor_is_folded(headers_value(headers, "upgrade"), "websocket")))
		return exchange_fail(exchange,
				     "the server switched to a protocol that cannot be read");
	if (connection_is_bound(connection))
		TRY(check_readable(exchange, headers, &content_range));
	exchange_open_body(exchange, DOWN, headers);
	while (headers_next(&headers, &header))
		if (!offers_what_is_withheld(exchange, &header) &&
		    (!exchange->range.granted ||
		     fit_to_part(exchange, buf_view(&content_range), &number, &header)))
			exchange_add_redacted(exchange, header, &scratch, out);
	TRY(buf_status(&number));
	return buf_status(out);
}
