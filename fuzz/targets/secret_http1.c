/* What the secrets door forwards over HTTP/1.1 parses again, and has values only where they belong.
 */
#include "secret_relay.h"

#include "wire/http.h"

/* Adds the methods, targets, fields and bodies of all requests up to an upgrade. */
static void check_requests(const struct relayed *relayed, struct buf *transcript)
{
	struct http_reader *reader = http_reader_new(HTTP_REQUESTS);
	struct cursor in = buf_view(&relayed->ends.server.out);
	struct http_piece piece;
	size_t uses = 0;
	err_t err;

	REQUIRE(reader);
	while ((err = http_read(reader, &in, &piece)) == ERR_NONE) {
		bool has_value = false;

		if (piece.kind == HTTP_BODY)
			buf_add_cursor(transcript, piece.body);
		if (piece.kind == HTTP_END && piece.head->upgrade)
			break;
		if (piece.kind != HTTP_HEAD)
			continue;
		buf_addf(transcript, "\n%.*s %.*s\n", CURSOR_ARGS(piece.head->method),
			 CURSOR_ARGS(piece.head->target));
		for (size_t i = 0; i < piece.head->field_count; i++) {
			const struct http_field *field = &piece.head->fields[i];

			if (cursor_is_folded(field->name, "authorization"))
				has_value |= holds(field->value, VALUE);
			else
				buf_addf(transcript, "%.*s:%.*s\n", CURSOR_ARGS(field->name),
					 CURSOR_ARGS(field->value));
		}
		uses += has_value;
	}
	REQUIRE(err == ERR_NONE || err == ERR_SHORT || err == ERR_LIMIT);
	REQUIRE(uses <= relayed->uses);
	REQUIRE(!holds(buf_view(transcript), VALUE) && !holds(buf_view(transcript), PLACEHOLDER));
	http_reader_free(reader);
}

void fuzz_one(struct cursor input)
{
	__attribute__((cleanup(relayed_fini))) struct relayed whole = { 0 }, pieces = { 0 };
	AUTO_BUF struct buf whole_text = { 0 }, pieces_text = { 0 };

	if (input.left > INSPECT_BUFFER_BYTES / 16)
		return;
	relay_input(&relay_http1, input, SIZE_MAX, &whole);
	relay_input(&relay_http1, input, fuzz_step(input), &pieces);
	check_requests(&whole, &whole_text);
	check_requests(&pieces, &pieces_text);
	REQUIRE(!holds(buf_view(&whole.ends.job.out), "\n" VALUE));
	REQUIRE(!holds(buf_view(&pieces.ends.job.out), " " VALUE));
	/* Where one read ends decides whether a server's next bytes are an answer or unasked. */
	if (!whole.stopped && !pieces.stopped && whole_text.len == pieces_text.len)
		REQUIRE(fuzz_same(buf_view(&whole_text), buf_view(&pieces_text)));
}
