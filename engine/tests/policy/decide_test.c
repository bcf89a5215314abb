#include "tests/support/exact.h"
#include "tests/support/policy.h"

#include <stdio.h>

#define PUBLIC "44.0.0.1"

struct row {
	const char *flags, *destination, *resolved;
	const char *want; /* "VERDICT STEP RULE", then any hint */
};

static void expect_rows(enum policy_mode mode, const char *file, const struct row *rows,
			size_t count)
{
	static const char *const verdicts[] = { "deny", "allow", "resolve" };

	for (const struct row *row = rows; row < rows + count; row++) {
		AUTO_POLICY struct policy *policy = make_policy(mode, file, row->flags);
		const struct decision d = ask(policy, row->destination, row->resolved);
		char got[1024];

		(void)snprintf(got, sizeof got, "%s %u %s%s%s", verdicts[d.verdict], d.step, d.rule,
			       d.hint[0] ? " " : "", d.hint);
		cr_expect_str_eq(got, row->want, "%s, %s: %s", row->flags, row->destination, got);
	}
}

#define EXPECT_ROWS(mode, file, ...)                               \
	do {                                                       \
		static const struct row rows[] = { __VA_ARGS__ };  \
		expect_rows((mode), (file), rows, COUNT_OF(rows)); \
	} while (0)
#define GUARDED(...) EXPECT_ROWS(POLICY_GUARDED, NULL, __VA_ARGS__)
#define OPEN(...) EXPECT_ROWS(POLICY_OPEN, NULL, __VA_ARGS__)

/* clang-format off */
Test(decide, the_first_step_that_decides_wins)
{
	GUARDED({ "allow=*.test deny=a.test deny=10.0.0.0/8", "a.test", "10.0.0.1", "deny 1 a.test" },
		{ "allow=*.test deny=10.0.0.0/8", "a.test", "10.0.0.1", "deny 2 10.0.0.0/8" },
		{ "deny=10.0.0.0/8", "10.0.0.1", NULL, "deny 2 10.0.0.0/8" },
		{ "allow=*.test", "a.test", "10.0.0.1", "deny 3 deny_private --allow-private a.test" },
		{ "allow=*.test default=allow", "a.test", PUBLIC, "allow 4 *.test" },
		{ "default=allow", "a.test", PUBLIC, "allow 5 default" },
		{ "", "a.test", PUBLIC, "deny 5 default --allow a.test" });
}

Test(decide, a_refused_name_is_never_resolved)
{
	GUARDED({ "allow=b.test", "a.test", NULL, "deny 5 default --allow a.test" },
		{ "default=allow deny=*.test", "a.test", NULL, "deny 1 *.test" },
		{ "allow=44.0.0.0/8 allow-private=a.test", "a.test", NULL, "deny 5 default --allow a.test" },
		{ "allow=a.test", "a.test:22", NULL, "deny 5 default --allow a.test:22" });
}

Test(decide, any_other_name_is_resolved_first)
{
	GUARDED({ "allow=a.test", "a.test", NULL, "resolve 4 a.test" },
		{ "allow=localhost", "localhost", NULL, "resolve 4 localhost" },
		{ "default=allow", "a.test", NULL, "resolve 5 default" },
		{ "default=allow proxy=socks5://p.test", "a.test", NULL, "resolve 5 default" },
		{ "default=allow", PUBLIC, NULL, "allow 5 default" });
}

Test(decide, every_address_must_pass)
{
	GUARDED({ "allow=a.test", "a.test", PUBLIC " 3000::1", "allow 4 a.test" },
		{ "allow=a.test", "a.test", PUBLIC " 3000::1 ::1 10.0.0.1", "deny 3 deny_private --allow-private a.test" },
		{ "allow=a.test deny=3000::/16", "a.test", "10.0.0.1 3000::1", "deny 2 3000::/16" });
}

Test(decide, an_address_allows_only_when_typed)
{
	GUARDED({ "allow=44.0.0.0/8", PUBLIC, NULL, "allow 4 44.0.0.0/8" },
		{ "allow=44.0.0.0/8", "a.test", PUBLIC, "deny 5 default --allow a.test" },
		{ "allow=44.0.0.0/8", "64:ff9b::" PUBLIC, NULL, "allow 4 44.0.0.0/8" },
		{ "allow=64:ff9b::/96", "64:ff9b::" PUBLIC, NULL, "allow 4 64:ff9b::/96" },
		{ "allow=44.0.0.0/8", "3000::5efe:2c00:1", NULL, "deny 5 default --allow 3000::5efe:2c00:1" },
		{ "allow=0.0.0.0/0", "[3000::1]:22", NULL, "deny 5 default --allow '[3000::1]:22'" });
}

