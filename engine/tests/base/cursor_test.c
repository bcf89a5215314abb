#include "base/cursor.h"
#include "tests/support/bytes.h"

Test(cursor, numbers_are_big_endian)
{
	struct cursor c = BYTES("\x81"
				"\x82\3"
				"\x84\5\6\7"
				"\x88\1\2\3\4\5\6\7");
	uint8_t u8 = 0;
	uint16_t u16 = 0;
	uint32_t u32 = 0;
	uint64_t u64 = 0;

	cr_assert(cursor_u8(&c, &u8) == ERR_NONE && u8 == 0x81);
	cr_assert(cursor_u16(&c, &u16) == ERR_NONE && u16 == 0x8203);
	cr_assert(cursor_u32(&c, &u32) == ERR_NONE && u32 == 0x84050607);
	cr_assert(cursor_u64(&c, &u64) == ERR_NONE && u64 == 0x8801020304050607);
	cr_assert_eq(c.left, 0);
}

Test(cursor, every_prefix_of_a_value_is_short_and_moves_nothing)
{
	for (size_t len = 0; len < 8; len++) {
		struct cursor c = cursor_of("12345678", len), taken = { 0 };
		const char *text = NULL;
		uint64_t u64 = 7;

		cr_assert(len >= 1 || cursor_u8(&c, &(uint8_t){ 0 }) == ERR_SHORT);
		cr_assert(len >= 2 || cursor_u16(&c, &(uint16_t){ 0 }) == ERR_SHORT);
		cr_assert(len >= 4 || cursor_u32(&c, &(uint32_t){ 0 }) == ERR_SHORT);
		cr_assert_eq(cursor_u64(&c, &u64), ERR_SHORT);
		cr_assert_eq(cursor_copy(&c, len + 1, &u64), ERR_SHORT);
		cr_assert_eq(cursor_take(&c, len + 1, &taken), ERR_SHORT);
		cr_assert_eq(cursor_skip(&c, SIZE_MAX), ERR_SHORT);
		cr_assert_eq(cursor_until(&c, '8', &taken), ERR_SHORT);
		cr_assert_eq(cursor_string(&c, &text), ERR_SHORT);
		cr_assert(!cursor_eat(&c, "12345678"));
		cr_assert(c.left == len && u64 == 7 && !taken.at && !text);
	}
}

Test(cursor, a_null_cursor_is_an_empty_one)
{
	struct cursor c = { 0 }, taken;
	char text[] = "x";

	cr_assert_eq(cursor_take(&c, 0, &taken), ERR_NONE);
	cr_assert_eq(cursor_until(&c, 0, &taken), ERR_SHORT);
	cr_assert(cursor_is(c, "") && cursor_is_folded(c, "") && cursor_eat(&c, ""));
	cr_assert(cursor_to_text(c, 1, text) == ERR_NONE && text[0] == '\0');
}

Test(cursor, separators_and_prefixes_are_passed_over)
{
	struct cursor c = BYTES("ab,,c\0de"), part = { 0 };
	const char *text = "";

	cr_assert(cursor_until(&c, ',', &part) == ERR_NONE && cursor_is(part, "ab"));
	cr_assert(cursor_until(&c, ',', &part) == ERR_NONE && part.left == 0);
	cr_assert(cursor_string(&c, &text) == ERR_NONE && strcmp(text, "c") == 0);
	cr_assert(!cursor_eat(&c, "e") && cursor_eat(&c, "d") && cursor_is(c, "e"));
}

Test(cursor, comparisons_take_the_whole_text)
{
	cr_assert(!cursor_is(BYTES("ab"), "a") && !cursor_is(BYTES("a"), "ab"));
	cr_assert(!cursor_is(BYTES("ab"), "aB") && !cursor_is(BYTES("a\0"), "a"));
	cr_assert(cursor_is_folded(BYTES("aZ"), "Az") && !cursor_is_folded(BYTES("aZ"), "A"));
	cr_assert(!cursor_is_folded(BYTES("@"), "`") && !cursor_is_folded(BYTES("a["), "a{"));
}

