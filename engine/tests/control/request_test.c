#include "control/request.h"
#include "tests/support/exact.h"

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

Test(control_request, each_switch_is_its_own)
{
	for (int merges = 0; merges < 2; merges++) {
		AUTO_BUF struct buf body = { 0 };
		struct exec_request request = { 0 };
		struct why why;

		buf_addf(
			&body,
			"{\"argv\":[\"a\"],\"input\":\"x\",\"merge_stderr\":%s,\"count_input\":%s}",
			merges ? "true" : "false", merges ? "false" : "true");
		CHECK(exec_request_read(buf_view(&body), &why, &request) == ERR_NONE);
		CHECK(request.merge_stderr == merges && request.count_input == !merges);
		CHECK(cursor_is(buf_view(&request.input), "x"));
		exec_request_fini(&request);
	}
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
		{ "{\"terminal\":{\"rows\":1,\"columns\":-1}}", "terminal must be" },
		{ "{\"terminal\":{\"rows\":1,\"columns\":\"1\"}}", "terminal must be" },
		{ "{\"terminal\":{\"rows\":1,\"columns\":1,\"x\":1}}", "terminal must be" },
		{ "{\"terminal\":{\"rows\":0,\"columns\":0},\"count_input\":true}",
		  "cannot be counted" },
		{ "{\"merge_stderr\":1}", "merge_stderr must be true or false" },
		{ "{\"env\":[]}", "env must be a JSON object of at most 1024 members" },
		{ "{\"env\":{\"A\":1}}", "to strings" },
		{ "{\"input_base64\":1}", "must be a string" },
		{ "{\"input\":\"\\u0000\"}", "binary input as input_base64" },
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

static struct why cause;

/* Each body has ' for ". A row wants what `read` adds to its buffer, or "!" and part of the cause.
 */
static void expect_rows(err_t (*read)(struct cursor, struct buf *), const char *const rows[][2],
			size_t count)
{
	for (size_t i = 0; i < count; i++) {
		AUTO_BUF struct buf body = { 0 }, out = { 0 };

		for (const char *at = rows[i][0]; *at; at++)
			buf_add_u8(&body, *at == '\'' ? '"' : (uint8_t)*at);
		if (read(buf_view(&body), &out) == ERR_NONE)
			expect_text(rows[i][0], buf_text(&out), rows[i][1]);
		else
			expect_true(*rows[i][1] == '!' && strstr(cause.text, rows[i][1] + 1),
				    rows[i][0]);
	}
}

static err_t read_reason(struct cursor body, struct buf *out)
{
	return control_read_member(body, "reason", &cause, out);
}

Test(control_request, a_route_of_one_member_takes_no_other)
{
	static const char *const rows[][2] = {
		{ " ", "" },
		{ "{'reason':'a'}", "a" },
		{ "{'reason':1}", "!reason must be a string" },
		{ "{'why':'a'}", "!unknown field \"why\"; this route takes reason" },
		{ "{", "!not valid JSON" },
	};

	expect_rows(read_reason, rows, COUNT_OF(rows));
}

static err_t read_ports(struct cursor body, struct buf *out)
{
	static const enum port_way ways[] = { PORT_FORWARD, PORT_PUBLISH };

	for (size_t i = 0; i < COUNT_OF(ways); i++) {
		struct port_pair pair;

		TRY(control_read_ports(body, ways[i], &cause, &pair));
		buf_addf(out, "%u:%u ", pair.from, pair.to);
	}
	return ERR_NONE;
}

Test(control_request, either_port_stands_for_both)
{
	static const char *const rows[][2] = {
		{ "{'port':1,'host_port':65535}", "1:65535 65535:1 " },
		{ "{'port':1}", "1:1 1:1 " },
		{ "{'host_port':1}", "1:1 1:1 " },
		{ "", "!port is missing" },
		{ "{'port':0}", "!port must be a number from 1 to 65535" },
		{ "{'host_port':65536}", "!host_port must be" },
		{ "{'ports':1}", "!unknown field \"ports\"" },
		{ "[1]", "!must be a JSON object" },
	};

	expect_rows(read_ports, rows, COUNT_OF(rows));
}

static err_t read_flags(struct cursor body, struct buf *out)
{
	AUTO_STRINGS struct strings words = { 0 };

	TRY(control_read_flags(body, &cause, &words));
	for (size_t i = 0; i < words.count; i++)
		buf_addf(out, "%s ", words.items[i]);
	return ERR_NONE;
}

Test(control_request, no_text_becomes_a_flag_of_its_own)
{
	static const char *const rows[][2] = {
		{ "{'ignored':false}", "" },
		{ "{'allow_sensitive':true,'skip_sensitive':true,'conflict_markers':true}",
		  "--allow-sensitive --skip-sensitive --conflict-markers " },
		{ "{'paths':['-a','b'],'no_merge':true,'ignored':true,'branch':'-x','from':''}",
		  "--no-merge --ignored --branch=-x --from= -- -a b " },
		{ "{'ignored':'yes'}", "!ignored must be true or false" },
		{ "{'branch':true}", "!branch must be a string" },
		{ "{'force':true}", "!there is no field \"force\"" },
		{ "{'paths':[]}", "!one string or more" },
		{ "{'paths':{'a':'b'}}", "!one string or more" },
		{ "{'paths':['a',1]}", "!a list of strings" },
		{ "[]", "!must be a JSON object" },
	};

	expect_rows(read_flags, rows, COUNT_OF(rows));
}
