/* The first line is a value and the rest a stream. Pieces equal whole, and no form survives. */
#include "base/text.h"
#include "fuzz.h"
#include "secrets/inspect/redactor.h"

static void redact(const struct matcher *matcher, struct cursor in, size_t step, struct buf *out)
{
	struct redactor redactor = { .matcher = matcher };

	while (in.left > 0)
		redactor_pass(&redactor, fuzz_take(&in, step), false, out);
	redactor_pass(&redactor, in, true, out);
	redactor_fini(&redactor);
}

static void check_pieces(const struct matcher *matcher, struct cursor stream)
{
	AUTO_BUF struct buf whole = { 0 }, pieces = { 0 }, bytes = { 0 };

	redact(matcher, stream, SIZE_MAX, &whole);
	redact(matcher, stream, fuzz_step(stream), &pieces);
	redact(matcher, stream, 1, &bytes);
	REQUIRE(whole.len == stream.left);
	REQUIRE(fuzz_same(buf_view(&whole), buf_view(&pieces)));
	REQUIRE(fuzz_same(buf_view(&whole), buf_view(&bytes)));
	for (size_t i = 0; i < stream.left; i++)
		REQUIRE(buf_view(&whole).at[i] == stream.at[i] || buf_view(&whole).at[i] == '*');
}

/* Whatever surrounds a value, it is found there, and in the hex or base64 of it all. */
static void check_forms(const struct matcher *matcher, struct cursor value, struct cursor stream)
{
	AUTO_BUF struct buf raw = { 0 }, hex = { 0 }, base64 = { 0 };
	struct match match;

	buf_add_cursor(&raw, fuzz_take(&stream, stream.left / 2));
	buf_add_cursor(&raw, value);
	buf_add_cursor(&raw, stream);
	text_add_hex(&hex, buf_view(&raw));
	text_add_base64(&base64, buf_view(&raw));
	REQUIRE(matcher_find(matcher, buf_view(&raw), true, &match) == FOUND_MATCH);
	REQUIRE(matcher_find(matcher, buf_view(&hex), true, &match) == FOUND_MATCH);
	REQUIRE(matcher_find(matcher, buf_view(&base64), true, &match) == FOUND_MATCH);
}

void fuzz_one(struct cursor input)
{
	enum { MAX_VALUE_BYTES = 64, MAX_STREAM_BYTES = 3000 };
	struct matcher *matcher = matcher_new();
	struct cursor value;

	REQUIRE(matcher);
	if (cursor_until(&input, '\n', &value) == ERR_NONE && value.left <= MAX_VALUE_BYTES &&
	    input.left <= MAX_STREAM_BYTES && matcher_add(matcher, value, 0) == ERR_NONE) {
		check_pieces(matcher, input);
		check_forms(matcher, value, input);
	}
	matcher_free(matcher);
}