Test(cursor, trimming_leaves_the_inside)
{
	cr_assert(cursor_is(cursor_trim(BYTES(" \t\r\na b\r\n\t ")), "a b"));
	cr_assert(cursor_is(cursor_trim(BYTES("  ")), ""));
	cr_assert(cursor_is(cursor_trim(BYTES("\va")), "\va"));
}

Test(cursor, decimals_are_digits_up_to_a_limit)
{
	static const struct {
		const char *text;
		uint64_t max, value;
		err_t want;
	} rows[] = {
		{ "0", 0, 0, ERR_NONE },
		{ "065535", 65535, 65535, ERR_NONE },
		{ "65536", 65535, 7, ERR_LIMIT },
		{ "18446744073709551615", UINT64_MAX, UINT64_MAX, ERR_NONE },
		{ "18446744073709551616", UINT64_MAX, 7, ERR_LIMIT },
		{ "18446744073709551620", UINT64_MAX, 7, ERR_LIMIT },
		{ "", 9, 7, ERR_SYNTAX },
		{ "+1", 9, 7, ERR_SYNTAX },
		{ "1 ", 9, 7, ERR_SYNTAX },
		{ "/", 99, 7, ERR_SYNTAX },
		{ ":", 99, 7, ERR_SYNTAX },
	};

	for (size_t i = 0; i < COUNT_OF(rows); i++) {
		uint64_t value = 7;

		cr_expect_eq(cursor_decimal(cursor_of_text(rows[i].text), rows[i].max, &value),
			     rows[i].want, "%s", rows[i].text);
		cr_expect_eq(value, rows[i].value, "%s", rows[i].text);
	}
}

Test(cursor, text_must_fit_with_its_nul_and_hold_no_other)
{
	char text[] = "old";

	cr_assert_eq(cursor_to_text(BYTES("abcd"), sizeof text, text), ERR_LIMIT);
	cr_assert_eq(cursor_to_text(BYTES("a\0"), sizeof text, text), ERR_SYNTAX);
	cr_assert_str_eq(text, "old");
	cr_assert(cursor_to_text(BYTES("abc"), sizeof text, text) == ERR_NONE &&
		  !strcmp(text, "abc"));
	cr_assert(cursor_to_text(BYTES("x"), sizeof text, text) == ERR_NONE && !strcmp(text, "x"));
}

Test(cursor, a_field_ends_at_its_separator_or_at_the_end)
{
	struct cursor c = cursor_of_text("a,,bc");

	cr_expect(cursor_is(cursor_field(&c, ','), "a"));
	cr_expect(cursor_is(cursor_field(&c, ','), ""));

	const uint8_t *end = c.at + c.left;

	cr_expect(cursor_is(cursor_field(&c, ','), "bc"));
	cr_expect(c.left == 0 && c.at == end);
	cr_expect_eq(cursor_field(&c, ',').left, 0);
}

Test(cursor, counted_bytes_are_taken_whole_or_not_at_all)
{
	struct cursor c = cursor_of_text("\2xy\2z"), taken;

	cr_expect_eq(cursor_counted(&c, 1, &taken), ERR_NONE);
	cr_expect(cursor_is(taken, "xy"));
	cr_expect_eq(cursor_counted(&c, 1, &taken), ERR_SHORT);
	cr_expect_eq(c.left, 2);
}

Test(cursor, a_word_ends_at_white_space_or_a_given_mark_and_not_at_a_nul)
{
	struct cursor c = BYTES("a\0b=c\td");

	cr_expect(cursor_equal(cursor_word(&c, ",="), BYTES("a\0b")) && cursor_eat(&c, "="));
	cr_expect(cursor_is(cursor_word(&c, ""), "c") && cursor_word(&c, "").left == 0);
	cr_expect(cursor_eat(&c, "\t") && cursor_is(cursor_word(&c, ""), "d") && c.left == 0);
}