Test(decide, ports)
{
	GUARDED({ "allow=a.test", "a.test:80", PUBLIC, "allow 4 a.test" },
		{ "allow=a.test", "a.test:8443", PUBLIC, "deny 5 default --allow a.test:8443" },
		{ "allow=a.test:22", "a.test:22", PUBLIC, "allow 4 a.test:22" },
		{ "allow=a.test:22", "a.test", PUBLIC, "deny 5 default --allow a.test" },
		{ "allow=a.test:*", "a.test:65535", PUBLIC, "allow 4 a.test:*" },
		{ "default=allow deny=a.test", "a.test:22", PUBLIC, "deny 1 a.test" },
		{ "allow=a.test deny=a.test:80", "a.test:80", PUBLIC, "deny 1 a.test:80" },
		{ "allow=a.test deny=a.test:80", "a.test", PUBLIC, "allow 4 a.test" });
	EXPECT_ROWS(POLICY_GUARDED, "version=1\npolicy.ports=[8443]",
		{ "allow=a.test", "a.test:8443", PUBLIC, "allow 4 a.test" },
		{ "allow=a.test", "a.test", PUBLIC, "deny 5 default --allow a.test:443" },
		{ "preset=pypi", "pypi.org", PUBLIC, "allow 4 pypi.org:443" });
	EXPECT_ROWS(POLICY_GUARDED, "version=1\npolicy.ports='any'",
		{ "allow=a.test", "a.test:1", PUBLIC, "allow 4 a.test" },
		{ "preset=pypi", "pypi.org:22", PUBLIC, "deny 5 default --allow pypi.org" });
}

Test(decide, the_floor_judges_resolved_addresses)
{
	GUARDED({ "allow=a.test", "a.test", "192.168.0.1", "deny 3 deny_private --allow-private a.test" },
		{ "default=allow", "a.test", "fd00::1", "deny 3 deny_private --allow-private a.test" },
		{ "allow=a.test", "a.test", "44.9.9.8", "deny 3 deny_private --allow-private a.test" },
		{ "allow=a.test", "a.test", "44.9.9.9", "deny 3 deny_private --allow-private a.test" },
		{ "allow=a.test host-address=" PUBLIC, "a.test", PUBLIC, "deny 3 deny_private --allow-private a.test" },
		{ "allow=a.test no-deny-private", "a.test", "10.0.0.1 44.9.9.9", "allow 4 a.test" },
		{ "allow=10.0.0.1", "10.0.0.1", NULL, "deny 3 deny_private --allow-private 10.0.0.1" },
		{ "", "[::1]:22", NULL, "deny 3 deny_private --allow-private ::1 --allow '[::1]:22'" });
}

Test(decide, embedded_ipv4_is_judged)
{
	GUARDED({ "allow=a.test", "a.test", "64:ff9b::10.0.0.1", "deny 3 deny_private --allow-private a.test" },
		{ "allow=a.test", "a.test", "2002:7f00:1::", "deny 3 deny_private --allow-private a.test" },
		{ "allow=a.test", "a.test", "3000::5efe:44.9.9.9", "deny 3 deny_private --allow-private a.test" },
		{ "allow=a.test", "a.test", "fd00::5efe:" PUBLIC, "deny 3 deny_private --allow-private a.test" },
		{ "allow=a.test", "a.test", "64:ff9b::" PUBLIC " 2002:2c00:1::", "allow 4 a.test" },
		{ "allow=a.test deny=44.0.0.0/8", "a.test", "64:ff9b::" PUBLIC, "deny 2 44.0.0.0/8" },
		{ "allow=a.test allow-private=10.0.0.0/8", "a.test", "64:ff9b::10.0.0.1", "allow 4 a.test" },
		{ "allow=a.test allow-private=64:ff9b::/96", "a.test", "64:ff9b::10.0.0.1", "allow 4 a.test" },
		{ "allow=a.test allow-private=10.0.0.0/8", "a.test", "fd00::5efe:10.0.0.1", "deny 3 deny_private --allow-private a.test" });
}

