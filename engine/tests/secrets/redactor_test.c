#include "base/text.h"
#include "secrets/inspect/redactor.h"
#include "tests/secrets/rig.h"

/* VALUE, as Python's standard library spells it. */
static const struct {
	const char *form, *text;
} spellings[] = {
	{ "raw", "sk-Zq8/Vb+3mN_x7?Lr2Ty~Hd5" },
	{ "percent-encoded", "sk-Zq8%2FVb%2B3mN_x7%3FLr2Ty~Hd5" },
	{ "percent-encoded in lower case, all of it",
	  "%73%6b%2d%5a%71%38%2f%56%62%2b%33%6d%4e%5f%78%37%3f%4c%72%32%54%79%7e%48%64%35" },
	{ "JSON with escaped slashes", "sk-Zq8\\/Vb+3mN_x7?Lr2Ty~Hd5" },
	{ "JSON, all of it",
	  "\\u0073\\u006B\\u002D\\u005A\\u0071\\u0038\\u002F\\u0056\\u0062+3mN_x7?Lr2Ty~Hd5" },
	{ "hex", "736b2d5a71382f56622b336d4e5f78373f4c723254797e486435" },
	{ "hex in capitals", "736B2D5A71382F56622B336D4E5F78373F4C723254797E486435" },
	{ "hex over two lines", "736b2d5a71382f56622b\n336d4e5f78373f4c723254797e486435" },
	{ "base64 at offset 0", "c2stWnE4L1ZiKzNtTl94Nz9McjJUeX5IZDV5eg==" },
	{ "URL-safe base64 at offset 0", "c2stWnE4L1ZiKzNtTl94Nz9McjJUeX5IZDV5eg==" },
	{ "base64 at offset 1", "eHNrLVpxOC9WYiszbU5feDc/THIyVHl+SGQ1eXo=" },
	{ "URL-safe base64 at offset 1", "eHNrLVpxOC9WYiszbU5feDc_THIyVHl-SGQ1eXo=" },
	{ "base64 at offset 2", "eHhzay1acTgvVmIrM21OX3g3P0xyMlR5fkhkNXl6" },
	{ "URL-safe base64 at offset 2", "eHhzay1acTgvVmIrM21OX3g3P0xyMlR5fkhkNXl6" },
	{ "base64, percent-encoded", "eHNrLVpxOC9WYiszbU5feDc%2FTHIyVHl%2BSGQ1" },
	{ "base64 wrapped inside JSON", "eHNrLVpxOC9W\\r\\nYiszbU5feDc\\/THIyVHl+SGQ1" },
};

static struct matcher *matcher;

static void start_with(const char *value)
{
	matcher_free(matcher);
	matcher = matcher_new();
	cr_assert_eq(matcher_add(matcher, cursor_of_text(value), 7), ERR_NONE);
}

static void start(void)
{
	start_with(VALUE);
}

static void stop(void)
{
	matcher_free(matcher);
}

TestSuite(redactor, .init = start, .fini = stop);

/* In two pieces, then in pieces of `step`. */
static void redact(const char *text, size_t first, size_t step, struct buf *out)
{
	struct redactor redactor = { .matcher = matcher };
	struct cursor in = cursor_of_text(text), piece;

	for (size_t n = first; in.left > 0; n = step) {
		cr_assert_eq(cursor_take(&in, n < in.left ? n : in.left, &piece), ERR_NONE);
		redactor_pass(&redactor, piece, false, out);
	}
	redactor_pass(&redactor, in, true, out);
	redactor_fini(&redactor);
}

static size_t count_unmasked(const struct buf *text)
{
	size_t count = 0;

	for (size_t i = 0; i < text->len; i++)
		count += buf_text(text)[i] != '*';
	return count;
}

static size_t held_after(const char *text)
{
	AUTO_BUF struct buf out = { 0 };
	struct redactor redactor = { .matcher = matcher };

	redactor_pass(&redactor, cursor_of_text(text), false, &out);
	redactor_fini(&redactor);
	return strlen(text) - out.len;
}

Test(redactor, every_form_is_masked_however_it_is_split)
{
	for (size_t i = 0; i < COUNT_OF(spellings); i++) {
		AUTO_BUF struct buf text = { 0 }, whole = { 0 };

		buf_addf(&text, "<%s>", spellings[i].text);
		redact(buf_text(&text), text.len, 1, &whole);
		cr_expect_eq(whole.len, text.len, "%s", spellings[i].form);
		/* The brackets, and the base64 of the bytes on either side. */
		cr_expect_leq(count_unmasked(&whole), strstr(spellings[i].form, "base64") ? 11 : 2,
			      "%s: %s", spellings[i].form, buf_text(&whole));
		for (size_t cut = 0; cut < text.len; cut++) {
			AUTO_BUF struct buf pieces = { 0 };

			redact(buf_text(&text), cut, cut % 2 ? 1 : text.len, &pieces);
			cr_expect_str_eq(buf_text(&pieces), buf_text(&whole), "%s, cut at %zu",
					 spellings[i].form, cut);
		}
	}
}

