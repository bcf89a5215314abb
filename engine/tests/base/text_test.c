#include "base/say.h"
#include "base/text.h"
#include "tests/support/bytes.h"

#include <errno.h>
#include <fnmatch.h>

static int place_in(const char *list, int c)
{
	return c && strchr(list, c) ? (int)(strchr(list, c) - list) : -1;
}

Test(text, each_byte_is_in_its_ascii_classes_and_no_others)
{
	for (int c = 0; c <= UINT8_MAX; c++) {
		const int upper = place_in("ABCDEFGHIJKLMNOPQRSTUVWXYZ", c);
		const int lower = upper >= 0 ? 'a' + upper : c;
		const uint8_t byte = (uint8_t)c;

		cr_assert(ascii_is_digit(byte) == (place_in("0123456789", c) >= 0) &&
				  ascii_is_letter(byte) ==
					  (place_in("abcdefghijklmnopqrstuvwxyz", lower) >= 0) &&
				  ascii_lower(byte) == lower &&
				  ascii_hex_value(byte) == place_in("0123456789abcdef", lower),
			  "byte %d", c);
	}
}

Test(text, any_pattern_of_a_list_may_match_the_whole_text)
{
	cr_expect(text_matches_any(BYTES("a"), "a *.b", 0));
	cr_expect(text_matches_any(BYTES("x.b"), "a *.b", 0));
	cr_expect_not(text_matches_any(BYTES("x.B"), "a *.b", 0));
	cr_expect(text_matches_any(BYTES("x.B"), "a *.b", FNM_CASEFOLD));
	cr_expect_not(text_matches_any(BYTES("ab"), "a *.b", 0));
	cr_expect_not(text_matches_any(BYTES("a\0"), "a *", 0));
	cr_expect_not(text_matches_any(BYTES(""), "", 0));
}

Test(text, utf8_is_read_at_each_boundary_and_no_prefix_is)
{
	static const struct {
		const char *bytes;
		uint32_t point;
	} rows[] = {
		{ "\x7f", 0x7f },
		{ "\xc2\x80", 0x80 },
		{ "\xdf\xbf", 0x7ff },
		{ "\xe0\xa0\x80", 0x800 },
		{ "\xed\x9f\xbf", 0xd7ff },
		{ "\xee\x80\x80", 0xe000 },
		{ "\xef\xbf\xbf", 0xffff },
		{ "\xf0\x90\x80\x80", 0x10000 },
		{ "\xf4\x8f\xbf\xbf", 0x10ffff },
	};

	for (size_t i = 0; i < COUNT_OF(rows); i++) {
		struct cursor in = cursor_of_text(rows[i].bytes);
		uint32_t point = 0;

		for (size_t len = 0; len < in.left; len++) {
			struct cursor prefix = cursor_of(in.at, len);

			cr_assert_eq(text_read_utf8(&prefix, &point), len ? ERR_SYNTAX : ERR_SHORT);
			cr_assert_eq(prefix.left, len);
		}
		cr_assert_eq(text_read_utf8(&in, &point), ERR_NONE);
		cr_assert(point == rows[i].point && in.left == 0, "row %zu", i);
	}
}

Test(text, overlong_forms_and_surrogates_are_refused)
{
	static const char *const rows[] = {
		"\x80",         "\xc1\xbf",     "\xe0\x9f\xbf",     "\xf0\x8f\xbf\xbf",
		"\xed\xa0\x80", "\xed\xbf\xbf", "\xf4\x90\x80\x80", "\xf8\x90\x80\x80",
		"\xc2\x7f",     "\xc2\xc0",
	};

	for (size_t i = 0; i < COUNT_OF(rows); i++) {
		struct cursor in = cursor_of_text(rows[i]);

		cr_expect_eq(text_read_utf8(&in, &(uint32_t){ 0 }), ERR_SYNTAX, "row %zu", i);
	}
}