Test(decide, allow_private_exempts_but_does_not_allow)
{
	GUARDED({ "allow=a.test:22 allow-private=a.test", "a.test:22", "10.0.0.1", "allow 4 a.test:22" },
		{ "allow=a.test allow-private=*.test:443", "a.test", "44.9.9.9", "allow 4 a.test" },
		{ "allow=a.test allow-private=a.test:80", "a.test", "10.0.0.1", "deny 3 deny_private --allow-private a.test" },
		{ "allow=a.test allow-private=10.0.0.0/8", "a.test", "10.0.0.1 ::1", "deny 3 deny_private --allow-private a.test" },
		{ "allow-private=10.0.0.1", "10.0.0.1", NULL, "deny 5 default --allow 10.0.0.1" });
}

#define LINK "169.254.77.77"
#define LINK_REFUSED "deny 3 deny_private --allow-private " LINK

Test(decide, link_local_needs_its_exact_address)
{
	GUARDED({ "default=allow no-deny-private", LINK, NULL, LINK_REFUSED },
		{ "default=allow allow-private=169.254.77.76/31", LINK, NULL, LINK_REFUSED },
		{ "allow=a.test allow-private=a.test", "a.test", LINK, LINK_REFUSED },
		{ "allow=a.test", "a.test", LINK " 10.0.0.1", LINK_REFUSED " --allow-private a.test" },
		{ "allow=a.test", "a.test", "::" LINK, "deny 3 deny_private --allow-private ::a9fe:4d4d" },
		{ "allow=a.test allow-private=" LINK, "a.test", LINK " 64:ff9b::" LINK, "allow 4 a.test" },
		{ "default=allow allow-private=169.254.0.0/16:443 allow-private=" LINK, LINK, NULL, "allow 5 default" });
	OPEN({ "", LINK, NULL, "allow 5 default" },
	     { "deny-private allow-private=169.254.0.0/16", LINK, NULL, LINK_REFUSED });
}

Test(decide, run_and_trace_allow_until_told_what_to_allow)
{
	OPEN({ "", "a.test:22", "10.0.0.1", "allow 5 default" },
	     { "deny=b.test", "a.test", PUBLIC, "allow 5 default" },
	     { "default=deny", "a.test", NULL, "deny 5 default --allow a.test" },
	     { "allow=b.test", "a.test", NULL, "deny 5 default --allow a.test" },
	     { "preset=pypi", "a.test", NULL, "deny 5 default --allow a.test" },
	     { "preset=pypi default=allow", "a.test", PUBLIC, "allow 5 default" });
	EXPECT_ROWS(POLICY_OPEN, "version=1\npolicy.allow=[]",
	     { "", "a.test", NULL, "deny 5 default --allow a.test" });
}

Test(decide, flags_add_to_lists_and_override_values)
{
	EXPECT_ROWS(POLICY_GUARDED, "version=1\n[policy]\ndefault='allow'\ndeny_private=false\nallow=['a.test']",
		{ "allow=b.test", "a.test", "10.0.0.1", "allow 4 a.test" },
		{ "deny=a.test", "a.test", NULL, "deny 1 a.test" },
		{ "default=deny", "b.test", NULL, "deny 5 default --allow b.test" },
		{ "deny-private", "a.test", "10.0.0.1", "deny 3 deny_private --allow-private a.test" });
}

Test(decide, each_metadata_name_and_each_way_to_exempt_it_counts)
{
	EXPECT_ROWS(POLICY_GUARDED, "version=1\nnetwork.via='o'\npaths.o.url='http://p.test'",
		{ "allow=instance-data", "instance-data", NULL, "deny 3 deny_private --allow-private instance-data" },
		{ "allow=*.com", "metadata.tencentyun.com", NULL, "deny 3 deny_private --allow-private metadata.tencentyun.com" },
		{ "allow=localhost", "localhost", PUBLIC, "allow 4 localhost" },
		{ "allow=a.test", "a.test", "10.0.0.1", "deny 3 deny_private --allow-private a.test" });
	GUARDED({ "allow=" LINK " allow-private=" LINK ":443", LINK, NULL, "allow 4 " LINK },
		{ "allow=64:ff9b::/96 allow=44.0.0.0/8", "64:ff9b::" PUBLIC, NULL, "allow 4 64:ff9b::/96" });
}

