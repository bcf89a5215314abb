/* The run's policy within the administrator's. */
#include "tests/signer/told.h"

#include <ifaddrs.h>
#include <netinet/in.h>
#include <stdio.h>

#define ASKING "[policy]\ndefault = \"ask\"\n"

TestSuite(judge, .fini = end);

static const char *text_of(const struct decision *decision)
{
	static const char *const verdicts[] = { "deny", "allow", "resolve" };
	static const char *const checks[] = { "", " tls", " http" };
	static char text[1024];

	(void)snprintf(text, sizeof text, "%s %s%s%s%s", verdicts[decision->verdict],
		       decision->rule, decision->askable ? " askable" : "", checks[decision->check],
		       decision->check_enforced ? " enforced" : "");
	return text;
}

static const char *decided(const char *destination)
{
	const struct destination parsed = destination_of(destination);
	struct decision decision;

	judge_decide(&t.run.judge, DOOR_CONNECT, (struct question){ .destination = &parsed },
		     &decision);
	return text_of(&decision);
}

Test(judge, the_stricter_policy_decides)
{
	static const char *const rows[][4] = {
		{ OPEN_POLICY, OPEN_POLICY, PUBLIC, "allow default tls" },
		{ OPEN_POLICY, "[policy]\nallow = [\"" PUBLIC "\"]\n", PUBLIC ":80",
		  "allow default http enforced" },
		{ OPEN_POLICY, "[policy]\nallow = [\"" PUBLIC ":80\"]\n", PUBLIC ":80",
		  "allow default http" },
		{ "[policy]\nallow = [\"" PUBLIC ":80\"]\n", "[policy]\nallow = [\"" PUBLIC "\"]\n",
		  PUBLIC ":80", "allow " PUBLIC ":80 http enforced" },
		{ OPEN_POLICY, OPEN_POLICY "deny = [\"*.test\"]\n", "a.test", "deny *.test" },
		{ OPEN_POLICY "deny = [\"a.test\"]\n", "", "a.test", "deny a.test" },
		{ OPEN_POLICY, ASKING, "a.test", "deny default askable" },
		{ ASKING, ASKING, "a.test", "deny default askable" },
		{ ASKING, "", "a.test", "deny default" },
		{ "", ASKING, "a.test", "deny default" },
		/* Nothing goes around the administrator's proxy, not even a lookup. */
		{ OPEN_POLICY, OPEN_POLICY EXIT_POLICY(""), "a.test", "deny path" },
		{ OPEN_POLICY, OPEN_POLICY EXIT_POLICY(""), PUBLIC, "deny path" },
		{ OPEN_POLICY EXIT_POLICY(LOCAL_DNS), OPEN_POLICY EXIT_POLICY(""), "a.test",
		  "deny path" },
		{ OPEN_POLICY EXIT_POLICY(""), ALLOW_A EXIT_POLICY(""), "a.test",
		  "allow default tls enforced" },
		{ OPEN_POLICY EXIT_POLICY(""), OPEN_POLICY, "a.test", "resolve default tls" },
	};

	for (size_t i = 0; i < COUNT_OF(rows); i++) {
		begin(rows[i][0]);
		set_admin(rows[i][1]);
		cr_expect_str_eq(decided(rows[i][2]), rows[i][3], "row %zu: %s", i,
				 decided(rows[i][2]));
	}
	set_admin("");
	OK(ASK("a.test"));
	EXPECT_TOLD("connection.attempt conn:1 host:a.test port:443 door:connect\n"
		    "policy.deny conn:1 host:a.test port:443 rule:default reason:by the "
		    "administrator's policy, no allow rule matches hint:\n"
		    "> doors: deny 1 by the administrator's policy, no allow rule matches (rule: "
		    "default)\n"
		    "> supervisor: show policy.deny\n");
	begin(OPEN_POLICY);
	set_admin(OPEN_POLICY EXIT_POLICY(""));
	OK(ASK("a.test"));
	EXPECT_TOLD("connection.attempt conn:1 host:a.test port:443 door:connect\n"
		    "policy.deny conn:1 host:a.test port:443 rule:path reason:the administrator's "
		    "policy sends it through the proxy hint:\n"
		    "> doors: deny 1 the administrator's policy sends it through the proxy (rule: "
		    "path)\n"
		    "> supervisor: show policy.deny\n");
}

