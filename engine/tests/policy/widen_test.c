#include "policy/widen.h"
#include "tests/support/policy.h"

Test(widen, a_rule_is_added_unless_a_deny_rule_covers_it)
{
	AUTO_POLICY struct policy *policy =
		make_policy(POLICY_GUARDED, NULL, "deny=no.test deny=part.test:22");
	const char *spelling = "";
	struct why why;

	cr_expect_eq(ask(policy, "a.test:443", "44.0.0.1").verdict, VERDICT_DENY);
	cr_assert_eq(policy_widen(policy, "A.test", &why, &spelling), ERR_NONE);
	cr_expect_str_eq(spelling, "a.test");
	cr_expect_eq(ask(policy, "a.test:443", "44.0.0.1").verdict, VERDICT_ALLOW);
	cr_expect_eq(ask(policy, "a.test:443", "10.0.0.1").verdict, VERDICT_DENY);
	cr_expect_eq(policy_widen(policy, "part.test", &why, &spelling), ERR_NONE);
	cr_expect_eq(policy_widen(policy, "part.test:22", &why, &spelling), ERR_REFUSED);
	cr_expect_eq(policy_widen(policy, "no.test", &why, &spelling), ERR_REFUSED);
	EXPECT_HAS(why.text, "\"no.test\" covers it");
	cr_expect_neq(policy_widen(policy, "a..test", &why, &spelling), ERR_NONE);
}
