#include "policy/quote.h"
#include "policy/rule_set.h"
#include "tests/support/exact.h"
#include "tests/support/policy.h"

#include <stdio.h>

static struct rule *rule_of(struct arena *arena, const char *text)
{
	struct rule *rule;
	struct why why;

	cr_assert_eq(rule_parse(cursor_of_text(text), arena, &why, &rule), ERR_NONE, "%s",
		     why.text);
	return rule;
}

Test(rule, has_one_spelling)
{
	static const char *const rows[][2] = {
		{ "A.Test.", "a.test" },
		{ "*.A.test.:022", "*.a.test:22" },
		{ "a.test:*", "a.test:*" },
		{ "1.2.3.4/32:5", "1.2.3.4:5" },
		{ "10.128.0.0/9:*", "10.128.0.0/9:*" },
		{ "0.0.0.0/0", "0.0.0.0/0" },
		{ "[3000::1]", "3000::1" },
		{ "3000::1/128:443", "[3000::1]:443" },
		{ "[3000::]/127:443", "3000::/127:443" },
		{ "::ffff:10.0.0.0/104", "10.0.0.0/8" },
		{ "::ffff:0:0/96", "0.0.0.0/0" },
	};
	AUTO_ARENA struct arena arena = { 0 };

	for (size_t i = 0; i < COUNT_OF(rows); i++) {
		cr_expect_str_eq(rule_of(&arena, rows[i][0])->text, rows[i][1]);
		for (size_t n = 0; n < strlen(rows[i][0]); n++) {
			struct rule *rule;
			struct why why;

			if (rule_parse(cursor_of(rows[i][0], n), &arena, &why, &rule) == ERR_NONE)
				cr_expect_str_eq(rule_of(&arena, rule->text)->text, rule->text);
		}
	}
}

Test(rule, that_can_never_apply_gets_a_suggestion)
{
	static const char *const rows[][2] = {
		{ "https://A.test/path", "write \"a.test\"" },
		{ "http://a.test:80", "write \"a.test\"" },
		{ "http://a.test:8080/", "write \"a.test:8080\"" },
		{ "a.test/path", "write \"a.test\"" },
		{ "git@a.test", "write \"a.test\"" },
		{ "https://", "write only the host" },
		{ "a.test/@acme/tool", "write only the host" },
		{ "GET a.test/@acme/*", "use --allow-request" },
		{ "/", "write only the host" },
		{ "a.test/129", "write \"a.test\"" },
		{ "u@a.test:81", "write \"a.test:81\"" },
		{ ".a", "write \"*.a\"" },
		{ ",", "give each host" },
		{ "*", "set the default" },
		{ "*:443", "set the default" },
		{ ".a.test", "write \"*.a.test\"" },
		{ ".", "empty" },
		{ "", "empty" },
		{ "*a.test", "whole first part" },
		{ "a.*.test", "whole first part" },
		{ "*.*.test", "whole first part" },
		{ "10.0.*", "write a network" },
		{ "*.1.2.3.4", "no name lies below" },
		{ "a.test,b.test", "give each host" },
		{ "a.test ", "give each host" },
		{ "127.1", "as a number" },
		{ "a.test:0", "1 to 65535, or *" },
		{ "a.test:80-90", "its own rule" },
		{ "10.0.0.0/8:x", "1 to 65535" },
		{ "10.0/8", "a whole address" },
		{ "a.test/128", "a whole address" },
		{ "10.0.0.0/33", "from 0 to 32" },
		{ "10.0.0.0/", "from 0 to 32" },
		{ "::/129", "from 0 to 128" },
		{ "::ffff:0:0/95", "from 96 to 128" },
		{ "10.1.2.3/8", "write \"10.0.0.0/8\" for the network or \"10.1.2.3\"" },
		{ "10.192.0.0/9", "\"10.128.0.0/9\"" },
		{ "3000::1/127", "\"3000::/127\"" },
	};
	AUTO_ARENA struct arena arena = { 0 };
	struct rule *rule;
	struct why why;

	for (size_t i = 0; i < COUNT_OF(rows); i++) {
		cr_assert_eq(rule_parse(cursor_of_text(rows[i][0]), &arena, &why, &rule),
			     ERR_SYNTAX, "%s", rows[i][0]);
		EXPECT_HAS(why.text, "can never apply");
		EXPECT_HAS(why.text, rows[i][1]);
	}
}

Test(rule, a_wildcard_leaves_room_for_a_name)
{
	AUTO_ARENA struct arena arena = { 0 };
	AUTO_BUF struct buf text = { 0 };
	struct rule *rule;
	struct why why;

	buf_add_text(&text, "*");
	add_repeated(&text, ".a", 126);
	cr_expect_eq(rule_parse(buf_view(&text), &arena, &why, &rule), ERR_NONE);
	buf_add_text(&text, "a");
	cr_expect_eq(rule_parse(buf_view(&text), &arena, &why, &rule), ERR_LIMIT);
}

