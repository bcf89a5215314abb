/* A document's tree is bounded and searchable, and a byte order mark changes nothing. */
#include "wire/toml.h"

#include "fuzz.h"

/* NOLINTNEXTLINE(misc-no-recursion): the depth is checked. */
static void write_back(const struct toml *document, const struct toml_value *value, struct buf *out)
{
	const bool table = value->type == TOML_TABLE;

	REQUIRE(value->depth <= TOML_MAX_DEPTH && value->line > 0);
	if (value->type == TOML_STRING) {
		toml_add_string(out, value->text);
		return;
	}
	if (!table && value->type != TOML_ARRAY) {
		buf_add_cursor(out, value->text);
		return;
	}
	if (value->depth > 0)
		buf_add_text(out, table ? "{" : "[");
	for (const struct toml_value *member = value->first; member; member = member->next) {
		const char *key = (const char *)member->key.at;

		if (table) {
			REQUIRE(strlen(key) < member->key.left ||
				toml_get(document, value, key) == member);
			toml_add_string(out, member->key);
			buf_add_text(out, "=");
		}
		write_back(document, member, out);
		if (member->next)
			buf_add_text(out, value->depth > 0 ? "," : "\n");
	}
	if (value->depth > 0)
		buf_add_text(out, table ? "}" : "]");
}

void fuzz_one(struct cursor input)
{
	AUTO_TOML struct toml first = { 0 }, second = { 0 };
	AUTO_BUF struct buf written = { 0 }, again = { 0 };
	struct why why;

	if (toml_read("f", input, &why, &first) != ERR_NONE) {
		REQUIRE(strncmp(why.text, "f:", 2) == 0 && why.text[2] != '0' && !first.root);
		return;
	}
	buf_add_text(&written, "\xef\xbb\xbf");
	buf_add_text(&again, "\xef\xbb\xbf");
	write_back(&first, first.root, &written);
	REQUIRE(toml_read("f", buf_view(&written), &why, &second) == ERR_NONE);
	write_back(&second, second.root, &again);
	REQUIRE(fuzz_same(buf_view(&written), buf_view(&again)));
}
