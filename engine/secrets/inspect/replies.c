#include "secrets/inspect/replies.h"

#include <sys/param.h>

err_t replies_init(struct replies *r, struct connection *connection)
{
	*r = (struct replies){ .stage = REPLIES_HEAD,
			       .reader = http_reader_new(HTTP_RESPONSES),
			       .exchange.connection = connection,
			       .writer = HTTP1_WRITER_EMPTY,
			       .socket.passes_extensions = !connection_is_bound(connection),
			       .held.secret = true };
	return r->reader ? ERR_NONE : ERR_MEMORY;
}

void replies_fini(struct replies *r)
{
	exchange_finish(&r->exchange);
	http_reader_free(r->reader);
	http1_writer_fini(&r->writer);
	websocket_fini(&r->socket);
	buf_fini(&r->awaited);
	buf_fini(&r->held);
}

err_t replies_await(struct replies *r, bool is_head)
{
	if (r->stage == REPLIES_UNREAD)
		return ERR_NONE;
	if (r->awaited.len == REPLIES_MAX_AWAITED)
		return ERR_LIMIT;
	buf_add_u8(&r->awaited, is_head);
	return buf_status(&r->awaited);
}

static bool could_be_http(struct cursor start)
{
	return memcmp(start.at, "HTTP/", MIN(start.left, strlen("HTTP/"))) == 0;
}

static MUST_USE err_t pass_head(struct replies *r, struct cursor *in, struct buf *out)
{
	const struct cursor before = *in;
	struct http_piece piece;

	if (in->left == 0)
		return ERR_SHORT;
	r->exchange.is_head = r->awaited.len > 0 && buf_view(&r->awaited).at[0];
	http_reader_expect_no_body(r->reader, r->exchange.is_head);

	const err_t err = http_read(r->reader, in, &piece);

	if (err == ERR_NONE) {
		buf_truncate(&r->held, 0);
		r->exchange.asks_websocket = true;
		TRY(http1_write_response(&r->writer, &r->exchange, piece.head, out));
		r->until_close = piece.head->framing == HTTP_UNTIL_CLOSE;
		r->stage = REPLIES_BODY;
		return ERR_NONE;
	}
	buf_add_cursor(&r->held, before);
	in->left = 0;
	TRY(buf_status(&r->held));

	const bool is_http = could_be_http(buf_view(&r->held));

	if (err == ERR_MEMORY || (err == ERR_SHORT && is_http))
		return err;
	if (is_http && connection_is_bound(r->exchange.connection))
		return exchange_fail(&r->exchange, "the server's response is malformed");
	exchange_redact(&r->exchange, buf_view(&r->held), out);
	r->stage = REPLIES_UNREAD;
	return ERR_NONE;
}

static MUST_USE err_t pass_body(struct replies *r, struct cursor *in, struct buf *out)
{
	struct http_piece piece;
	struct cursor upgrade = { 0 };
	const err_t err = http_read(r->reader, in, &piece);

	if (err == ERR_SYNTAX || err == ERR_LIMIT)
		return exchange_fail(&r->exchange, "the server's response is malformed");
	TRY(err);
	TRY(http1_write_body(&r->writer, &r->exchange, DOWN, &piece, out));
	if (piece.kind != HTTP_END)
		return ERR_NONE;
	if (piece.head->status == 101) {
		(void)http_field_find(piece.head, "Upgrade", &upgrade);
		r->stage = cursor_is_folded(upgrade, "websocket") ? REPLIES_FRAMES : REPLIES_UNREAD;
		return ERR_NONE;
	}
	buf_consume(&r->awaited, piece.head->status >= 200 && r->awaited.len > 0);
	exchange_finish(&r->exchange);
	r->stage = REPLIES_HEAD;
	return ERR_NONE;
}

static MUST_USE err_t pass_frames(struct replies *r, struct cursor bytes, struct buf *out)
{
	buf_add_cursor(&r->held, bytes);
	TRY(buf_status(&r->held));

	struct cursor in = buf_view(&r->held);

	TRY(websocket_pass(&r->socket, &r->exchange, DOWN, &in, out));
	buf_consume(&r->held, r->held.len - in.left);
	return ERR_NONE;
}

err_t replies_pass(struct replies *r, struct cursor in, bool last, struct buf *out)
{
	err_t err = ERR_NONE;

	while (err == ERR_NONE && (r->stage == REPLIES_HEAD || r->stage == REPLIES_BODY))
		err = (r->stage == REPLIES_HEAD ? pass_head : pass_body)(r, &in, out);
	if (err == ERR_REFUSED && r->stage == REPLIES_HEAD)
		http1_write_refusal(&r->exchange, out);
	if (err != ERR_SHORT)
		TRY(err);
	if (r->stage == REPLIES_FRAMES)
		return pass_frames(r, in, out);
	if (r->stage == REPLIES_UNREAD)
		buf_add_cursor(out, in);
	if (r->stage == REPLIES_BODY && r->until_close && last)
		return exchange_body(&r->exchange, DOWN, cursor_of_text(""), true, out);
	return buf_status(out);
}
