/* What the steps of loading hand on to each other, and what the effective policy keeps. */
#include "tests/support/policy.h"

Test(load_edges, the_effective_policy_keeps_ports_and_a_single_upload_limit)
{
	static const char *const rows[][2] = {
		{ "version = 1\npolicy.ports = [8080]", "ports = [8080]\n" },
		{ "version = 1\npolicy.ports = 'any'", "ports = \"any\"\n" },
	};

	for (size_t i = 0; i < COUNT_OF(rows); i++) {
		AUTO_POLICY struct policy *policy = make_policy(
			POLICY_GUARDED, rows[i][0], "allow=a.test upload-limit=a.test=7");
		AUTO_POLICY struct policy *copy = NULL;
		AUTO_BUF struct buf text = { 0 };
		struct why why;

		policy_write(policy, &text);
		EXPECT_HAS(buf_text(&text), rows[i][1]);
		cr_assert_eq(policy_load_effective(buf_view(&text), &why, &copy), ERR_NONE);
		cr_expect(copy->upload_limit_count == 1 && copy->upload_limits[0].bytes == 7);
	}
}

Test(load_edges, a_secret_for_a_denied_host_stops_the_load)
{
	struct why why;

	cr_assert_null(try_policy(POLICY_GUARDED, NULL, "allow=a.test secret=K@b.test", &why));
	EXPECT_HAS(why.text, "denies b.test:443");
}

Test(load_edges, placeholders_in_bodies_weaken_only_a_run_with_secrets)
{
	static const char *const flags[] = {
		"allow=a.test",
		"allow=a.test secret=K@a.test",
		"allow=a.test placeholders-in-bodies",
		"allow=a.test placeholders-in-bodies secret=K@a.test",
	};

	for (size_t i = 0; i < COUNT_OF(flags); i++) {
		AUTO_POLICY struct policy *policy = make_policy(POLICY_GUARDED, NULL, flags[i]);
		AUTO_STRINGS struct strings off = { 0 };

		cr_assert_eq(policy_list_off(policy, &off), ERR_NONE);
		cr_expect_eq(off.count, i + 1 == COUNT_OF(flags), "%s", flags[i]);
	}
}
