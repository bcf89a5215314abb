/* The lines of a trace. What its events mean for a draft is in learn_test.c. */
#include "base/text.h"
#include "learn/trace_reader.h"
#include "tests/support/exact.h"

#define EVENT(type) "{\"type\":\"" type "\"}\n"
#define CUT_OFF "the trace is cut off"

/* The refusal or the warnings must hold `wanted`, and there must be none if it is empty. */
static void expect_told(struct cursor text, size_t piece_bytes, const char *wanted)
{
	AUTO_TRACE_READER struct trace_reader reader = { 0 };
	AUTO_STRINGS struct strings warnings = { 0 };
	struct why why = { "" };
	err_t err = ERR_NONE;

	for (size_t at = 0; at < text.left && err == ERR_NONE; at += piece_bytes)
		err = trace_reader_add(&reader,
				       cursor_of(text.at + at, piece_bytes < text.left - at
								       ? piece_bytes
								       : text.left - at),
				       &why);
	err = err ?: trace_reader_end(&reader, &why, &warnings);

	const char *told = err ? why.text : warnings.count > 0 ? warnings.items[0] : "";

	cr_expect(warnings.count <= 1 && (*wanted ? strstr(told, wanted) != NULL : !*told),
		  "%.*s\ngave   %s\nwanted %s", (int)(text.left % 200), text.at, told, wanted);
}

Test(trace_reader, what_is_wrong_is_told_however_the_bytes_come)
{
	static const char *const rows[][2] = {
		{ EVENT("run.start") EVENT("run.end") EVENT("run.start") EVENT("run.end"), "" },
		{ "\xef\xbb\xbf{\"v\":1,\"type\":\"x\"}\r\n \n{\"type\":\"x\"}", "" },
		{ EVENT("run.start"), CUT_OFF },
		{ EVENT("connection.attempt"), CUT_OFF },
		{ EVENT("run.start") EVENT("run.start") EVENT("run.end"), CUT_OFF },
		{ EVENT("record.gap") EVENT("run.end"), CUT_OFF },
		{ EVENT("run.end") "{\"ty", CUT_OFF },
		{ "\nx\n" EVENT("x") "{\"type\":1}\n", "skipped: 2, the first being line 2" },
		{ "[\n" EVENT("x"), "skipped: 1, the first being line 1" },
		{ EVENT("x") "{\"v\":0,\"type\":\"x\"}\n", "line 2 has an unknown version" },
		{ " [\n", "a JSON array" },
		{ "[{\"type\":\"x\"}]", "a JSON array" },
		{ "{\r\n\"type\":\"x\"\r\n}", "spread over lines" },
		{ "{\"type\":\"x\"}\r{\"type\":\"x\"}\r", "end in CR alone" },
		{ "a\rb", "holds no events" },
		{ "{}\r\n[\n", "holds no events" },
	};

	for (size_t i = 0; i < COUNT_OF(rows); i++)
		for (size_t piece_bytes = 1; piece_bytes <= 256; piece_bytes *= 4)
			expect_told(cursor_of_text(rows[i][0]), piece_bytes, rows[i][1]);
}

Test(trace_reader, a_line_has_at_most_1_mib)
{
	for (int over = 0; over < 2; over++) {
		AUTO_BUF struct buf text = { 0 };

		buf_addf(&text, "%-*s\n" EVENT("x"), (1 << 20) + over, "{\"type\":\"x\"}");
		expect_told(buf_view(&text), 100000, over ? "skipped: 1," : "");
	}
}

Test(trace_reader, it_gives_up_after_16_mib_unless_it_has_met_an_event)
{
	AUTO_FREE char *zeros = calloc(16 << 20, 1);
	struct why why;

	for (int has_event = 0; has_event < 2; has_event++) {
		AUTO_TRACE_READER struct trace_reader reader = { 0 };

		CHECK(!trace_reader_add(&reader, cursor_of_text(has_event ? EVENT("x") : ""),
					&why));
		CHECK(!trace_reader_add(&reader, cursor_of(zeros, 16 << 20), &why));
		CHECK(!trace_reader_add(&reader, BYTES("x"), &why));
		CHECK(trace_reader_add(&reader, BYTES("x"), &why) ==
		      (has_event ? ERR_NONE : ERR_SYNTAX));
	}
}

Test(trace_reader, the_last_run_says_whether_it_is_a_trace)
{
	AUTO_TRACE_READER struct trace_reader reader = { 0 };
	struct why why;

	CHECK(!trace_reader_add(
		&reader, BYTES("{\"type\":\"run.start\",\"command\":\"trace\"}\n" EVENT("run.end")),
		&why));
	CHECK(reader.is_trace);
	CHECK(!trace_reader_add(&reader, BYTES("{\"type\":\"run.start\",\"command\":\"guard\"}\n"),
				&why));
	CHECK(!reader.is_trace);
}
