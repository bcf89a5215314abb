#include "agent/settings.h"
#include "base/text.h"
#include "tests/support/exact.h"

Test(settings, the_format_goes_by_the_last_ending)
{
	CHECK(settings_format_of("a.toml.json") == SETTINGS_JSON);
	CHECK(settings_format_of("a.toml") == SETTINGS_TOML);
	CHECK(settings_format_of("a.json/b") == SETTINGS_NONE);
	CHECK(settings_format_of("json") == SETTINGS_NONE);
}

/* NULL is wanted of a text that is refused. */
static void expect_rewritten(enum settings_format format, const char *text, const char *wanted)
{
	AUTO_JSON cJSON *settings = NULL;
	AUTO_BUF struct buf out = { 0 };
	const err_t err =
		settings_read(format, cursor_of_text(text), &(struct why){ "" }, &settings);

	expect_true(wanted ? err == ERR_NONE : err == ERR_SYNTAX && !settings, text);
	if (settings)
		settings_write(format, settings, &out);
	expect_text(text, buf_text(&out), wanted ?: "");
}

Test(settings, json_is_one_object_with_comments_outside_its_strings)
{
	static const char *const rows[][2] = {
		{ "", "{\n}\n" },
		{ "\xef\xbb\xbf // none\n /* nor", "{\n}\n" },
		{ "{/* \" */\"a\": // \"\n1}", "{\n\t\"a\":\t1\n}\n" },
		{ "{\"a\":\"//\\\"/*\\\\\"/**/}", "{\n\t\"a\":\t\"//\\\"/*\\\\\"\n}\n" },
		{ "[]", NULL },
		{ "1", NULL },
		{ "{", NULL },
	};

	for (size_t i = 0; i < COUNT_OF(rows); i++)
		expect_rewritten(SETTINGS_JSON, rows[i][0], rows[i][1]);
}

Test(settings, toml_keeps_each_kind_of_value)
{
	static const char *const rows[][2] = {
		{ "", "" },
		{ "a=0x10\nb=1.50\nc=1979-05-27\nd=[true,false,[]]\n'e.f'='{workspace}'",
		  "a = 16\nb = 1.50\nc = 1979-05-27\nd = [true, false, []]\n"
		  "\"e.f\" = \"{workspace}\"\n" },
		{ "t.u.v=1\nt.u.w=2\na-_=1\n[[l]]\nx=1\n['s s']",
		  "a-_ = 1\nl = [{x = 1}]\n\n[t]\nu = {v = 1, w = 2}\n\n[\"s s\"]\n" },
		{ "a=", NULL },
		{ "a=\"\\u0000\"", NULL },
		{ "t.\"\\u0000\"=1", NULL },
	};

	for (size_t i = 0; i < COUNT_OF(rows); i++)
		expect_rewritten(SETTINGS_TOML, rows[i][0], rows[i][1]);
}

Test(settings, a_boolean_of_toml_is_one_of_json)
{
	AUTO_JSON cJSON *settings = NULL;

	CHECK(!settings_read(SETTINGS_TOML, BYTES("a=true\nb=false"), &(struct why){ "" },
			     &settings));
	CHECK(cJSON_IsTrue(json_member(settings, "a")) &&
	      cJSON_IsFalse(json_member(settings, "b")));
}

Test(settings, a_profiles_tables_are_merged_and_its_other_values_replace)
{
	const struct settings_marks marks = { "/w", "cut-01234567890123456789" };
	AUTO_JSON cJSON *settings = cJSON_Parse("{\"t\":{\"a\":1,\"b\":1},\"l\":{},\"n\":1}");
	AUTO_TOML struct toml profile = { 0 };
	struct why why;

	cr_assert(!toml_read("",
			     BYTES("t.b='{placeholder}'\nl=['{placeholder_end}']\n"
				   "n.'{workspace}/x'='{other}'"),
			     &why, &profile));
	CHECK(settings_set(settings, profile.root, &marks) == ERR_NONE);

	AUTO_FREE char *text = cJSON_PrintUnformatted(settings);

	expect_text("the settings", text,
		    "{\"t\":{\"a\":1,\"b\":\"cut-01234567890123456789\"},"
		    "\"l\":[\"01234567890123456789\"],\"n\":{\"/w/x\":\"{other}\"}}");
}
