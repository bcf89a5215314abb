#include "tests/support/bytes.h"
#include "wire/toml.h"

#include <criterion/criterion.h>
#include <inttypes.h>

/* NOLINTNEXTLINE(misc-no-recursion) */
static void show(const struct toml_value *value, struct buf *out)
{
	static const char *const tags[] = { [TOML_FLOAT] = "f:",
					    [TOML_OFFSET_DATE_TIME] = "odt:",
					    [TOML_LOCAL_DATE_TIME] = "ldt:",
					    [TOML_LOCAL_DATE] = "d:",
					    [TOML_LOCAL_TIME] = "t:" };
	const bool table = value->type == TOML_TABLE;

	if (value->type == TOML_STRING) {
		toml_add_string(out, value->text);
	} else if (value->type == TOML_INTEGER || value->type == TOML_BOOLEAN) {
		buf_addf(out, "%s%" PRId64, value->type == TOML_BOOLEAN ? "b:" : "",
			 value->integer);
	} else if (!table && value->type != TOML_ARRAY) {
		buf_addf(out, "%s%s", tags[value->type], (const char *)value->text.at);
	} else {
		buf_add_text(out, table ? "{" : "[");
		for (const struct toml_value *member = value->first; member;
		     member = member->next) {
			buf_addf(out, "%s%s", (const char *)member->key.at, table ? "=" : "");
			show(member, out);
			buf_add_text(out, member->next ? " " : "");
		}
		buf_add_text(out, table ? "}" : "]");
	}
}

/* Reads from a block of exactly that size, so that the sanitizer sees any step past its end. */
static err_t read_exact(struct cursor text, struct why *why, struct buf *tree)
{
	AUTO_TOML struct toml document = { 0 };
	void *copy = malloc(text.left + (text.left == 0));

	cr_assert(copy);
	memcpy(copy, text.at, text.left);

	const err_t err = toml_read("f", cursor_of(copy, text.left), why, &document);

	free(copy);
	if (err == ERR_NONE && tree)
		show(document.root, tree);
	return err;
}

static const char *const valid[][2] = {
	{ "", "{}" },
	{ "\xef\xbb\xbf"
	  "a=1\r\n\r\n# \t\xc3\xa9\r\n\tb \t= 2 # c",
	  "{a=1 b=2}" },
	{ "A-z_09=true\n''=false\n\"x y\".'z' . w=1", "{A-z_09=b:1 =b:0 x y={z={w=1}}}" },
	{ "a=[0,+0,-0,+7,-7,1_0_0,0xfF,0x0_1,0o17,0b101]", "{a=[0 0 0 7 -7 100 255 1 15 5]}" },
	{ "a=[9223372036854775807,-9223372036854775808,0x7fffffffffffffff]",
	  "{a=[9223372036854775807 -9223372036854775808 9223372036854775807]}" },
	{ "a=[0.0,-1.5,1e9,1E+0_1,+1_0.0_9e-09,inf,-nan,99999999999999999999.0]",
	  "{a=[f:0.0 f:-1.5 f:1e9 f:1E+0_1 f:+1_0.0_9e-09 f:inf f:-nan "
	  "f:99999999999999999999.0]}" },
	{ "a=[9999-12-31 ,2024-02-29,2000-02-29,2023-02-28,2023-01-29,0000-01-01]",
	  "{a=[d:9999-12-31 d:2024-02-29 d:2000-02-29 d:2023-02-28 d:2023-01-29 d:0000-01-01]}" },
	{ "a=[23:59:60,00:00:00.9909]", "{a=[t:23:59:60 t:00:00:00.9909]}" },
	{ "a=2024-01-01 19:00:00#\nb=2024-01-01t00:00:00z\nc=2024-01-01T00:00:00.5-23:59",
	  "{a=ldt:2024-01-01 19:00:00 b=odt:2024-01-01t00:00:00z "
	  "c=odt:2024-01-01T00:00:00.5-23:59}" },
	{ "a=\"\\b\\t\\n\\f\\r\\\"\\\\ \\u0000\\u001f\\u007F~'\"",
	  "{a=\"\\u0008\\u0009\\u000a\\u000c\\u000d\\\"\\\\ \\u0000\\u001f\\u007f~'\"}" },
	{ "a=\"\\u0080\\u07ff\\u0800\\ud7ff\\ue000\\uffff\\U00010000\\U0010FFFF\"",
	  "{a=\"\xc2\x80\xdf\xbf\xe0\xa0\x80\xed\x9f\xbf\xee\x80\x80\xef\xbf\xbf\xf0\x90\x80\x80"
	  "\xf4\x8f\xbf\xbf\"}" },
	{ "a='\\n\"#'", "{a=\"\\\\n\\\"#\"}" },
	{ "a=\"\"\"\r\n\nx\\t\r\ny\\ \t\r\n\n  z\"\"\"\"\"",
	  "{a=\"\\u000ax\\u0009\\u000ayz\\\"\\\"\"}" },
	{ "a='''x\\\n''y''''", "{a=\"x\\\\\\u000a''y'\"}" },
	{ "a=[ # c\n\n [],\n{ } , { b.c = 1 , b.d=[2,] } # c\n, ]", "{a=[[] {} {b={c=1 d=[2]}}]}" },
	{ "[ a . b ]\nx=1\n[a]\ny=2\n[c]", "{a={b={x=1} y=2} c={}}" },
	{ "a.b.c=1\n[a.b.d]", "{a={b={c=1 d={}}}}" },
	{ "[a.b.c]\n[a]\nb.d=1", "{a={b={c={} d=1}}}" },
	{ "[[a]]\nx=1\n[[a]]\n[a.b]\n[[a.c]]\nx=2", "{a=[{x=1} {b={} c=[{x=2}]}]}" },
};