/* Each row is tried pattern against pattern, and through the hashed set. */
static void expect_cover(const char *outer_text, const char *inner_text, bool want)
{
	AUTO_ARENA struct arena arena = { 0 };
	struct rule *outer = rule_of(&arena, outer_text), *inner = rule_of(&arena, inner_text);
	struct rule_set set = { 0 };

	cr_assert_eq(rule_set_add(&set, outer), ERR_NONE);
	cr_expect_eq(pattern_covers(&outer->pattern, &inner->pattern), want, "%s, %s", outer_text,
		     inner_text);
	cr_expect_eq(rule_set_find(&set, &inner->pattern, 443), want ? outer : NULL, "%s, %s",
		     outer_text, inner_text);
	rule_set_fini(&set);
}

Test(rule, an_exact_name_matches_only_itself)
{
	expect_cover("github.com", "GitHub.com.", true);
	expect_cover("github.com", "api.github.com", false);
	expect_cover("github.com", "evilgithub.com", false);
	expect_cover("github.com", "github.com.evil", false);
	expect_cover("github.com", "gitlab.com", false);
	expect_cover("github.com", "*.github.com", false);
	expect_cover("github.com", "com", false);
}

Test(rule, a_wildcard_matches_whole_labels_at_any_depth)
{
	expect_cover("*.github.com", "a.github.com", true);
	expect_cover("*.github.com", "a.b.c.github.com", true);
	expect_cover("*.github.com", "*.github.com", true);
	expect_cover("*.github.com", "*.a.github.com", true);
	expect_cover("*.github.com", "github.com", false);
	expect_cover("*.github.com", "badgithub.com", false);
	expect_cover("*.github.com", "a.badgithub.com", false);
	expect_cover("*.github.com", "*.com", false);
}

Test(rule, a_network_matches_its_own_family_and_range)
{
	expect_cover("10.128.0.0/9", "10.128.0.0", true);
	expect_cover("10.128.0.0/9", "10.255.255.255", true);
	expect_cover("10.128.0.0/9", "10.128.0.0/9", true);
	expect_cover("10.128.0.0/9", "10.127.255.255", false);
	expect_cover("10.0.0.0/9", "10.0.0.0/8", false);
	expect_cover("0.0.0.0/0", "1.2.3.4", true);
	expect_cover("0.0.0.0/0", "::", false);
	expect_cover("::/0", "0.0.0.0", false);
	expect_cover("3000::/127", "3000::1", true);
	expect_cover("3000::/127", "3000::2", false);
	expect_cover("0.0.0.0/0", "a.test", false);
	expect_cover("*.test", "1.2.3.4", false);
}

Test(rule, a_set_gives_the_narrowest_rule_and_keeps_each_once)
{
	static const char *const texts[] = { "10.1.0.0/16", "10.0.0.0/8",    "10.1.2.0/24",
					     "11.0.0.0/8",  "10.0.0.0/8:*",  "10.0.0.0/8:22",
					     "10.0.0.0/8",  "10.0.0.0/8:22", "10.1.0.0/16:25" };
	AUTO_ARENA struct arena arena = { 0 };
	const struct pattern *near = &rule_of(&arena, "10.1.2.3")->pattern;
	struct rule_set set = { 0 };
	size_t count = 0;

	for (size_t i = 0; i < COUNT_OF(texts); i++)
		cr_assert_eq(rule_set_add(&set, rule_of(&arena, texts[i])), ERR_NONE);
	for (const struct rule *rule = set.first; rule; rule = rule->next)
		count++;
	cr_expect(count == 7 && set.ipv4.count == 3 && set.ipv6.count == 0);
	cr_expect_str_eq(rule_set_match(&set, near, 22).without_port->text, "10.1.2.0/24");
	cr_expect_str_eq(rule_set_find(&set, near, 22)->text, "10.0.0.0/8:22");
	cr_expect_str_eq(rule_set_find(&set, near, 23)->text, "10.0.0.0/8:*");
	cr_expect_str_eq(rule_set_find(&set, near, 25)->text, "10.1.0.0/16:25");
	rule_set_fini(&set);
}

Test(rule, patterns_are_equal_only_in_kind_length_and_text)
{
	static const char *const texts[] = { "a.test",     "*.a.test",   "*.b.a.test", "b.test",
					     "10.0.0.0/8", "10.0.0.0/9", "11.0.0.0/8", "a00::/8",
					     "0.0.0.0/0",  "::/0" };
	AUTO_ARENA struct arena arena = { 0 };

	for (size_t a = 0; a < COUNT_OF(texts); a++)
		for (size_t b = 0; b < COUNT_OF(texts); b++)
			expect_true(pattern_equal(&rule_of(&arena, texts[a])->pattern,
						  &rule_of(&arena, texts[b])->pattern) == (a == b),
				    texts[a]);
}