Test(redactor, base64_is_found_wherever_a_line_ends_in_it)
{
	AUTO_BUF struct buf encoded = { 0 };

	text_add_base64(&encoded, cursor_of_text(VALUE));
	for (int at = 1; at < (int)encoded.len; at++) {
		AUTO_BUF struct buf text = { 0 }, out = { 0 };

		buf_addf(&text, "%.*s\n%s", at, buf_text(&encoded), buf_text(&encoded) + at);
		redact(buf_text(&text), 1, 1, &out);
		cr_expect_leq(count_unmasked(&out), 5, "%s", buf_text(&out));
	}
}

Test(redactor, no_prefix_and_no_near_miss_is_touched)
{
	for (size_t len = 0; len < strlen(VALUE); len++) {
		AUTO_BUF struct buf prefix = { 0 }, out = { 0 }, other = { 0 };
		char miss[] = VALUE;

		buf_add(&prefix, VALUE, len);
		redact(buf_text(&prefix), 1, 1, &out);
		assert_text(&out, buf_text(&prefix));
		miss[len] = 'Q';
		redact(miss, 1, 1, &other);
		assert_text(&other, miss);
	}
}

Test(redactor, a_match_is_found_at_any_depth_in_any_surroundings)
{
	static const char *const fillers[] = { "Q", "s", "\xff", "words ", "QQQQQQQQQQQQQ\x01" };
	static const char *const leads[] = { "sk-", "%73k-", "s%6b-", "sk\\u002d" };

	for (size_t i = 0; i < COUNT_OF(fillers) * COUNT_OF(leads); i++) {
		const char *filler = fillers[i / COUNT_OF(leads)],
			   *lead = leads[i % COUNT_OF(leads)];
		AUTO_BUF struct buf text = { 0 };
		struct match match;

		for (size_t depth = 0; depth < 2200; depth++) {
			buf_addf(&text, "%s%s%s", lead, &VALUE[3], depth % 3 ? filler : "");
			if (matcher_find(matcher, buf_view(&text), true, &match) != FOUND_MATCH ||
			    match.at != depth || match.owner != 7)
				cr_assert_fail("%s after %zu bytes of %s", lead, depth, filler);
			buf_truncate(&text, depth);
			buf_add(&text, &filler[depth % strlen(filler)], 1);
		}
	}
}

Test(redactor, the_end_of_an_event_is_never_held_back)
{
	for (size_t i = 0; i < COUNT_OF(spellings); i++) {
		for (int len = 0; len <= (int)strlen(spellings[i].text); len++) {
			AUTO_BUF struct buf event = { 0 }, line = { 0 };

			buf_addf(&event, "data: %.*s\n\n", len, spellings[i].text);
			buf_addf(&line, "{\"text\":\"%.*s\"}\n", len, spellings[i].text);
			cr_expect_eq(held_after(buf_text(&event)), 0, "%s", buf_text(&event));
			cr_expect_eq(held_after(buf_text(&line)), 0, "%s", buf_text(&line));
		}
	}
	cr_expect_eq(held_after("it works\n"), 0);
}

Test(redactor, what_is_held_back_does_not_tell_a_right_guess_from_a_wrong_one)
{
	for (size_t len = 6; len < strlen(VALUE); len++) {
		char guess[] = VALUE;

		guess[len] = '\0';
		cr_expect_eq(held_after(guess), len);
		guess[len - 1] = 'Q';
		cr_expect_eq(held_after(guess), len);
	}
}

Test(redactor, a_value_with_escapes_of_its_own_is_found_in_each_reading)
{
	static const char *const texts[] = {
		"pa%41ss\\n\"w rd-0123456",
		"pa%2541ss%5Cn%22w+rd-0123456",
		"pa%41ss\\\\n\\\"w rd-0123456",
	};

	start_with(texts[0]);
	for (size_t i = 0; i < COUNT_OF(texts); i++) {
		AUTO_BUF struct buf out = { 0 };

		redact(texts[i], 1, 1, &out);
		cr_expect_eq(count_unmasked(&out), 0, "%s", buf_text(&out));
	}
}

Test(redactor, values_that_overlap_are_both_masked_whole)
{
	AUTO_BUF struct buf out = { 0 };

	cr_assert_eq(matcher_add(matcher, cursor_of_text("Ty~Hd5-and-more-of-it"), 8), ERR_NONE);
	redact(VALUE "-and-more-of-it.", 1, 1, &out);
	assert_text(&out, MASKED "***************.");
}

Test(redactor, only_printable_values_within_the_limits_are_taken)
{
	static char longest[MATCHER_MAX_TEXT_BYTES + 1];

	memset(longest, 'k', sizeof longest);
	cr_expect_eq(matcher_add(matcher, cursor_of(longest, 15), 0), ERR_LIMIT);
	cr_expect_eq(matcher_add(matcher, cursor_of(longest, 16), 0), ERR_NONE);
	cr_expect_eq(matcher_add(matcher, cursor_of(longest, sizeof longest - 1), 0), ERR_NONE);
	cr_expect_eq(matcher_add(matcher, cursor_of(longest, sizeof longest), 0), ERR_LIMIT);
	cr_expect_eq(matcher_add(matcher, cursor_of_text(VALUE "\r\nX: y"), 0), ERR_SYNTAX);
}