Test(decide, where_the_exit_resolves_only_typed_addresses_and_known_names_meet_the_floor)
{
	EXPECT_ROWS(POLICY_GUARDED, "version=1\nnetwork.via='o'\npaths.o={url='http://p.test',direct=['d.test']}",
		{ "allow=a.test", "a.test", NULL, "allow 4 a.test" },
		{ "allow=d.test", "d.test", NULL, "resolve 4 d.test" },
		{ "allow=10.0.0.1", "10.0.0.1", NULL, "deny 3 deny_private --allow-private 10.0.0.1" },
		{ "allow=*.localhost", "a.localhost", NULL, "deny 3 deny_private --allow-private a.localhost" },
		{ "allow=localhost", "localhost", NULL, "deny 3 deny_private --allow-private localhost" },
		{ "allow=localhost no-deny-private", "localhost", NULL, "allow 4 localhost" },
		{ "allow=instance-data allow-private=instance-data", "instance-data", NULL, "allow 4 instance-data" },
		{ "default=allow no-deny-private allow-private=*.internal", "metadata.google.internal", NULL,
		  "deny 3 deny_private --allow-private metadata.google.internal" });
}
/* clang-format on */

Test(decide, reasons_name_the_address_and_its_kind)
{
	static const char *const rows[][3] = {
		{ "no.test", NULL, "the name matches a deny rule" },
		{ "45.0.0.1", NULL, "45.0.0.1 is covered by a deny rule" },
		{ "a.test", "::1 10.0.0.1", "it resolves to ::1, which is a loopback address" },
		{ "a.test", "fd00::5efe:7f00:1",
		  "it resolves to fd00::5efe:7f00:1, which is a private address" },
		{ "a.test", "2002:a00:1::",
		  "it resolves to 2002:a00:1::, which carries 10.0.0.1, which is a private "
		  "address" },
		{ "2002:2c09:909::", NULL,
		  "2002:2c09:909:: carries 44.9.9.9, which is this machine's own address" },
		{ "169.254.169.254", NULL, "169.254.169.254 is a cloud metadata address" },
		{ "a.test", PUBLIC, "it matches an allow rule" },
		{ "pypi.org", PUBLIC, "it is in the preset pypi" },
		{ "a.test:22", NULL, "the allow rule a.test does not cover port 22" },
		{ "b.test", NULL, "no allow rule matches" },
	};
	AUTO_POLICY struct policy *policy = make_policy(
		POLICY_GUARDED, NULL, "allow=a.test deny=no.test deny=45.0.0.0/8 preset=pypi");

	for (size_t i = 0; i < COUNT_OF(rows); i++) {
		const struct decision decision = ask(policy, rows[i][0], rows[i][1]);

		cr_expect_str_eq(decision.reason, rows[i][2]);
	}
}

Test(decide, a_hint_holds_only_whole_flags)
{
	AUTO_POLICY struct policy *policy = make_policy(POLICY_GUARDED, NULL, "allow=a.test");
	AUTO_BUF struct buf many = { 0 };

	add_repeated(&many, LINK " ", ADDRESSES_MAX);

	const struct decision decision = ask(policy, "a.test", buf_text(&many));

	cr_expect_eq((strlen(decision.hint) + 1) % strlen(" --allow-private " LINK), 0);
}

Test(decide, the_name_check_follows_the_rule_that_allowed)
{
	static const struct {
		const char *flags, *destination;
		enum name_check check;
		bool enforced;
	} rows[] = {
		{ "allow=a.test", "a.test:443", NAME_CHECK_TLS, true },
		{ "default=allow", "a.test:81", NAME_CHECK_NONE, false },
		{ "allow=a.test", "a.test:80", NAME_CHECK_HTTP, true },
		{ "preset=npm", "npm.mirror.test:443", NAME_CHECK_TLS, true },
		{ "allow=a.test allow=*.test:443", "a.test:443", NAME_CHECK_NONE, false },
		{ "allow=a.test allow=a.test:*", "a.test:80", NAME_CHECK_NONE, false },
		{ "allow=a.test allow=a.test:80", "a.test:443", NAME_CHECK_TLS, true },
		{ "preset=pypi allow=pypi.org:443", "pypi.org:443", NAME_CHECK_NONE, false },
		{ "default=allow", "a.test:443", NAME_CHECK_TLS, false },
		{ "default=allow", "a.test:22", NAME_CHECK_NONE, false },
	};

	for (size_t i = 0; i < COUNT_OF(rows); i++) {
		AUTO_POLICY struct policy *policy =
			make_policy(POLICY_GUARDED, NULL, rows[i].flags);
		const struct decision d = ask(policy, rows[i].destination, PUBLIC);

		cr_expect(d.verdict == VERDICT_ALLOW && d.direct && d.check == rows[i].check &&
				  d.check_enforced == rows[i].enforced,
			  "%s", rows[i].flags);
	}
}