/* The filter is all that keeps a search cheap, and a hash that skips a byte would still be right.
 */
Test(rule, the_filter_tells_names_apart_by_any_one_byte)
{
	char name[] = "aaaaaaaaaaaaaaaaaaaaaaaaa";

	for (size_t len = 1; len < sizeof name; len++) {
		AUTO_ARENA struct arena arena = { 0 };
		const struct pattern other = { .kind = PATTERN_NAME, .name = cursor_of(name, len) };
		struct rule_set set = { 0 };

		REQUIRE(!rule_set_prefetch(&set, &other));
		REQUIRE(!rule_set_add(&set, rule_of(&arena, name + sizeof name - 1 - len)));
		CHECK(rule_set_prefetch(&set, &other) ==
		      rule_index_prefetch(&set.patterns, &other));
		CHECK(rule_set_prefetch(&set, &other) != NULL);
		for (size_t at = 0; at < len; name[at++] = 'a') {
			unsigned passed = 0;

			for (name[at] = 'b'; name[at] <= 'z'; name[at]++)
				passed += rule_set_prefetch(&set, &other) != NULL;
			CHECK(passed < 13);
		}
		rule_set_fini(&set);
	}
}

Test(rule, the_filter_passes_few_absent_names_and_each_below_a_wildcard)
{
	AUTO_ARENA struct arena arena = { 0 };
	struct rule_set set = { 0 };
	unsigned passed = 0;
	char text[32];

	for (unsigned i = 0; i < 512; i++) {
		(void)snprintf(text, sizeof text, "*.h%u", i);
		REQUIRE(!rule_set_add(&set, rule_of(&arena, text)));
	}
	CHECK(set.patterns.count == 512 && set.patterns.slot_count == 1024);
	CHECK(rule_set_prefetch(&set, &rule_of(&arena, "a.b.h7")->pattern) != NULL);
	for (unsigned i = 0; i < 512; i++) {
		(void)snprintf(text, sizeof text, "h%u", i);
		passed += rule_set_prefetch(&set, &rule_of(&arena, text)->pattern) != NULL;
	}
	CHECK(passed < 64);
	rule_set_fini(&set);
	CHECK(!set.patterns.slots && set.patterns.count == 0);
}

Test(rule, a_network_is_hashed_by_each_bit_of_its_prefix_and_by_no_other)
{
	unsigned passed = 0;

	for (uint8_t bits = 0; bits <= 128; bits++) {
		struct rule rule = { .pattern = { .kind = PATTERN_NETWORK,
						  .network.len = 16,
						  .prefix_bits = bits } };
		struct rule_set set = { 0 };

		REQUIRE(!rule_set_add(&set, &rule));
		for (unsigned bit = 0; bit < 128; bit++) {
			struct address address = { .len = 16 };

			address.bytes[bit / 8] = (uint8_t)(0x80 >> bit % 8);

			const size_t skipped =
				rule_index_skip_lengths(&set.patterns, &address, &bits, 1);

			REQUIRE(skipped <= (bit < bits));
			passed += bit < bits && skipped == 0;
		}
		rule_set_fini(&set);
	}
	CHECK(passed < 48);
}

Test(quote, is_printable_short_and_free_of_passwords)
{
	static const char *const rows[][2] = {
		{ "a b~\x7f\x1f\xc3", "a b~???" },
		{ "http://user:p@ss/w@a.test:1/x", "...@a.test:1" },
		{ "user:pass@a.test", "...@a.test" },
		{ "http://user:pass.a.test", "http://user..." },
		{ "http://a.test/token", "http://a.test..." },
		{ "a://b:c", "a://b..." },
		{ "://b:c", "://b:c" },
		{ "http://a.test", "http://a.test" },
	};
	AUTO_BUF struct buf text = { 0 };

	for (size_t i = 0; i < COUNT_OF(rows); i++) {
		const struct quoted quoted = quote(cursor_of_text(rows[i][0]));

		cr_expect_str_eq(quoted.text, rows[i][1]);
	}
	add_repeated(&text, "a", QUOTE_MAX_BYTES);
	cr_expect_eq(strlen(quote(buf_view(&text)).text), QUOTE_MAX_BYTES);
	buf_add_text(&text, "b");
	cr_expect(strcmp(quote(buf_view(&text)).text + QUOTE_MAX_BYTES - 1, "a...") == 0);
}

Test(quote, a_guess_is_the_first_of_the_nearest_words)
{
	struct guess near = { .typed = cursor_of_text("ALOW") },
		     far = { .typed = cursor_of_text("al") };

	guess_consider(&near, "allows");
	cr_expect_str_eq(near.best, "allows");
	guess_consider(&near, "allow");
	guess_consider(&near, "aglow");
	guess_consider(&far, "allow");
	cr_expect_str_eq(near.best, "allow");
	cr_expect_null(far.best);
}