Test(text, what_could_steer_a_terminal_is_spelt_out)
{
	static const char *const rows[][2] = {
		{ " ~\xc2\xa0\xe2\x80\xa7\xe2\x80\xaf", " ~\xc2\xa0\xe2\x80\xa7\xe2\x80\xaf" },
		{ "\x1b[2J\r\n\x1f\x7f", "\\x1b[2J\\x0d\\x0a\\x1f\\x7f" },
		{ "\xc2\x9f\xff", "\\xc2\\x9f\\xff" },
		{ "\xd8\x9c\xe2\x80\x8e\xe2\x80\x8f", "\\xd8\\x9c\\xe2\\x80\\x8e\\xe2\\x80\\x8f" },
		{ "\xe2\x80\xa8\xe2\x80\xae\xe2\x80\xac",
		  "\\xe2\\x80\\xa8\\xe2\\x80\\xae\\xe2\\x80\\xac" },
		{ "\xe2\x81\xa6\xe2\x81\xa9", "\\xe2\\x81\\xa6\\xe2\\x81\\xa9" },
	};
	struct buf out = { 0 };

	for (size_t i = 0; i < COUNT_OF(rows); i++) {
		text_add_safe(&out, cursor_of_text(rows[i][0]));
		cr_expect(drained(&out, cursor_of_text(rows[i][1])), "row %zu", i);
	}
	say_add_line(&out, "a\nb");
	cr_expect(drained(&out, BYTES("postern: a\\x0ab\n")));
}

static void add_point(struct buf *out, uint32_t point)
{
	const unsigned more = (unsigned)((point >= 0x80) + (point >= 0x800));

	buf_add_u8(out, (uint8_t)(more ? (0xff80U >> more | point >> 6 * more) : point));
	for (unsigned i = more; i-- > 0;)
		buf_add_u8(out, (uint8_t)(0x80 | (point >> 6 * i & 0x3f)));
}

/* The runs of code points below U+3000 that `write` does not pass on as they are. */
static void expect_escaped(void (*write)(struct buf *, struct cursor), const char *wanted)
{
	AUTO_BUF struct buf runs = { 0 };
	bool in_run = false;

	for (uint32_t point = 0; point < 0x3000; point++) {
		AUTO_BUF struct buf in = { 0 }, out = { 0 };

		add_point(&in, point);
		write(&out, buf_view(&in));
		if (in_run != (out.len > in.len + 2))
			buf_addf(&runs, in_run ? "%x " : "%x-", point - in_run);
		in_run = out.len > in.len + 2;
	}
	cr_expect_str_eq(buf_text(&runs), wanted);
}

static void add_whole_json(struct buf *out, struct cursor text)
{
	text_add_cut_json(out, text, SIZE_MAX);
}

Test(text, no_other_code_point_is_escaped)
{
	expect_escaped(text_add_safe, "0-1f 7f-9f 61c-61c 200e-200f 2028-202e 2066-2069 ");
	expect_escaped(add_whole_json, "0-1f 22-22 5c-5c 7f-9f 61c-61c 200e-2069 ");
}

Test(text, a_json_string_holds_any_bytes_and_is_cut_between_characters)
{
	static const struct {
		const char *text;
		size_t most_bytes;
		const char *json;
	} rows[] = {
		{ "abc", 4, "\"abc\"" },        { "abc", 3, "\"ab...\"" },
		{ "abc", 1, "\"...\"" },        { "a\nb", 3, "\"a\\n...\"" },
		{ "\nabc", 5, "\"\\nab...\"" }, { "\xc3\xa9z", 2, "\"\xc3\xa9...\"" },
	};
	struct buf out = { 0 };

	for (size_t i = 0; i < COUNT_OF(rows); i++) {
		AUTO_BUF struct buf line = { 0 };

		buf_add_text(&line, "key:");
		text_add_cut_json(&line, cursor_of_text(rows[i].text), rows[i].most_bytes);
		cr_expect_str_eq(buf_text(&line) + strlen("key:"), rows[i].json);
	}
	text_add_json(&out, "a\"\\\n\x1b\xffz\xc3\xa9");
	cr_expect(drained(&out, BYTES("\"a\\\"\\\\\\n\\u001b\\ufffdz\xc3\xa9\"")));
}

Test(text, a_word_has_letters_digits_and_its_marks_only)
{
	cr_expect(text_is_word(BYTES("aZ09-."), "-.") && text_is_word(BYTES("-"), "-"));
	cr_expect_not(text_is_word(BYTES(""), "-") || text_is_word(BYTES("a\0"), "-") ||
		      text_is_word(BYTES("_a"), "-") || text_is_word(BYTES("a_"), "-"));
	cr_expect(text_is_variable_name(BYTES("_1")) && text_is_variable_name(BYTES("a")));
	cr_expect_not(text_is_variable_name(BYTES("1a")) || text_is_variable_name(BYTES("a-")) ||
		      text_is_variable_name(BYTES("")));
}

