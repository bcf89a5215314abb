/* Where exactly the matcher finds a text, and when it waits for more. */
#include "base/text.h"
#include "secrets/matcher.h"
#include "tests/support/transcript.h"

#include <criterion/criterion.h>
#include <stdlib.h>

#define TEXT "Zq8Vb3mNx7Lr2TyH"

static struct matcher *matcher;

static void forget(void)
{
	matcher_free(matcher);
}

TestSuite(matcher, .fini = forget);

static void learn(const char *first, const char *second)
{
	forget();
	matcher = matcher_new();
	EXPECT(!matcher_add(matcher, cursor_of_text(first), 1));
	EXPECT(!second || !matcher_add(matcher, cursor_of_text(second), 2));
}

/* In memory of just its size, so that a sanitizer sees any read beyond it. */
static const char *found(const char *text, bool last)
{
	const struct cursor bytes = cursor_of_text(text);
	uint8_t *copy = malloc(bytes.left);
	struct match match;

	REQUIRE(copy);
	memcpy(copy, bytes.at, bytes.left);

	const enum finding finding =
		matcher_find(matcher, cursor_of(copy, bytes.left), last, &match);

	free(copy);
	if (finding == FOUND_MATCH)
		return spelt("%u as %s at %zu+%zu", match.owner, form_name(match.form), match.at,
			     match.len);
	return finding == FOUND_MAYBE ? spelt("maybe at %zu", match.at) : "";
}

Test(matcher, each_spelling_is_found_to_the_byte_and_no_near_miss)
{
	static const struct {
		const char *known, *text;
		bool last;
		const char *found;
	} rows[] = {
		{ "Zq8\"b/\\Nx7Lr2TyH", "Zq8\\\"b\\/\\\\Nx7Lr2TyH", true, "1 as text at 0+19" },
		{ "Zq8\\/Vb3mNx7Lr2TyH", "%5aq8\\/Vb3mNx7Lr2TyH", true, "1 as text at 0+20" },
		{ "Zq8%41Vb3mNx7Lr2TyH", "\\u005aq8%41Vb3mNx7Lr2TyH", true, "1 as text at 0+24" },
		{ "%41Vb3mNx7Lr2TyHZq8", "!%41Vb3mNx7Lr2TyHZq8", true, "1 as text at 1+19" },
		{ "Zq8Vb3mNx7Lr2Ty%", "Zq8Vb3mNx7Lr2Ty%", true, "1 as text at 0+16" },
		{ "Zq8Vb3mNx7Lr2Ty%", "Zq8Vb3mNx7Lr2Ty%25", true, "1 as text at 0+18" },
		{ "Zq8+b3mNx7Lr2TyH", "Zq8 b3mNx7Lr2TyH", true, "1 as text at 0+16" },
		{ " q8Vb3mNx7Lr2Ty~", "+q8Vb3mNx7Lr2Ty~", true, "1 as text at 0+16" },
		{ "Zq8-b3mNx7Lr2TyH", "Zq8+b3mNx7Lr2TyH", true, "" },
		{ TEXT, "Zq8Vb3mNx7Lr2Ty\\u0148", true, "" },
		{ TEXT, "Zq8Vb3mNx7Lr2Ty%4", true, "" },
		{ "Zq8Vb3mNx7Lr2TyO", "Zq8Vb3mNx7Lr2Ty%4g", true, "" },
		{ TEXT, "zq8Vb3mNx7Lr2TyH", true, "" },
		{ TEXT, "Zq8Vb3mN\nx7Lr2TyH", true, "" },
		{ TEXT, "5a7\r\n1\r3\n85662336d4e78374c7232547948", true, "1 as hex at 0+36" },
		{ TEXT, "5a\n71385662336d4e78374c7232547948", true, "1 as hex at 3+30" },
		{ TEXT, "5a713\\n85662336d4e78374c7232547948", true, "1 as hex at 0+34" },
		{ TEXT, "5a7138\n\n5662336d4e78374c7232547948", true, "" },
		{ TEXT, "5a7138\r\r5662336d4e78374c7232547948", true, "" },
		{ TEXT, "5a7138\n\r5662336d4e78374c7232547948", true, "" },
		/* Only the first three symbols decide, and then whatever no form can hold. */
		{ TEXT, "!Z", false, "maybe at 1" },
		{ TEXT, "!%", false, "maybe at 1" },
		{ TEXT, "!\\u00", false, "maybe at 1" },
		{ TEXT, "Zq!", false, "" },
		{ TEXT, "Zq%39", false, "" },
		{ TEXT, "Zq8!", false, "" },
		{ TEXT, "Zq8 ", false, "" },
		{ TEXT, "Zq8\n", false, "" },
		{ TEXT, "Zq8+/=_-.~0a", false, "maybe at 0" },
		{ TEXT, "5a70", false, "maybe at 0" },
		{ TEXT, "5a7g", false, "" },
		{ TEXT, "WnE+/-_0a", false, "maybe at 0" },
		{ TEXT, "WnE.", false, "" },
		{ TEXT, TEXT, false, "1 as text at 0+16" },
	};

	for (size_t i = 0; i < COUNT_OF(rows); i++) {
		in_row(rows[i].text);
		learn(rows[i].known, NULL);
		EXPECT_TEXT(found(rows[i].text, rows[i].last), "%s", rows[i].found);
	}
}