Test(judge, the_machines_own_addresses_are_read_each_second_or_all_is_denied)
{
	struct sockaddr_in v4 = { AF_INET, 0, { htonl(0x2c800050) }, { 0 } };
	struct sockaddr_in6 v6 = { AF_INET6, .sin6_addr.s6_addr = { 0x26, [15] = 9 } };
	struct sockaddr other = { .sa_family = AF_PACKET };
	struct ifaddrs list[] = { { .ifa_next = list + 1, .ifa_addr = &other },
				  { .ifa_next = list + 2 },
				  { .ifa_next = list + 3, .ifa_addr = (struct sockaddr *)&v4 },
				  { .ifa_addr = (struct sockaddr *)&v6 } };

	begin("[policy]\ndefault = \"allow\"\n");
	cr_expect_str_eq(decided(PUBLIC), "allow default tls");
	pretend.interfaces = list;
	pretend.now_ms += 999;
	cr_expect_str_eq(decided(PUBLIC), "allow default tls");
	pretend.now_ms++;
	cr_expect_str_eq(decided(PUBLIC), "deny deny_private");
	cr_expect_str_eq(decided("[2600::9]"), "deny deny_private");
	cr_expect_eq(t.run.judge.own.count, 2);
	for (int way = 0; way < 2; way++) {
		pretend.now_ms += 1000;
		pretend.interfaces = list + 2;
		pretend_fail(way ? "malloc" : "getifaddrs", 0);
		cr_expect_str_eq(decided("44.128.0.81"), "deny deny_private");
		pretend.interfaces = NULL;
		cr_expect_str_eq(decided(PUBLIC), "allow default tls", "a failure is not kept");
	}
	end();
}

Test(judge, a_name_is_allowed_if_any_port_is_and_a_service_with_its_host)
{
	static const struct {
		const char *admin, *name, *decision;
		uint16_t port;
	} rows[] = {
		{ NULL, "a.test", "resolve a.test tls enforced", 443 },
		{ NULL, "db.test", "resolve db.test:5432", 5432 },
		{ NULL, "x.any.test", "resolve *.any.test:*", 443 },
		{ NULL, "b.test", "deny default", 443 },
		{ NULL, "_redis._tcp.db.test", "resolve db.test:5432", 443 },
		{ NULL, "_other._tcp.db.test", "deny default", 443 },
		{ NULL, "_redis._tcp.x.any.test", "resolve *.any.test:*", 443 },
		{ NULL, "_redis._tcp.no.any.test", "deny no.any.test", 443 },
		{ NULL, "_dmarc.a.test", "deny _dmarc.a.test", 443 },
		{ NULL, "_mta-sts.b.test", "resolve _mta-sts.b.test tls enforced", 443 },
		{ "[policy]\nallow = [\"x.any.test:22\"]\n", "x.any.test", "resolve *.any.test:*",
		  22 },
		{ OPEN_POLICY "deny = [\"x.any.test\"]\n", "_redis._tcp.x.any.test",
		  "deny x.any.test", 443 },
		{ OPEN_POLICY "deny = [\"_redis._tcp.db.test\"]\n", "_redis._tcp.db.test",
		  "deny default", 443 },
	};

	for (size_t i = 0; i < COUNT_OF(rows); i++) {
		struct destination destination = destination_of(rows[i].name);
		struct decision decision;

		begin("[policy]\nallow = [\"a.test\", \"db.test:5432\", \"*.any.test:*\", "
		      "\"_mta-sts.b.test\"]\ndeny = [\"no.any.test\", \"_dmarc.a.test\"]\n");
		if (rows[i].admin)
			set_admin(rows[i].admin);
		judge_name(&t.run.judge, &destination, &decision);
		cr_expect_str_eq(text_of(&decision), rows[i].decision, "row %zu: %s", i,
				 text_of(&decision));
		cr_expect_eq(destination.port, rows[i].port, "row %zu", i);
	}
}