Test(text, base64_is_read_strictly_or_loosely)
{
	/* NULL is for a text that is refused. */
	static const struct {
		const char *text, *strict, *loose;
	} rows[] = {
		{ "", "", "" },
		{ "cA==", "p", "p" },
		{ "cG8=", "po", "po" },
		{ "+/+/dA==", "\xfb\xff\xbft", "\xfb\xff\xbft" },
		{ "cG8", NULL, "po" },
		{ "cG9zc", NULL, "pos" },
		{ " cG8", NULL, "po" },
		{ "cG\r\n9z\t ", NULL, "pos" },
		{ "c===", NULL, "" },
		{ "cA=A", NULL, NULL },
		{ "cA==cA==", NULL, NULL },
		{ "cG9-", NULL, NULL },
	};

	for (size_t i = 0; i < COUNT_OF(rows); i++)
		for (int loose = 0; loose < 2; loose++) {
			AUTO_BUF struct buf out = { 0 };
			const char *wanted = loose ? rows[i].loose : rows[i].strict;
			const err_t err = (loose ? text_read_loose_base64 : text_read_base64)(
				cursor_of_text(rows[i].text), &out);

			cr_expect(wanted ? !err && !strcmp(buf_text(&out), wanted)
					 : err == ERR_SYNTAX,
				  "%s, loose %d", rows[i].text, loose);
		}
	cr_expect_eq(text_read_loose_base64(BYTES("c\0"), &(struct buf){ 0 }), ERR_SYNTAX);
}

Test(text, bytes_are_written_as_hex_and_base64)
{
	static const char *const rows[][2] = {
		{ "", "" },
		{ "p", "cA==" },
		{ "po", "cG8=" },
		{ "pos", "cG9z" },
		{ "\xfb\xff\xbft", "+/+/dA==" },
	};
	struct buf out = { 0 };

	for (size_t i = 0; i < COUNT_OF(rows); i++) {
		text_add_base64(&out, cursor_of_text(rows[i][0]));
		cr_expect(drained(&out, cursor_of_text(rows[i][1])), "%s", rows[i][1]);
	}
	text_add_hex(&out, BYTES("\0\x9a\xf1"));
	cr_expect(drained(&out, BYTES("009af1")));
}

Test(text, sizes_change_unit_at_1024)
{
	static const struct {
		uint64_t bytes;
		const char *text;
	} rows[] = { { 0, "0 B" },
		     { 1023, "1023 B" },
		     { 1024, "1.0 KiB" },
		     { 1536, "1.5 KiB" },
		     { 1U << 20, "1.0 MiB" },
		     { 1U << 31, "2.0 GiB" },
		     { 1ULL << 50, "1024.0 TiB" } };
	struct buf out = { 0 };

	for (size_t i = 0; i < COUNT_OF(rows); i++) {
		text_add_size(&out, rows[i].bytes);
		cr_expect(drained(&out, cursor_of_text(rows[i].text)), "%s", rows[i].text);
	}
}

Test(text, a_shell_word_is_quoted_only_where_it_must_be)
{
	static const char *const rows[][2] = {
		{ "a.test:22", "a.test:22" }, { "", "''" },
		{ "*.test", "'*.test'" },     { "a $(b)", "'a $(b)'" },
		{ "it's", "'it'\\''s'" },
	};
	struct buf out = { 0 };

	for (size_t i = 0; i < COUNT_OF(rows); i++) {
		text_add_shell_word(&out, rows[i][0]);
		cr_expect(drained(&out, cursor_of_text(rows[i][1])), "%s", rows[i][1]);
	}
}

Test(text, distance_counts_edits_in_words_of_up_to_64_bytes)
{
	AUTO_BUF struct buf word = { 0 };

	cr_expect_eq(text_distance("allow", "alow"), 1);
	cr_expect_eq(text_distance("deny", "xdanys"), 3);
	cr_expect(text_distance("", "ab") == 2 && text_distance("ab", "") == 2);
	add_repeated(&word, "a", 64);
	cr_expect_eq(text_distance(buf_text(&word), buf_text(&word)), 0);
	buf_add_text(&word, "a");
	cr_expect_eq(text_distance(buf_text(&word), buf_text(&word) + 1), 64);
	cr_expect_eq(text_distance(buf_text(&word) + 1, buf_text(&word)), 64);
}

Test(why, a_reason_may_quote_itself_is_cut_and_keeps_errno)
{
	struct why why;

	errno = ENOENT;
	why_format_errno(&why, "no %s", "file");
	why_format(&why, "line %d: %s", 3, why.text);

	const int kept = errno;

	cr_assert_eq(kept, ENOENT);
	cr_assert_str_eq(why.text, "line 3: no file: No such file or directory");
	why_format(&why, "%2000d", 1);
	cr_assert_eq(strlen(why.text), sizeof why.text - 1);
}
