#include "record/describe.h"
#include "tests/support/record.h"

Test(line, any_bytes_become_printable_json)
{
	static const char *const rows[][2] = {
		{ "", "" },
		{ " plain~é😀", " plain~é😀" },
		{ "\"\\\n", "\\\"\\\\\\n" },
		{ "\x1b[2J\x1f\x7f", "\\u001b[2J\\u001f\\u007f" },
		{ "\xc2\x9b\xe2\x80\xae\xd8\x9c", "\\u009b\\u202e\\u061c" },
		{ "\xff\xc0\x80z", "\\ufffd\\ufffd\\ufffdz" },
	};

	for (size_t i = 0; i < COUNT_OF(rows); i++) {
		AUTO_BUF struct buf line = { 0 };
		struct cursor value;

		line_text(&line, "k", rows[i][0]);
		buf_add_u8(&line, '}');
		cr_assert(line_find(buf_view(&line), "k", &value));
		cr_expect(cursor_is(value, rows[i][1]), "%s", buf_text(&line));
	}
}

Test(line, a_cut_text_is_bounded_as_it_is_written)
{
	AUTO_BUF struct buf line = { 0 };

	line_cut_text(&line, "a", "1234567", 8);
	line_cut_text(&line, "b", "12345678", 8);
	line_cut_text(&line, "c", "\1\1\1\1\1\1\1", 8);
	cr_expect_str_eq(buf_text(&line),
			 ",\"a\":\"1234567\",\"b\":\"1234567...\",\"c\":\"\\u0001\\u0001...\"");
}

Test(line, text_cannot_pose_as_a_field)
{
	char *items[] = { (char[]){ "x," }, (char[]){ "wall" }, (char[]){ "],\"wall\":1" } };
	AUTO_BUF struct buf line = { 0 };
	struct cursor value;

	line_text(&line, "command", ",\"wall\":\"files\"\\");
	line_list(&line, "argv", &(struct strings){ .items = items, .count = COUNT_OF(items) });
	line_number(&line, "walls", UINT64_MAX);
	cr_expect_not(line_find(buf_view(&line), "wall", &value));
	line_flag(&line, "wall", false);
	cr_expect_not(line_find(buf_view(&line), "wall", &value), "it has no end yet");
	buf_add_u8(&line, '}');
	cr_expect(line_find(buf_view(&line), "wall", &value) && cursor_is(value, "false"));
	cr_expect(line_find(buf_view(&line), "walls", &value) &&
		  cursor_is(value, "18446744073709551615"));
	cr_expect(line_find(buf_view(&line), "argv", &value) &&
		  cursor_is(value, "\"x,\",\"wall\",\"],\\\"wall\\\":1\""));
}

Test(line, no_prefix_has_a_head)
{
	static const char line[] =
		"{\"v\":1,\"seq\":12,\"ts\":\"now\",\"run\":\"job\",\"type\":\"a.b\"}";
	struct line_head head;

	for (size_t len = 0; len < sizeof line - 1; len++)
		cr_assert_eq(line_read_head(cursor_of(line, len), &head), ERR_SYNTAX, "%zu", len);
	cr_expect_eq(line_read_head(cursor_of(line, sizeof line), &head), ERR_SYNTAX);
	OK(line_read_head(cursor_of_text(line), &head));
	cr_expect(head.seq == 12 && cursor_is(head.ts, "now") && cursor_is(head.type, "a.b"));
}

Test(line, events_are_described_for_people)
{
	static const char *const rows[][2] = {
		{ "{\"type\":\"policy.deny\",\"host\":\"::1\",\"port\":80,\"rule\":\"r\","
		  "\"reason\":\"no\",\"hint\":\"--allow x\"}",
		  "denied [::1]:80: no (rule: r); to allow it: --allow x" },
		{ "{\"type\":\"policy.deny\",\"host\":\"a\",\"port\":1,\"rule\":\"r\",\"reason\":"
		  "\"no\","
		  "\"hint\":\"\"}",
		  "denied a:1: no (rule: r)" },
		{ "{\"type\":\"connection.close\",\"host\":\"a\",\"port\":1,\"bytes_up\":5,"
		  "\"bytes_down\":2048}",
		  "closed a:1: 5 B up, 2.0 KiB down" },
		{ "{\"type\":\"process.start\",\"argv\":[\"sh\",\"a b\"]}", "started sh 'a b'" },
		{ "{\"type\":\"process.exit\",\"signal\":9}", "the job was killed by signal 9" },
		{ "{\"type\":\"dns.result\",\"host\":\"a\",\"addresses\":[]}",
		  "a resolves to nothing" },
		{ "{\"type\":\"connection.attempt\"}", "" },
		{ "{\"v\":1,\"type\":\"new.kind\",\"a\":[1,2],\"b\":true}",
		  "new.kind a=1, 2 b=true" },
	};
	AUTO_BUF struct buf text = { 0 };

	for (size_t i = 0; i < COUNT_OF(rows); i++) {
		buf_truncate(&text, 0);
		OK(record_describe(cursor_of_text(rows[i][0]), &text));
		cr_expect_str_eq(buf_text(&text), rows[i][1]);
	}
	cr_expect_eq(record_describe(cursor_of_text("{\"type\":1}"), &text), ERR_SYNTAX);
	cr_expect_eq(record_describe(cursor_of_text("{\"type\":\"a\""), &text), ERR_SYNTAX);
}
