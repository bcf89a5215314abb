#include "policy/inert.h"
#include "tests/support/exact.h"
#include "tests/support/policy.h"

#include <criterion/criterion.h>

Test(inert, a_rule_that_cannot_take_effect_is_named_with_its_remedy)
{
	static const struct {
		const char *flags, *warning;
	} rows[] = {
		{ "allow=localhost:5432 allow-private=localhost", "--forward 5432" },
		{ "allow=127.0.0.1", "--forward PORT" },
		{ "allow=[::1]:80 allow-private=::1", "--forward 80" },
		{ "allow=localhost:5432 forward=5432", NULL },
		{ "allow=localhost:5432 wall=none", NULL },
		{ "allow=10.0.0.7:22", "add --allow-private 10.0.0.7:22" },
		{ "allow=10.1.0.0/16", "add --allow-private 10.1.0.0/16" },
		{ "allow=fc00::/7", "a private address" },
		{ "allow=169.254.7.7 no-deny-private", "with the exact address" },
		{ "allow=10.0.0.7:22 allow-private=10.0.0.7:80", "allows nothing" },
		{ "allow=10.0.0.7 allow-private=10.0.0.0/8", NULL },
		{ "allow=10.0.0.0/8 allow-private=10.0.0.7", NULL },
		{ "allow=10.0.0.7 no-deny-private", NULL },
		{ "allow=0.0.0.0/0 allow=::/0 allow=44.0.0.1", NULL },
		{ "allow=a.test allow-private=b.test", "add --allow b.test" },
		{ "allow-private=10.0.0.7", "add --allow 10.0.0.7" },
		{ "allow=a.test allow-private=10.0.0.7", NULL },
		{ "allow=*.a.test allow-private=b.a.test", NULL },
		{ "allow=b.a.test allow-private=*.a.test", NULL },
		{ "default=ask allow-private=b.test", NULL },
		{ "allow=a.test allow-private=a.test no-deny-private", "deny_private is off" },
		{ "allow=a.test allow-private=169.254.7.7 no-deny-private", NULL },
		{ "allow=a.test allow-private=169.254.0.0/16", "named exactly" },
		{ "allow=a.test upload-limit=b.test=5", "upload_limits rule \"b.test\"" },
		{ "allow=localhost:*", "--forward PORT" },
		{ "allow=localhost:5432 forward=5432:1", "--forward 5432" },
		{ "allow=localhost:* forward=65535", "--forward PORT" },
		{ "allow=*.localhost allow=a.test", NULL },
		{ "allow=10.0.0.7:22 allow-private=10.0.0.7:22", NULL },
		{ "allow=10.0.0.7:22 allow-private=10.0.0.7:*", NULL },
		{ "allow=10.0.0.7:* allow-private=10.0.0.7:22", NULL },
		{ "allow=10.0.0.7 allow-private=10.0.0.8", "add --allow-private 10.0.0.7" },
		{ "preset=pypi allow-private=10.0.0.7", NULL },
		{ "allow=a.test allow-private=10.0.0.0/8 no-deny-private", "deny_private is off" },
		{ "allow=a.test allow-private=10.0.0.0/8", NULL },
		{ "allow=4000::1", "a special-purpose address" },
		{ "allow=4000::/127 allow=10.0.0.0/7", NULL },
		{ "preset=pypi upload-limit=pypi.org=5", NULL },
	};

	for (size_t i = 0; i < COUNT_OF(rows); i++) {
		AUTO_POLICY struct policy *policy =
			make_policy(POLICY_GUARDED, NULL, rows[i].flags);
		AUTO_STRINGS struct strings warnings = { 0 };

		cr_assert_eq(policy_list_inert(policy, &warnings), ERR_NONE);

		const char *first = warnings.count > 0 ? warnings.items[0] : "";

		cr_expect(rows[i].warning ? strstr(first, rows[i].warning) != NULL : !*first,
			  "%s: %s", rows[i].flags, first);
	}
}

Test(inert, the_first_five_are_given_with_their_lines_and_the_rest_counted)
{
	AUTO_POLICY struct policy *policy = make_policy(
		POLICY_GUARDED,
		"version = 1\nnetwork.via = 'p'\n"
		"paths.p = { url = 'http://p:1', direct = ['a', 'b', 'c', 'd', 'e', 'f', 'g'] }\n",
		"");
	AUTO_STRINGS struct strings warnings = { 0 };

	cr_assert_eq(policy_list_inert(policy, &warnings), ERR_NONE);
	cr_assert_eq(warnings.count, 6);
	cr_expect(strstr(warnings.items[0], ":3: the direct rule \"a\""), "%s", warnings.items[0]);
	cr_expect_str_eq(warnings.items[5], "and 2 more like these");
}

Test(inert, five_need_no_count)
{
	for (size_t count = 5; count <= 6; count++) {
		AUTO_BUF struct buf flags = { 0 };
		AUTO_STRINGS struct strings warnings = { 0 };

		for (size_t i = 0; i < count; i++)
			buf_addf(&flags, "upload-limit=h%zu=1 ", i);

		AUTO_POLICY struct policy *policy =
			make_policy(POLICY_GUARDED, NULL, buf_text(&flags));

		CHECK(!policy_list_inert(policy, &warnings) && warnings.count == count);
		expect_part("last", warnings.items[count - 1],
			    count == 5 ? "\"h4\"" : "and 1 more");
	}
}

/* Each exemption is compared with 1024 rules, so 1024 of them use up the 2^20 comparisons. */
Test(inert, a_policy_too_long_to_tell_has_the_benefit_of_the_doubt)
{
	AUTO_BUF struct buf file = { 0 };
	AUTO_STRINGS struct strings warnings = { 0 };

	buf_add_text(&file, "version = 1\npolicy.allow = [");
	for (unsigned i = 0; i < 1024 + 1030; i++)
		buf_addf(&file, "%s'h%u',", i == 1024 ? "]\npolicy.allow_private = [" : "", i);
	buf_add_text(&file, "]");

	AUTO_POLICY struct policy *policy = make_policy(POLICY_GUARDED, buf_text(&file), "");

	CHECK(!policy_list_inert(policy, &warnings) && warnings.count == 6);
	expect_text("last", warnings.items[5], "and 1019 more like these");
}