Test(matcher, base64_is_found_in_each_character_that_the_text_alone_decides)
{
	for (size_t len = 16; len < 19; len++) {
		const char *text = spelt("%.*s", (int)len, repeated(">>>???", 3));

		learn(text, NULL);
		for (size_t offset = 0; offset < 3; offset++) {
			static const size_t firsts[] = { 0, 2, 3 };
			AUTO_BUF struct buf encoded = { 0 };

			text_add_base64(&encoded,
					cursor_of_text(spelt("%.*s%s!!", (int)offset, "!!", text)));
			EXPECT_TEXT(found(buf_text(&encoded), true), "1 as base64 at %zu+%zu",
				    firsts[offset], (offset + len) * 4 / 3 - firsts[offset]);
		}
	}
}

Test(matcher, of_two_that_start_together_the_longer_is_found)
{
	for (int order = 0; order < 2; order++) {
		learn(order ? TEXT : TEXT "more", order ? TEXT "more" : TEXT);
		EXPECT_TEXT(found(TEXT "more", true), "%d as text at 0+20", 1 + order);
		EXPECT_TEXT(found(TEXT "mor", true), "%d as text at 0+16", 2 - order);
		EXPECT_TEXT(found(TEXT "mor", false), "maybe at 0");
	}
}

Test(matcher, any_first_bytes_are_found_after_any_run_that_is_skipped)
{
	static const char *const fillers[] = { "Q", "\x01", "\t", "\n", "! " };

	for (int first = ' '; first <= '~'; first++) {
		const char *text = spelt("%c%c%cVb3mNx7Lr2TyH", first, first, first);

		learn(text, NULL);
		for (size_t depth = 0; depth < 26; depth++) {
			const char *filler =
				first == 'Q' ? "R" : fillers[(depth + (size_t)first) % 4];

			in_row(spelt("%s after %zu", text, depth));
			EXPECT_TEXT(found(spelt("%s%s%s", repeated(filler, depth), text,
						repeated(filler, depth % 9)),
					  true),
				    "1 as text at %zu+16", depth);
		}
	}
	learn(TEXT, NULL);
	for (size_t depth = 0; depth < 40; depth++)
		for (size_t i = 0; i < COUNT_OF(fillers); i++) {
			const char *run = repeated(fillers[i], depth);

			EXPECT_TEXT(
				found(spelt("%s5a713\n85\n66\n23\n36\nd4\ne7\n83\n74c7232547948",
					    run),
				      true),
				"1 as hex at %zu+40", strlen(run));
			EXPECT_TEXT(found(spelt("%sZ", run), false), "maybe at %zu", strlen(run));
			EXPECT_NOTHING(found(spelt("%s!", run), false));
		}
}

Test(matcher, nothing_is_found_before_a_text_is_taken)
{
	matcher = matcher_new();
	EXPECT_NUMBER(matcher_add(matcher, cursor_of_text("\x1f" TEXT), 1), ERR_SYNTAX);
	EXPECT_NUMBER(matcher_add(matcher, cursor_of_text(TEXT "\x7f"), 1), ERR_SYNTAX);
	EXPECT_NOTHING(found(TEXT "%", false));
}