Test(toml, reads_each_form)
{
	for (size_t i = 0; i < COUNT_OF(valid); i++) {
		AUTO_BUF struct buf tree = { 0 };
		struct why why = { 0 };

		cr_expect_eq(read_exact(cursor_of_text(valid[i][0]), &why, &tree), ERR_NONE,
			     "%s: %s", valid[i][0], why.text);
		cr_expect_str_eq(buf_text(&tree), valid[i][1]);
	}
}

Test(toml, every_prefix_is_read_or_refused_with_its_line)
{
	for (size_t i = 0; i < COUNT_OF(valid); i++) {
		for (size_t n = 0; n < strlen(valid[i][0]); n++) {
			struct why why;
			const err_t err = read_exact(cursor_of(valid[i][0], n), &why, NULL);

			cr_assert(err == ERR_NONE || (strncmp(why.text, "f:", 2) == 0 &&
						      why.text[2] >= '1' && why.text[2] <= '9'));
		}
	}
}

#define NO_VALUE "this value is not a number, a date, true or false; "

static void expect_refusal(struct cursor text, const char *start)
{
	struct why why = { 0 };

	cr_expect_neq(read_exact(text, &why, NULL), ERR_NONE, "%.60s", (const char *)text.at);
	cr_expect(strncmp(why.text, start, strlen(start)) == 0, "%.60s gave %s",
		  (const char *)text.at, why.text);
}

