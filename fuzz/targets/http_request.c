/* Requests read the same in pieces, and what is passed on holds the same messages and no others. */
#include "http_transcript.h"

static void check_url(struct cursor target)
{
	struct http_url url;

	if (http_url_parse(target, &url) != ERR_NONE)
		return;
	REQUIRE(url.scheme.left + strlen("://") + url.authority.left + url.rest.left ==
		target.left);
	REQUIRE(url.authority.left > 0 && !memchr(url.authority.at, '@', url.authority.left));
	REQUIRE(url.rest.left == 0 || url.rest.at[0] == '/' || url.rest.at[0] == '?');
}

/* Writes out what a proxy would send, and apart from that each message's bounds and body. */
static err_t pass_on(struct cursor input, struct buf *sent, struct buf *messages)
{
	struct http_reader *reader = http_reader_new(HTTP_REQUESTS);
	struct http_piece piece;
	struct cursor value;
	err_t err;

	REQUIRE(reader != NULL);
	while ((err = http_read(reader, &input, &piece)) == ERR_NONE) {
		if (piece.kind == HTTP_HEAD) {
			check_url(piece.head->target);
			http_write_request(piece.head, piece.head->target, cursor_of_text("a.test"),
					   sent);
			buf_addf(messages, "<%d %d %d %zu>", piece.head->framing,
				 piece.head->keep_alive, piece.head->upgrade,
				 http_field_find(piece.head, "accept", &value));
		} else {
			http_write_body(&piece, sent);
			buf_add_cursor(messages,
				       piece.kind == HTTP_END ? cursor_of_text("</>") : piece.body);
		}
	}
	http_reader_free(reader);
	return err;
}

void fuzz_one(struct cursor input)
{
	AUTO_BUF struct buf sent = { 0 }, messages = { 0 }, resent = { 0 }, reread = { 0 };

	http_require_pieces_equal_whole((struct http_reading){ .kind = HTTP_REQUESTS }, input);
	check_url(input);
	REQUIRE(pass_on(input, &sent, &messages) != ERR_NONE);

	const err_t err = pass_on(buf_view(&sent), &resent, &reread);

	/* The Host that was added can take a head over a limit. */
	if (err == ERR_LIMIT)
		return;
	REQUIRE(err == ERR_SHORT);
	REQUIRE(fuzz_same(buf_view(&messages), buf_view(&reread)));
	REQUIRE(fuzz_same(buf_view(&sent), buf_view(&resent)));
}
