#include "tests/support/bytes.h"
#include "tests/support/exact.h"
#include "wire/json.h"

#include <errno.h>

static err_t read_json(struct cursor text)
{
	AUTO_JSON cJSON *json = NULL;
	struct why why;
	const err_t err = json_read(text, &why, &json);

	cr_expect_eq(json != NULL, err == ERR_NONE);
	return err;
}

static void expect_all(const char *const *texts, err_t want)
{
	for (; *texts; texts++)
		cr_expect_eq(read_json(cursor_of_text(*texts)), want, "%s", *texts);
}
#define EXPECT_ALL(want, ...) expect_all((const char *const[]){ __VA_ARGS__, NULL }, want)

Test(json, what_the_standard_allows_is_read)
{
	EXPECT_ALL(ERR_NONE, "0", "\xef\xbb\xbf {}\r\n", "[true,false,null,-0,10.01,1E+02,2e-007]",
		   "\"\\\"\\\\\\/\\b\\f\\n\\r\\t\\u00e9\\uD83D\\ude00\"", "\"\\\\u0000\\\\uZZZZ\"",
		   "\"\xff\x7f\"", "{\"a\":{\"a\":1},\"A\":[{\"a\":1},{\"a\":2}]}");
}

Test(json, what_only_cjson_allows_is_not)
{
	EXPECT_ALL(ERR_SYNTAX, "\"a\\uZZZZb\"", "\"a\\u000Gb\"", "{\"a\\u 123\":1}", "\"\\u12\"",
		   "\"\\x41\"", "\"\\ud800\"", "\"a\nb\"", "[\1 1]", "01", "-01", "1.", "-.5",
		   "1.e1", "1e", "+1", "e1", "{} {}", "{}x", "[1,]", "truefalse", "[]]",
		   "\xef\xbb\xbf\xef\xbb\xbf{}");
	cr_expect_eq(read_json(BYTES("\"a\0b\"")), ERR_SYNTAX);
	cr_expect_eq(read_json(BYTES("{}\0")), ERR_SYNTAX);
}

Test(json, what_readers_differ_over_is_refused)
{
	EXPECT_ALL(ERR_REFUSED, "\"a\\u0000b\"", "\"\\\\\\u0000\"", "{\"\\u0000\":1}",
		   "{\"a\":1,\"b\":2,\"a\":1}", "[0,{\"b\":{\"a\":1,\"\\u0061\":2}}]");
}

/* Each number is its own line, and each key that of its member. */
Test(json, a_value_is_found_on_its_line)
{
	const struct cursor text =
		BYTES("\xef\xbb\xbf{\"1\":[ "
		      "],\r\n\"2\":\"[,{\\\"\",\n\n\t\"4\":\n[5e0,{},\n6],\"6\":{\n}}");
	AUTO_JSON cJSON *root = json_or_null(text);
	const cJSON *list = json_member(root, "4"), *member;

	cr_expect_eq(json_line(text, root, root), 1);
	cJSON_ArrayForEach(member, root)
		cr_expect_eq(json_line(text, root, member), (size_t)(*member->string - '0'));
	cr_expect_eq(json_line(text, root, list->child), 5);
	cr_expect_eq(json_line(text, root, list->child->prev), 6);
}

Test(json, no_prefix_is_a_value)
{
	const struct cursor whole = BYTES("{\"a\\u00e9\":[-1.5e3,true,\"\\\\\"]}");

	for (size_t len = 0; len <= whole.left; len++)
		cr_expect_eq(read_json(cursor_of(whole.at, len)),
			     len < whole.left ? ERR_SYNTAX : ERR_NONE, "%zu", len);
}

Test(json, depth_is_bounded_and_width_is_not)
{
	for (size_t depth = JSON_MAX_DEPTH; depth <= JSON_MAX_DEPTH + 1; depth++) {
		AUTO_BUF struct buf text = { 0 };

		add_repeated(&text, "[", depth - 1);
		add_repeated(&text, "{},", 100);
		buf_add_text(&text, "\"[\"");
		add_repeated(&text, "]", depth - 1);
		cr_expect_eq(read_json(buf_view(&text)),
			     depth > JSON_MAX_DEPTH ? ERR_SYNTAX : ERR_NONE);
	}
}

Test(json, a_member_is_given_only_in_the_form_asked_for)
{
	AUTO_JSON cJSON *json = json_or_null(BYTES("{\"t\":\"x\",\"n\":7,\"f\":1.5,\"m\":-1}"));
	uint64_t number = 0;

	cr_expect_str_eq(json_text(json, "t", ""), "x");
	cr_expect(!json_text(json, "T", NULL) && !json_text(json, "n", NULL));
	cr_expect(json_whole(json_member(json, "n"), 7, &number) && number == 7);
	for (const char *key = "tnfm?"; *key; key++)
		cr_expect_not(json_whole(json_member(json, (char[]){ *key, 0 }), 6, &number));
}

Test(json, each_refusal_names_its_cause)
{
	static const char *const rows[][2] = {
		{ "\"\\x41\"", "bad escape" },
		{ "\"\x1f\"", "bad escape" },
		{ "\"a", "bad escape" },
		{ "\"\\u123\"", "bad escape" },
		{ "\"\\u1234", "bad escape" },
		{ "\"\\01234\"", "bad escape" },
		{ "[x", "stray" },
		{ "-", "stray" },
		{ "01", "stray" },
		{ "1.", "stray" },
		{ "[1e-+1]", "stray" },
		{ "x", "stray" },
		{ " \r\n", "it is empty" },
		{ "\n[\r\n1,\n]\n\n", "comma or bracket near line 4" },
		{ "[1\n2]", "near line 2" },
		{ "[\n", "near line 1" },
		{ "[\n1, // c\n2]", "line 2 has a comment" },
		{ "\n\n\"a\nb\"", "a string on line 3 has" },
		{ "[\n\u201ca\u201d]", "line 2 has a stray character, a bad number or text without "
				       "\"quotes\" (there is a curly quote" },
		{ "\xff\xfe[", "the file is UTF-16" },
		{ "1 1", "one whole value" },
		{ "[\"\\u0000\"", "one whole value" },
		{ "{\"b\":1,\"b\":2,\"a\":3,\"c\":4}", "\"b\" is given twice" },
	};
	AUTO_JSON cJSON *lax = json_of_refused(BYTES("{\"a\":0,\"a\":1}"));
	AUTO_JSON cJSON *list = json_or_null(BYTES("[\" \",\"\\u1234\",1e+01]"));
	cJSON *json = NULL;
	uint64_t number = 1;
	struct why why;

	for (size_t i = 0; i < COUNT_OF(rows); i++) {
		errno = ENOMEM;
		CHECK(json_read(cursor_of_text(rows[i][0]), &why, &json) != ERR_NONE);
		expect_part(rows[i][0], why.text, rows[i][1]);
	}
	CHECK(json_read(BYTES("\0"), &why, &json) == ERR_SYNTAX && strstr(why.text, "holds a NUL"));
	CHECK(json_whole(json_member(lax, "a"), 0, &number) && number == 0);
	CHECK(list && !json_member(list, "a") && !json_or_null(BYTES("01")));
	expect_text("otherwise", json_text(lax, "a", "none"), "none");
}
