/* All that an HTTP reader makes of some bytes, as text that does not depend on how they were cut.
 */
#pragma once

#include "fuzz.h"
#include "wire/http.h"

#include <inttypes.h>

struct http_reading {
	enum http_kind kind;
	size_t step;
	bool no_body;
	bool splice; /* take opaque bytes past the reader, as a relay does */
};

static inline void note_fields(const struct http_field *fields, size_t count, struct buf *out)
{
	REQUIRE(count <= HTTP_MAX_FIELDS);
	for (size_t i = 0; i < count; i++) {
		const struct cursor value = fields[i].value;

		REQUIRE(!memchr(value.at, '\r', value.left) && !memchr(value.at, '\n', value.left));
		buf_add_cursor(out, fields[i].name);
		buf_add_u8(out, ':');
		buf_add_cursor(out, value);
		buf_add_u8(out, '\n');
	}
}

static inline void note_piece(const struct http_piece *piece, struct buf *out)
{
	const struct http_head *head = piece->head;

	if (piece->kind == HTTP_BODY) {
		REQUIRE(piece->body.left > 0 && head->framing != HTTP_NO_BODY);
		buf_add_cursor(out, piece->body);
		return;
	}
	/* Again at the end, where the head must still be there. */
	buf_add_cursor(out, head->method);
	buf_add_cursor(out, head->target);
	buf_add_cursor(out, head->phrase);
	buf_addf(out, " %d %u %u %d %" PRIu64 " %d %d\n", piece->kind, head->status,
		 head->minor_version, head->framing, head->body_bytes, head->keep_alive,
		 head->upgrade);
	note_fields(head->fields, head->field_count, out);
	note_fields(piece->trailers, piece->trailer_count, out);
}

static inline err_t note_part(struct http_reader *reader, struct cursor part, bool splice,
			      struct buf *out)
{
	for (;;) {
		const struct cursor past =
			fuzz_take(&part, splice ? http_reader_opaque_bytes(reader) : 0);
		struct http_piece piece;

		buf_add_cursor(out, past);
		http_reader_skip(reader, past.left);

		const err_t err = http_read(reader, &part, &piece);

		if (err != ERR_NONE) {
			REQUIRE(err != ERR_SHORT || part.left == 0);
			return err;
		}
		note_piece(&piece, out);
	}
}

static inline void http_transcribe(struct http_reading how, struct cursor input, struct buf *out)
{
	struct http_reader *reader = http_reader_new(how.kind);
	err_t err = ERR_SHORT;

	REQUIRE(reader != NULL);
	http_reader_expect_no_body(reader, how.no_body);
	while (input.left > 0 && err == ERR_SHORT)
		err = note_part(reader, fuzz_take(&input, how.step), how.splice, out);
	buf_addf(out, "error %d", err);
	REQUIRE(http_reader_problem(reader) != NULL);
	http_reader_free(reader);
}

static inline void http_require_pieces_equal_whole(struct http_reading how, struct cursor input)
{
	AUTO_BUF struct buf whole = { 0 }, bytes = { 0 }, spliced = { 0 };

	how.step = SIZE_MAX;
	http_transcribe(how, input, &whole);
	how.step = 1;
	http_transcribe(how, input, &bytes);
	how.step = fuzz_step(input);
	how.splice = true;
	http_transcribe(how, input, &spliced);
	REQUIRE(fuzz_same(buf_view(&whole), buf_view(&bytes)));
	REQUIRE(fuzz_same(buf_view(&whole), buf_view(&spliced)));
}
