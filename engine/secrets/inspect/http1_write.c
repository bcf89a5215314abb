#include "secrets/inspect/http1_write.h"

void http1_writer_fini(struct http1_writer *w)
{
	buf_fini(&w->headers_in);
	buf_fini(&w->headers_out);
	buf_fini(&w->scratch);
}

err_t http1_load_fields(struct http1_writer *w, const struct http_field *fields, size_t count)
{
	buf_truncate(&w->headers_in, 0);
	buf_truncate(&w->headers_out, 0);
	buf_truncate(&w->scratch, 0);
	headers_add_fields(&w->headers_in, fields, count);
	return buf_status(&w->headers_in);
}

err_t http1_write_response(struct http1_writer *w, struct exchange *exchange,
			   const struct http_head *head, struct buf *out)
{
	TRY(http1_load_fields(w, head->fields, head->field_count));
	TRY(exchange_response(exchange, head->status, buf_view(&w->headers_in), &w->headers_out));
	buf_addf(out, "HTTP/1.%u %03u ", head->minor_version, exchange->status);
	if (exchange->status == head->status)
		exchange_redact(exchange, head->phrase, out);
	buf_add_text(out, "\r\n");
	headers_write(buf_view(&w->headers_out), out);
	return ERR_NONE;
}

err_t http1_write_body(struct http1_writer *w, struct exchange *exchange, enum direction direction,
		       const struct http_piece *piece, struct buf *out)
{
	const bool last = piece->kind == HTTP_END;
	const struct cursor bytes = last ? cursor_of_text("") : piece->body;

	if (piece->head->framing != HTTP_CHUNKED)
		return exchange_body(exchange, direction, bytes, last, out);
	TRY(http1_load_fields(w, piece->trailers, last ? piece->trailer_count : 0));
	TRY(exchange_body(exchange, direction, bytes, last, &w->scratch));
	TRY(exchange_trailers(exchange, direction, buf_view(&w->headers_in), &w->headers_out));
	if (w->scratch.len > 0) {
		buf_addf(out, "%zx\r\n", w->scratch.len);
		buf_add_cursor(out, buf_view(&w->scratch));
		buf_add_text(out, "\r\n");
	}
	if (last) {
		buf_add_text(out, "0\r\n");
		headers_write(buf_view(&w->headers_out), out);
	}
	return ERR_NONE;
}

void http1_write_refusal(const struct exchange *exchange, struct buf *out)
{
	AUTO_BUF struct buf body = { 0 };

	buf_addf(&body, "postern: %s\n", exchange->refusal.text);
	http_write_reply(exchange->refusal.status, "Stopped by Postern", "text/plain",
			 buf_view(&body), out);
}