Test(decide, only_listed_destinations_leave_the_path)
{
	AUTO_POLICY struct policy *policy = make_policy(
		POLICY_OPEN,
		"version=1\npaths.o={url='http://p.test',direct=['d.test','e.test:22']}", "via=o");

	cr_expect(ask(policy, "d.test:8080", PUBLIC).direct);
	cr_expect(ask(policy, "e.test:22", PUBLIC).direct);
	cr_expect(!ask(policy, "e.test:443", NULL).direct);
	cr_expect(!ask(policy, PUBLIC, NULL).direct);
}

Test(decide, every_matching_upload_limit_applies)
{
	AUTO_POLICY struct policy *policy = make_policy(
		POLICY_OPEN, NULL,
		"upload-limit=*.test=1 upload-limit=a.test:22=2 upload-limit=a.test:*=3 "
		"upload-limit=45.0.0.0/8=4");

	cr_expect_eq(ask(policy, "a.test:22", PUBLIC).upload_limits, 0x7);
	cr_expect_eq(ask(policy, "a.test:23", PUBLIC).upload_limits, 0x5);
	cr_expect_eq(ask(policy, "b.test", PUBLIC " 64:ff9b::45.0.0.1").upload_limits, 0x9);
	cr_expect_eq(ask(policy, "45.0.0.1", NULL).upload_limits, 0x8);
	cr_expect_eq(ask(policy, "test", PUBLIC).upload_limits, 0);
}

Test(decide, among_a_hundred_thousand_rules)
{
	AUTO_BUF struct buf file = { 0 };

	buf_add_text(&file, "version=1\n[policy]\nallow=[");
	for (unsigned i = 1; i <= 25000; i++)
		buf_addf(&file, "'h%u.test','*.w%u.test','one.test:%u',\n", i, i, i);
	buf_add_text(&file, "]\ndeny=[");
	for (unsigned i = 0; i < 25000; i++)
		buf_addf(&file, "'45.%u.%u.0/24',\n", i >> 8, i & 255);
	buf_add_text(&file, "]");

	AUTO_POLICY struct policy *policy = make_policy(POLICY_GUARDED, buf_text(&file), "");

	cr_expect_eq(ask(policy, "h25000.test", PUBLIC).verdict, VERDICT_ALLOW);
	cr_expect_eq(ask(policy, "a.b.w1.test", PUBLIC).verdict, VERDICT_ALLOW);
	cr_expect_eq(ask(policy, "one.test:25000", PUBLIC).verdict, VERDICT_ALLOW);
	cr_expect_eq(ask(policy, "one.test:25001", PUBLIC).step, 5);
	cr_expect_eq(ask(policy, "h1.test", "45.97.167.9").step, 2);
	cr_expect_eq(ask(policy, "h1.test", "45.97.168.9").step, 4);
}

Test(decide, an_approval_counts_only_where_the_default_is_to_ask)
{
	static const struct {
		const char *flags, *reason;
		bool approved, askable, enforced;
	} rows[] = {
		{ "default=ask", "no allow rule matches", false, true, false },
		{ "default=ask", "it was approved", true, false, true },
		{ "default=deny", "no allow rule matches", true, false, false },
		{ "default=allow", "the default is allow", false, false, false },
	};
	const struct destination to = { .host.text = "a.test", .port = 443 };
	struct decision d;

	for (size_t i = 0; i < COUNT_OF(rows); i++) {
		AUTO_POLICY struct policy *policy =
			make_policy(POLICY_GUARDED, NULL, rows[i].flags);

		policy_decide(policy, &(struct question){ &to, .approved = rows[i].approved }, &d);
		expect_text(rows[i].flags, d.reason, rows[i].reason);
		CHECK(d.askable == rows[i].askable && d.check_enforced == rows[i].enforced);
	}
}
