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

Test(line, a_value_ends_where_its_text_or_list_does)
{
	static const char *const rows[][2] = {
		{ ",\"k\":1}", "1" },
		{ ",\"k\":12,\"l\":2}", "12" },
		{ ",\"k\":[]}", "" },
		{ ",\"k\":[1,2],\"l\":[3]}", "1,2" },
		{ ",\"k\":\"\\\\\",\"l\":\"\"}", "\\\\" },
		{ ",\"k\":\"\\\"}[\"}", "\\\"}[" },
		{ ",\"kk\":1,\"l\":2,\"k\":3}", "3" },
		{ ",k\":1}", NULL },
		{ ",\"\":1}", NULL },
		{ ",\"k\":}", NULL },
		{ ",\"k\":\"open}", NULL },
	};
	struct cursor value;

	for (size_t i = 0; i < COUNT_OF(rows); i++) {
		const bool found = line_find(cursor_of_text(rows[i][0]), "k", &value);

		cr_expect(rows[i][1] ? found && cursor_is(value, rows[i][1]) : !found, "%s",
			  rows[i][0]);
	}
}

Test(line, each_part_of_the_head_is_needed)
{
	static const char *const changes[][2] = {
		{ "{", "{" },
		{ "\"v\":1", "\"v\":2" },
		{ "12", "x" },
		{ "\"ts\":\"now\",", "" },
		{ ",\"run\":\"job\"", "" },
		{ ",\"type\":\"a.b\"", "" },
		{ "\"ts\":\"", "" },
		{ "}", "]" },
	};

	for (size_t i = 0; i < COUNT_OF(changes); i++) {
		AUTO_BUF struct buf line = { 0 };
		struct line_head head;

		buf_add_text(
			&line,
			"{\"v\":1,\"seq\":12,\"ts\":\"now\",\"run\":\"job\",\"type\":\"a.b\"}");
		replace(&line, changes[i][0], changes[i][1]);
		cr_expect_eq(line_read_head(buf_view(&line), &head) == ERR_NONE, i == 0, "%zu", i);
		cr_expect_eq(line_has_type(buf_view(&line), "a.b"), i == 0);
		cr_expect_not(line_has_type(buf_view(&line), "a"));
	}
}

static err_t note_length(struct cursor line, void *lengths)
{
	buf_addf(lengths, "%zu ", line.left);
	return line.left == 5 ? ERR_CLOSED : ERR_NONE;
}

Test(line, a_stream_is_cut_into_lines_of_up_to_16_mib)
{
	static const char piece[1 << 16];
	AUTO_BUF struct buf lengths = { 0 };
	struct line_feed feed = { note_length, &lengths, { 0 } };

	OK(line_feed_add(BYTES("a\n\nb"), &feed));
	OK(line_feed_add(BYTES("c\n"), &feed));
	cr_expect_eq(line_feed_add(BYTES("12345\nnot read\n"), &feed), ERR_CLOSED);
	for (int over = 0; over < 2; over++) {
		OK(line_feed_add(cursor_of(piece, sizeof piece), &feed));
		cr_expect(over || feed.partial.capacity < 1 << 20, "a short line takes little");
		OK(line_feed_add(cursor_of(piece, sizeof piece), &feed));

		const uint8_t *store = feed.partial.store;

		for (int i = 2; i < 256; i++)
			OK(line_feed_add(cursor_of(piece, sizeof piece), &feed));
		cr_expect_eq(feed.partial.store, store, "a long one is held once");
		cr_expect_eq(line_feed_add(cursor_of_text(over ? "x\n" : "\n"), &feed),
			     over ? ERR_LIMIT : ERR_NONE);
	}
	cr_expect_str_eq(buf_text(&lengths), "1 0 2 5 16777216 ");
	buf_fini(&feed.partial);
	feed.partial.failed = true;
	cr_expect_eq(line_feed_add(BYTES("a"), &feed), ERR_MEMORY);
}

Test(line, a_phrase_takes_each_kind_of_value)
{
	static const char *const rows[][2] = {
		{ "{no} {yes} {#zero} {#most} {#less} {#text}",
		  "false true 0 B 9223372036854775808 -1 a b" },
		{ "{zero} {list}|{$list}|{$text}", "0 a b, 2|'a b' 2|a b" },
		{ "<{none}> <{addresses}> <{@}> <{null}>", "<> <::1> <> <>" },
		{ "a[ {absent} {yes}][ {yes}] {", "a true {" },
	};
	const struct cursor line =
		BYTES("{\"type\":\"job.stop\",\"no\":false,\"yes\":true,\"zero\":0,\"less\":-1,"
		      "\"most\":9223372036854775808,\"text\":\"a b\",\"list\":[\"a b\",2],"
		      "\"none\":[],\"addresses\":[\"::1\"],\"null\":null,\"port\":1}");
	AUTO_BUF struct buf text = { 0 };

	for (size_t i = 0; i < COUNT_OF(rows); i++) {
		buf_truncate(&text, 0);
		OK(record_describe_as(line, rows[i][0], &text));
		cr_expect_str_eq(buf_text(&text), rows[i][1]);
	}
	text.failed = true;
	cr_expect_eq(record_describe(line, &text), ERR_MEMORY);
}
