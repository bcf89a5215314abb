/* The control API's bodies and queries. What we write as JSON or base64 reads back the same. */
#include "base/text.h"
#include "control/request.h"
#include "fuzz.h"

static void check_exec(struct cursor input)
{
	struct exec_request request = { 0 };
	struct why why;

	if (exec_request_read(input, &why, &request) == ERR_NONE) {
		REQUIRE(request.argv.count > 0 &&
			request.timeout_ms <= EXEC_MAX_TIMEOUT_SECONDS * 1000ULL);
		for (size_t i = 0; i < request.variables.count; i++)
			REQUIRE(strchr(request.variables.items[i], '=') >
				request.variables.items[i]);
	}
	exec_request_fini(&request);
}

static void check_round_trip(struct cursor input)
{
	AUTO_BUF struct buf text = { 0 }, body = { 0 };
	struct exec_request request = { 0 };
	struct why why;

	buf_add_cursor(&text, input);
	buf_add_text(&body, "{\"argv\":[");
	text_add_json(&body, buf_text(&text));
	buf_add_text(&body, "],\"input_base64\":\"");
	text_add_base64(&body, input);
	buf_add_text(&body, "\"}");
	REQUIRE(exec_request_read(buf_view(&body), &why, &request) == ERR_NONE);
	REQUIRE(request.argv.count == 1 && fuzz_same(buf_view(&request.input), input));
	REQUIRE(!strcmp(request.argv.items[0], buf_text(&text)) ||
		strstr(request.argv.items[0], "\xef\xbf\xbd"));
	exec_request_fini(&request);
}

/* No text of the caller's becomes a word of its own before the "--", and some path follows that. */
static void check_flags(struct cursor input)
{
	AUTO_STRINGS struct strings words = { 0 };
	struct why why;
	size_t i = 0;

	if (control_read_flags(input, &why, &words) != ERR_NONE)
		return;
	for (; i < words.count && strcmp(words.items[i], "--") != 0; i++)
		REQUIRE(strncmp(words.items[i], "--", 2) == 0);
	REQUIRE(i + 1 != words.count);
}

void fuzz_one(struct cursor input)
{
	AUTO_BUF struct buf rule = { 0 }, path = { 0 };
	struct port_pair pair;
	struct why why;

	check_exec(input);
	if (control_read_ports(input, PORT_PUBLISH, &why, &pair) == ERR_NONE)
		REQUIRE(pair.from > 0 && pair.to > 0);
	if (control_read_ports(input, PORT_FORWARD, &why, &pair) == ERR_NONE)
		REQUIRE(pair.from > 0 && pair.to > 0);
	check_flags(input);
	check_round_trip(input);
	if (control_read_member(input, "rule", &why, &rule) == ERR_NONE)
		REQUIRE(strlen(buf_text(&rule)) == rule.len);
	if (control_read_path(input, &why, &path) == ERR_NONE)
		REQUIRE(path.len > 0 && strlen(buf_text(&path)) == path.len);
}
