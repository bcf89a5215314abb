/* A field's name, a line end and a login file: a value comes only out of a string in that file. */
#include "fuzz.h"
#include "secrets/token.h"

void fuzz_one(struct cursor input)
{
	AUTO_BUF struct buf field = { 0 }, value = { 0 };
	struct why why;

	REQUIRE(token_expiry(input) <= UINT32_MAX);
	buf_add_cursor(&field, cursor_field(&input, '\n'));
	if (token_from_json(input, buf_text(&field), &why, &value) == ERR_NONE)
		REQUIRE(value.len + 2 <= input.left);
	else
		REQUIRE(value.len == 0);
}