Test(toml, names_the_line_and_the_cause)
{
	static const char *const rows[][2] = {
		{ "\xff\xfe", "f:1: the file is UTF-16" },
		{ "\xfe\xff", "f:1: the file is UTF-16" },
		{ "\n\r\n# \xe9", "f:3: this line is not UTF-8" },
		{ "a=1\rb=2", "f:1: a line ends in CR alone" },
		{ "\n#\x1f", "f:2: remove the control character U+001F" },
		{ "a='\x7f'", "f:1: remove the control character U+007F" },
		{ "\n\n=1", "f:3: a key should be here; write" },
		{ "a.=1", "f:1: a key should be here; write" },
		{ "\xc2\xa0"
		  "a=1",
		  "f:1: a key should be here, but" },
		{ "a: 1", "f:1: a key must be followed by '='" },
		{ "a=\n1", "f:1: a value is missing" },
		{ "a=[1,,]", "f:1: a value is missing" },
		{ "a=\xe2\x80\x9cx\xe2\x80\x9d", "f:1: a value cannot start with" },
		{ "a=1 b=2", "f:1: the line should end here" },
		{ "a=1;", "f:1: this value is not" },
		{ "[a]x", "f:1: the line should end here" },
		{ "a=\"\"\"x\"\"\"\"\"\"", "f:1: the line should end here" },
		{ "a=\"x\ny\"", "f:1: a string is not closed; add the missing \"" },
		{ "a='x", "f:1: a string is not closed; add the missing '" },
		{ "\na='''x\n\n", "f:2: a string is not closed; add the missing '''" },
		{ "a=\"C:\\dir\"", "f:1: unknown escape" },
		{ "a=\"x\\\ny\"", "f:1: unknown escape" },
		{ "a=\"\"\"x\\ y\"\"\"", "f:1: unknown escape" },
		{ "a=\"\\u123\"", "f:1: this escape needs 4" },
		{ "a=\"C:\\Users\"",
		  "f:1: this escape needs 8 hexadecimal digits; write a backslash" },
		{ "a=True", "f:1: " NO_VALUE "write true and false in lower" },
		{ "a=[FALSE]", "f:1: " NO_VALUE "write true and false in lower" },
		{ "a=[1,\nb = 2", "f:2: " NO_VALUE "if it is a key, close the list" },
		{ "a=b\nc = 2", "f:1: " NO_VALUE "put text in" },
		{ "a=\"\\U0000123\"", "f:1: this escape needs 8" },
		{ "a=\"\\ud800\"", "f:1: this escape names no" },
		{ "a=\"\\udfff\"", "f:1: this escape names no" },
		{ "a=\"\\U00110000\"", "f:1: this escape names no" },
		{ "a=9223372036854775808", "f:1: this number does not fit" },
		{ "a=-9223372036854775809", "f:1: this number does not fit" },
		{ "a=18446744073709551617", "f:1: this number does not fit" },
		{ "a=0x10000000000000000", "f:1: this number does not fit" },
		{ "a=[\n1\n2]", "f:3: a ',' or ']' is missing in the list that opens on line 1" },
		{ "\na=[1,\n\n", "f:2: a ',' or ']' is missing in the list that opens on line 2" },
		{ "a={b=1\n}", "f:1: a ',' or '}' is missing" },
		{ "a={b=1,}", "f:1: a key should be here" },
		{ "[a", "f:1: a table's name must be followed by ']'" },
		{ "[[a]", "f:1: a table's name must be followed by ']]'" },
		{ "\na=1\n'a'=2", "f:3: this key was already defined on line 2" },
		{ "[a.b]\n[a]\n[a]", "f:3: this key was already defined on line 2" },
	};

	for (size_t i = 0; i < COUNT_OF(rows); i++)
		expect_refusal(cursor_of_text(rows[i][0]), rows[i][1]);
	expect_refusal(cursor_of("a\0", 2), "f:1: the file is UTF-16");
	expect_refusal(cursor_of("\0a", 2), "f:1: the file is UTF-16");
	expect_refusal(cursor_of("\0\0", 2), "f:1: remove the control character U+0000");
}

Test(toml, refuses_to_define_anything_twice)
{
	static const char *const rows[] = {
		"a=1\na.b=2",   "a={}\na.b=1",       "a={}\n[a.b]",
		"a={}\n[a]",    "a=[]\n[[a]]",       "a=[{}]\n[a.b]",
		"[a]\n[[a]]",   "[[a]]\n[a]",        "a.b=1\n[a]",
		"[a.b]\n[[a]]", "[a.b]\n[a]\nb.c=1", "[[a.b]]\n[a]\nb.c=1",
		"a={b=1,b=2}",  "a={b={},b.c=2}",    "[a.b.c]\n[a]\nb.d=1\n[a.b]",
	};

	for (size_t i = 0; i < COUNT_OF(rows); i++) {
		struct why why = { 0 };

		cr_expect_eq(read_exact(cursor_of_text(rows[i]), &why, NULL), ERR_SYNTAX, "%s",
			     rows[i]);
		cr_expect(strstr(why.text, "already defined"), "%s gave %s", rows[i], why.text);
	}
}

