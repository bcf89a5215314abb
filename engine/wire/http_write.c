#include "wire/http.h"

static bool is_for_proxy(struct cursor name)
{
	struct cursor prefix;

	return cursor_until(&name, '-', &prefix) == ERR_NONE && cursor_is_folded(prefix, "proxy");
}

/* RFC 9110 section 6.5.1: a server that merged these into the head would act on them unjudged. */
static bool may_trail(struct cursor name)
{
	static const char *const barred[] = { "connection", "content-length",    "host",   "te",
					      "trailer",    "transfer-encoding", "upgrade" };

	for (size_t i = 0; i < COUNT_OF(barred); i++)
		if (cursor_is_folded(name, barred[i]))
			return false;
	return !is_for_proxy(name);
}

static void write_field(struct http_field field, struct buf *out)
{
	buf_add_cursor(out, field.name);
	buf_add_text(out, ": ");
	buf_add_cursor(out, field.value);
	buf_add_text(out, "\r\n");
}

void http_write_request(const struct http_head *head, struct cursor target, struct cursor host,
			struct buf *out)
{
	buf_add_cursor(out, head->method);
	buf_add_text(out, target.left == 0 || target.at[0] == '?' ? " /" : " ");
	buf_add_cursor(out, target);
	buf_add_text(out, head->minor_version == 0 ? " HTTP/1.0\r\n" : " HTTP/1.1\r\n");
	write_field((struct http_field){ cursor_of_text("Host"), host }, out);
	for (size_t i = 0; i < head->field_count; i++) {
		const struct http_field field = head->fields[i];

		if (!cursor_is_folded(field.name, "host") && !is_for_proxy(field.name))
			write_field(field, out);
	}
	buf_add_text(out, "\r\n");
}

void http_write_body(const struct http_piece *piece, struct buf *out)
{
	if (piece->head->framing != HTTP_CHUNKED) {
		if (piece->kind == HTTP_BODY)
			buf_add_cursor(out, piece->body);
	} else if (piece->kind == HTTP_END) {
		buf_add_text(out, "0\r\n");
		for (size_t i = 0; i < piece->trailer_count; i++)
			if (may_trail(piece->trailers[i].name))
				write_field(piece->trailers[i], out);
		buf_add_text(out, "\r\n");
	} else if (piece->body.left > 0) { /* an empty chunk would end the body */
		buf_addf(out, "%zx\r\n", piece->body.left);
		buf_add_cursor(out, piece->body);
		buf_add_text(out, "\r\n");
	}
}

void http_write_reply(unsigned status, const char *reason, const char *type, struct cursor body,
		      struct buf *out)
{
	buf_addf(out,
		 "HTTP/1.1 %u %s\r\nContent-Type: %s\r\nContent-Length: %zu\r\n"
		 "Connection: close\r\n\r\n",
		 status, reason, type, body.left);
	buf_add_cursor(out, body);
}