Test(judge, loopback_means_the_job_unless_the_policy_asks_for_the_host)
{
	static const struct {
		const char *settings, *addresses;
		bool is_own, leads_to_job;
	} rows[] = {
		{ "", "127.0.0.1", true, true },
		{ "", "10.0.0.1", true, true },
		{ "", "", true, false },
		{ "", "127.0.0.1", false, false },
		{ OPEN_POLICY, "127.0.0.1", false, true },
		{ OPEN_POLICY, "127.0.0.1 " PUBLIC, false, false },
		{ ALLOW_A "allow_private = [\"a.test\"]\n", "127.0.0.1", false, false },
		{ ALLOW_A "allow_private = [\"a.test\"]\n", "127.0.0.1", true, false },
	};
	const struct destination destination = destination_of("a.test");

	for (size_t i = 0; i < COUNT_OF(rows); i++) {
		const struct addresses addresses = list_of(rows[i].addresses);

		begin(rows[i].settings);
		cr_expect_eq(
			judge_leads_to_job(&t.run.judge, &destination, &addresses, rows[i].is_own),
			rows[i].leads_to_job, "row %zu", i);
		t.run.judge.policy->wall = WALL_NONE;
		cr_expect_not(
			judge_leads_to_job(&t.run.judge, &destination, &addresses, rows[i].is_own));
	}
}

Test(judge, a_rule_is_admitted_if_either_usual_port_could_be_reached)
{
	static const struct {
		const char *settings, *admin, *rule;
		err_t err;
	} rows[] = {
		{ "", NULL, "a.test", ERR_NONE },
		{ "", NULL, "*.a.test", ERR_NONE },
		{ "", NULL, "10.0.0.1", ERR_REFUSED },
		{ "[policy]\ndeny = [\"a.test:80\"]\n", NULL, "a.test", ERR_NONE },
		{ "[policy]\ndeny = [\"a.test:443\"]\n", NULL, "a.test", ERR_NONE },
		{ "[policy]\ndeny = [\"a.test:80\", \"a.test:443\"]\n", NULL, "a.test",
		  ERR_REFUSED },
		{ "", ALLOW_A, "a.test", ERR_NONE },
		{ "", ALLOW_A, "a.test:22", ERR_REFUSED },
		{ OPEN_POLICY, ALLOW_A, "b.test", ERR_REFUSED },
		{ "", ASKING, "a.test", ERR_NONE },
	};
	struct why why;

	for (size_t i = 0; i < COUNT_OF(rows); i++) {
		begin(rows[i].settings);
		if (rows[i].admin)
			set_admin(rows[i].admin);
		cr_expect_eq(judge_admit_rule(&t.run.judge, rows[i].rule, &why), rows[i].err,
			     "row %zu", i);
	}
}

Test(judge, either_policy_can_refuse_a_command)
{
	char *words[] = { (char[]){ "rm" }, NULL };
	const struct strings argv = { words, 1, 0 }, none = { 0 };
	struct command_decision decision;

	for (int refusing = 0; refusing < 4; refusing++) {
		begin(refusing & 1 ? "[commands]\ndeny = [\"rm\"]\n" : "");
		set_admin(refusing & 2 ? "[commands]\ndeny = [\"rm\"]\n" : "");
		judge_job(&t.run.judge, &argv, &decision);
		cr_expect_eq(decision.allowed, !refusing);
		judge_command(&t.run.judge, &(struct command_question){ &argv, &none, BYTES("") },
			      &decision);
		cr_expect_eq(decision.allowed, !refusing);
	}
}