Test(toml, refuses_what_only_looks_like_a_number_or_a_time)
{
	static const char *const words[] = {
		"x024-01-01",
		"2024-01",
		"2024-01-",
		"2024-x1-01",
		"2024-01-x1",
		"0o",
		"0b",
		"-inf0",
		"e1",
		"x0:00:00",
		"00:x0:00",
		"00:00:x0",
		":00:00",
		"00::00",
		"2024-01-01T00:00:00+",
		"2024-01-01T00:00:00x",
		"2024-01-01T00:00:00+01:00x",
		"2024-01-01T00:00",
		"-01-01",
		"2024--01",
		"True",
		"deny",
		"01",
		"1__0",
		"_1",
		"1_",
		"0x",
		"0xg",
		"0o8",
		"0b2",
		"+0x1",
		"--1",
		"+",
		"1a",
		"1.",
		".1",
		"1.e1",
		"1e",
		"1e+",
		"1e1.0",
		"1.a",
		"1ea",
		"01.0",
		"1.0x",
		"Inf",
		"2024-13-01",
		"2024-00-01",
		"2024-01-00",
		"2024-01-32",
		"2024-04-31",
		"2024-02-30",
		"2023-02-29",
		"2022-02-29",
		"1900-02-29",
		"2024-1-01",
		"202401-01",
		"2024-0101",
		"24:00:00",
		"00:60:00",
		"00:00:61",
		"00:00",
		"0000:00",
		"00:0000",
		"00:00:00.",
		"00:00:00.a",
		"00:00:00.1a",
		"00:00:00Z",
		"2024-01-01T",
		"2024-01-0100:00:00",
		"2024-01-01x",
		"2024-01-01T00:00:00+24:00",
		"2024-01-01T00:00:00+01",
		"2024-01-01T00:00:0001:00",
		"2024-01-01T00:00:00Zx",
	};

	for (size_t i = 0; i < COUNT_OF(words); i++) {
		AUTO_BUF struct buf text = { 0 };

		buf_addf(&text, "a = %s\n", words[i]);
		expect_refusal(buf_view(&text), "f:1: this value is not a number");
	}
}

Test(toml, depth_has_a_limit)
{
	for (size_t depth = TOML_MAX_DEPTH; depth <= TOML_MAX_DEPTH + 1; depth++) {
		const err_t want = depth > TOML_MAX_DEPTH ? ERR_LIMIT : ERR_NONE;
		AUTO_BUF struct buf lists = { 0 }, dots = { 0 };
		struct why why;

		buf_add_text(&lists, "a=");
		add_repeated(&lists, "[", depth);
		add_repeated(&lists, "]", depth);
		add_repeated(&dots, "a.", depth - 1);
		buf_add_text(&dots, "a=1");
		cr_expect_eq(read_exact(buf_view(&lists), &why, NULL), want);
		cr_expect_eq(read_exact(buf_view(&dots), &why, NULL), want);
	}
}

Test(toml, size_has_a_limit)
{
	AUTO_BUF struct buf text = { 0 };
	struct why why;

	memset(buf_reserve(&text, TOML_MAX_BYTES + 1), '\x01', TOML_MAX_BYTES + 1);
	buf_commit(&text, TOML_MAX_BYTES);
	cr_expect_eq(read_exact(buf_view(&text), &why, NULL), ERR_SYNTAX);
	buf_commit(&text, 1);
	expect_refusal(buf_view(&text), "f:1: the file is larger than 16 MiB");
}

Test(toml, the_count_of_values_has_a_limit)
{
	AUTO_BUF struct buf text = { 0 };

	buf_add_text(&text, "a=[");
	add_repeated(&text, "[],", TOML_MAX_VALUES - 2);
	buf_add_text(&text, "\n1,\n2]");
	expect_refusal(buf_view(&text), "f:3: the file has more than 1048576 values");
}

Test(toml, keeps_lines_and_finds_keys)
{
	AUTO_TOML struct toml document = { 0 };
	struct why why;

	cr_assert_eq(
		toml_read("f", cursor_of_text("s='''\n\n'''\n[t]\na=[\n\n7]"), &why, &document),
		ERR_NONE);

	const struct toml_value *table = toml_get(&document, document.root, "t");
	const struct toml_value *list = toml_get(&document, table, "a");

	cr_expect(document.root->line == 1 && table->line == 4 && list->line == 5);
	cr_expect_eq(list->first->line, 7);
	cr_expect_null(toml_get(&document, document.root, "a"));
	cr_expect_str_eq(toml_type_name(list->type), "a list");
}
