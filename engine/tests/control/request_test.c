#include "control/request.h"

#include "base/text.h"

#include <criterion/criterion.h>

static const char whole[] = "{\"argv\":[\"a\",\"\\\\u0000\"],\"folder\":\"f\",\"env\":{\"K\":\"v="
			    "w\"},\"input_base64\":\"AP8=\","
			    "\"timeout_seconds\":1.5,\"terminal\":{\"rows\":3,\"columns\":65535}}";

static err_t read_exec(struct cursor body, struct why *why)
{
	struct exec_request request = { 0 };
	const err_t err = exec_request_read(body, why, &request);

	exec_request_fini(&request);
	return err;
}

Test(control_request, every_field_is_read)
{
	struct exec_request request = { 0 };
	struct why why;

	cr_assert_eq(exec_request_read(cursor_of_text(whole), &why, &request), ERR_NONE, "%s",
		     why.text);
	cr_expect_str_eq(request.argv.items[1], "\\u0000");
	cr_expect_str_eq(request.variables.items[0], "K=v=w");
	cr_expect_str_eq(buf_text(&request.folder), "f");
	cr_expect(request.has_input && request.input.len == 2 &&
		  !memcmp(buf_text(&request.input), "\0\xff", 2));
	cr_expect_eq(request.timeout_ms, 1500);
	cr_expect(request.terminal && request.rows == 3 && request.columns == 65535);
	exec_request_fini(&request);
}

Test(control_request, every_prefix_is_refused)
{
	struct why why;

	for (size_t len = 0; len < strlen(whole); len++)
		cr_expect_eq(read_exec(cursor_of(whole, len), &why), ERR_SYNTAX, "%zu bytes", len);
}

Test(control_request, a_refusal_names_the_cause)
{
	static const char *const rows[][2] = {
		{ "[]", "object" },
		{ "{\"argv\":[\"a\"]} x", "not valid JSON" },
		{ "{\"argv\":[]}", "at least" },
		{ "{\"argv\":\"a\"}", "list of strings" },
		{ "{\"argv\":[1]}", "list of strings" },
		{ "{\"argv\":[\"a\\u0000b\"]}", "NUL" },
		{ "{\"argv\":[\"a\"],\"argv\":[\"b\"]}", "twice" },
		{ "{\"env\":{\"A\":\"1\",\"A\":\"2\"}}", "twice" },
		{ "{\"env\":{\"A=B\":\"1\"}}", "without =" },
		{ "{\"env\":{\"\":\"1\"}}", "without =" },
		{ "{\"folder\":1}", "folder must be a string" },
		{ "{\"input\":\"\",\"input_base64\":\"\"}", "not both" },
		{ "{\"input_base64\":\"QQ\"}", "base64" },
		{ "{\"input_base64\":\"Q===\"}", "base64" },
		{ "{\"timeout_seconds\":0}", "timeout_seconds" },
		{ "{\"timeout_seconds\":2592001}", "timeout_seconds" },
		{ "{\"terminal\":{\"rows\":65536,\"columns\":1}}", "terminal" },
		{ "{\"cwd\":\"x\"}", "unknown field \"cwd\"" },
	};
	struct why why;

	for (size_t i = 0; i < COUNT_OF(rows); i++) {
		cr_assert_eq(read_exec(cursor_of_text(rows[i][0]), &why), ERR_SYNTAX, "%s",
			     rows[i][0]);
		cr_expect(strstr(why.text, rows[i][1]), "%s: %s", rows[i][0], why.text);
	}
}

Test(control_request, a_path_is_decoded_once)
{
	static const char *const refused[] = { "",        "path=",    "file=a",  "path=a&b",
					       "path=%0", "path=%zz", "path=%00" };
	AUTO_BUF struct buf path = { 0 };
	struct why why;

	cr_assert_eq(control_read_path(cursor_of_text("path=a%2Fb%2520+"), &why, &path), ERR_NONE);
	cr_expect_str_eq(buf_text(&path), "a/b%20+");
	for (size_t i = 0; i < COUNT_OF(refused); i++) {
		buf_fini(&path);
		cr_expect_eq(control_read_path(cursor_of_text(refused[i]), &why, &path), ERR_SYNTAX,
			     "%s", refused[i]);
	}
}

Test(control_request, text_in_an_answer_stays_text)
{
	AUTO_BUF struct buf json = { 0 };

	text_add_json(&json, "\"\\\n\x1b\xff\xc3\xa9");
	cr_expect_str_eq(buf_text(&json), "\"\\\"\\\\\\n\\u001b\\ufffd\xc3\xa9\"");
}
