/* Each step of a connection: every line that it writes, and every message that it sends. */
#include "tests/signer/told.h"

#include <stdio.h>

TestSuite(attempts, .fini = end);

Test(attempts, each_door_is_named_and_a_typed_address_is_dialled_as_it_is)
{
	begin("[policy]\nallow = [\"" PUBLIC "\"]\nupload_limits = { \"" PUBLIC ":80\" = 9 }\n");
	OK(ASK(PUBLIC, .door = DOOR_CONNECT));
	OK(ASK(PUBLIC ":80", .door = DOOR_HTTP));
	EXPECT_TOLD("connection.attempt conn:1 host:44.128.0.80 port:443 door:connect\n"
		    "policy.allow conn:1 host:44.128.0.80 port:443 rule:44.128.0.80 reason:it "
		    "matches an allow rule path:direct\n"
		    "connection.attempt conn:2 host:44.128.0.80 port:80 door:http\n"
		    "policy.allow conn:2 host:44.128.0.80 port:80 rule:44.128.0.80 reason:it "
		    "matches an allow rule path:direct\n"
		    "> doors: allow 1 tls enforced\n"
		    "> doors: allow 2 http enforced limited\n"
		    "> path: dial 1 44.128.0.80:443 44.128.0.80\n"
		    "> path: dial 2 44.128.0.80:80 44.128.0.80\n");
	OK(ASK("b.test", .door = DOOR_SOCKS));
	OK(ASK("10.0.0.1", .door = DOOR_CAPTURE));
	EXPECT_TOLD("connection.attempt conn:3 host:b.test port:443 door:socks\n"
		    "policy.deny conn:3 host:b.test port:443 rule:default reason:no allow rule "
		    "matches hint:--allow b.test\n"
		    "connection.attempt conn:4 host:10.0.0.1 port:443 door:capture\n"
		    "policy.deny conn:4 host:10.0.0.1 port:443 rule:deny_private reason:10.0.0.1 "
		    "is a private address hint:--allow-private 10.0.0.1 --allow 10.0.0.1\n"
		    "> doors: deny 3 no allow rule matches (rule: default); to allow it: --allow "
		    "b.test\n"
		    "> doors: deny 4 10.0.0.1 is a private address (rule: deny_private); to allow "
		    "it: --allow-private 10.0.0.1 --allow 10.0.0.1\n"
		    "> supervisor: show policy.deny\n"
		    "> supervisor: show policy.deny\n");
	for (uint64_t conn = 1; conn <= 2; conn++) {
		OK(dialled(conn, ""));
		OK(report(conn, OUTCOME_OPEN));
	}
	OK(report(2, OUTCOME_CLOSE));
	signer_outcome_put(&t.outgoing,
			   &(struct signer_outcome){ 1, OUTCOME_CLOSE, "", 500, 6000 });
	OK(deliver(FROM_DOORS));
	cr_expect_eq(finish(0, false), 0);
	EXPECT_TOLD(
		"connection.open conn:1 host:44.128.0.80 port:443 address:44.128.0.80 path:direct\n"
		"connection.open conn:2 host:44.128.0.80 port:80 address:44.128.0.80 path:direct\n"
		"connection.close conn:2 host:44.128.0.80 port:80 bytes_up:3 bytes_down:40 "
		"name_check:detail\n"
		"connection.close conn:1 host:44.128.0.80 port:443 bytes_up:500 bytes_down:6000\n"
		"run.end connections:4 opened:2 denied:2 failed:0 bytes_up:503 bytes_down:6040 "
		"code:0\n");
}

Test(attempts, a_listed_port_leads_to_loopback_and_is_recorded_as_dialled)
{
	static const char *const others[] = { "127.0.0.2:80", "[::2]:80", "localhost:80" };

	begin("[network]\nforward = [\"80:5432\"]\npublish = [\"8080:81\"]\n");
	OK(ASK("127.0.0.1:80", .door = DOOR_FORWARD));
	OK(ASK("[::1]:8080", .door = DOOR_PUBLISH));
	EXPECT_TOLD("connection.attempt conn:1 host:127.0.0.1 port:5432 door:forward\n"
		    "policy.allow conn:1 host:127.0.0.1 port:5432 rule:forward reason:allowed by "
		    "--forward 5432 path:direct\n"
		    "connection.attempt conn:2 host:::1 port:81 door:publish\n"
		    "policy.allow conn:2 host:::1 port:81 rule:publish reason:allowed by --publish "
		    "81 path:direct\n"
		    "> doors: allow 1\n"
		    "> doors: allow 2\n"
		    "> path: dial 1 127.0.0.1:5432 127.0.0.1 ::1\n"
		    "> path: dial the job 2 ::1:81 127.0.0.1 ::1\n");
	OK(ASK("127.0.0.1:8080", .door = DOOR_FORWARD));
	OK(ASK("127.0.0.1:80", .door = DOOR_PUBLISH));
	OK(ASK("b.test:8080"));
	EXPECT_TOLD("connection.attempt conn:3 host:127.0.0.1 port:8080 door:forward\n"
		    "policy.deny conn:3 host:127.0.0.1 port:8080 rule:forward reason:the policy "
		    "does not list this port hint:\n"
		    "connection.attempt conn:4 host:127.0.0.1 port:80 door:publish\n"
		    "policy.deny conn:4 host:127.0.0.1 port:80 rule:publish reason:the policy does "
		    "not list this port hint:\n"
		    "connection.attempt conn:5 host:b.test port:8080 door:connect\n"
		    "policy.deny conn:5 host:b.test port:8080 rule:default reason:no allow rule "
		    "matches hint:--allow b.test:8080\n"
		    "> doors: deny 3 the policy does not list this port (rule: forward)\n"
		    "> doors: deny 4 the policy does not list this port (rule: publish)\n"
		    "> doors: deny 5 no allow rule matches (rule: default); to allow it: --allow "
		    "b.test:8080\n"
		    "> supervisor: show policy.deny\n"
		    "> supervisor: show policy.deny\n"
		    "> supervisor: show policy.deny\n");
	for (size_t i = 0; i < COUNT_OF(others); i++) {
		cr_expect_eq(ASK(others[i], .door = DOOR_FORWARD), ERR_REFUSED);
		cr_expect_eq(ASK(others[i], .door = DOOR_PUBLISH), ERR_REFUSED);
	}
}

Test(attempts, the_record_names_a_refused_address_and_the_job_hears_only_a_name)
{
	static const char *const rows[] = { "10.9.8.7", "169.254.9.8", "44.128.9.8", "127.0.0.1" };

	begin("[policy]\nallow = [\"a.test\"]\ndeny = [\"44.128.9.0/24\"]\n");
	for (size_t i = 0; i <= COUNT_OF(rows); i++)
		OK(ASK("a.test"));
	(void)told();
	for (size_t i = 0; i < COUNT_OF(rows); i++)
		OK(found(i + 1, rows[i], 0));
	EXPECT_TOLD(
		"dns.result conn:1 host:a.test addresses:[10.9.8.7]\n"
		"policy.deny conn:1 host:a.test port:443 rule:deny_private reason:it resolves to "
		"10.9.8.7, which is a private address hint:--allow-private a.test\n"
		"dns.result conn:2 host:a.test addresses:[169.254.9.8]\n"
		"policy.deny conn:2 host:a.test port:443 rule:deny_private reason:it resolves to "
		"169.254.9.8, which is a link-local address hint:--allow-private 169.254.9.8\n"
		"dns.result conn:3 host:a.test addresses:[44.128.9.8]\n"
		"policy.deny conn:3 host:a.test port:443 rule:44.128.9.0/24 reason:it resolves to "
		"44.128.9.8, which is covered by a deny rule hint:\n"
		"dns.result conn:4 host:a.test addresses:[127.0.0.1]\n"
		"policy.deny conn:4 host:a.test port:443 rule:deny_private reason:it resolves to "
		"127.0.0.1, which is a loopback address hint:\n"
		"> doors: deny 1 it resolves to an address that is refused, which the run's record "
		"names (rule: deny_private); to allow it: --allow-private a.test\n"
		"> doors: deny 2 it resolves to an address that is refused, which the run's record "
		"names (rule: deny_private)\n"
		"> doors: deny 3 it resolves to an address that is refused, which the run's record "
		"names (rule: deny)\n"
		"> doors: deny 4 it resolves to an address that is refused, which the run's record "
		"names (rule: deny_private)\n"
		"> supervisor: show policy.deny\n"
		"> supervisor: show policy.deny\n"
		"> supervisor: show policy.deny\n"
		"> supervisor: show policy.deny\n");
	t.run.judge.policy->wall = WALL_NONE;
	OK(found(5, "127.0.0.1", 0));
	EXPECT_HAS(told(), "to allow it: --allow-private a.test\n");
}

Test(attempts, a_name_that_looked_public_cannot_turn_private)
{
	begin(ALLOW_A "allow_private = [\"a.test\"]\n");
	OK(ASK("a.test", .looked_public = true));
	OK(ASK("a.test", .looked_public = true));
	OK(ASK("a.test"));
	(void)told();
	OK(found(1, PUBLIC " 10.0.0.1", 0));
	OK(found(2, PUBLIC, 0));
	OK(found(3, "10.0.0.1 " PUBLIC, 0));
	EXPECT_TOLD("dns.result conn:1 host:a.test addresses:[44.128.0.80 10.0.0.1]\n"
		    "policy.deny conn:1 host:a.test port:443 rule:synthetic_address reason:the "
		    "name looked public when the job looked it up, and may be private now; look it "
		    "up again hint:\n"
		    "dns.result conn:2 host:a.test addresses:[44.128.0.80]\n"
		    "policy.allow conn:2 host:a.test port:443 rule:a.test reason:it matches an "
		    "allow rule path:direct\n"
		    "dns.result conn:3 host:a.test addresses:[10.0.0.1 44.128.0.80]\n"
		    "policy.allow conn:3 host:a.test port:443 rule:a.test reason:it matches an "
		    "allow rule path:direct\n"
		    "> doors: deny 1 the name looked public when the job looked it up, and may be "
		    "private now; look it up again (rule: synthetic_address)\n"
		    "> doors: allow 2 tls enforced\n"
		    "> doors: allow 3 tls enforced\n"
		    "> path: dial 2 a.test:443 44.128.0.80\n"
		    "> path: dial 3 a.test:443 10.0.0.1 44.128.0.80\n"
		    "> supervisor: show policy.deny\n");
}

Test(attempts, the_jobs_own_names_lead_back_to_it)
{
	begin("");
	OK(ASK("localhost:8000", .own = list_of("127.0.0.1 ::1")));
	OK(dialled(1, ""));
	OK(report(1, OUTCOME_OPEN));
	EXPECT_TOLD("connection.attempt conn:1 host:localhost port:8000 door:connect\n"
		    "policy.allow conn:1 host:localhost port:8000 rule:own_loopback reason:it is "
		    "the job's own address path:job\n"
		    "connection.open conn:1 host:localhost port:8000 address:44.128.0.80 path:job\n"
		    "> doors: own 1\n"
		    "> path: dial the job 1 localhost:8000 127.0.0.1 ::1\n");
	begin(OPEN_POLICY);
	OK(ASK("a.test"));
	(void)told();
	OK(found(1, "127.0.0.9", 0));
	EXPECT_TOLD("dns.result conn:1 host:a.test addresses:[127.0.0.9]\n"
		    "policy.allow conn:1 host:a.test port:443 rule:own_loopback reason:it is the "
		    "job's own address path:job\n"
		    "> doors: own 1\n"
		    "> path: dial the job 1 a.test:443 127.0.0.9\n");
}

Test(attempts, the_path_is_told_which_way_to_take)
{
	begin(OPEN_POLICY EXIT_POLICY("direct = [\"near.test\"]\n"));
	OK(ASK("far.test"));
	OK(ASK("near.test"));
	OK(ASK(PUBLIC));
	EXPECT_TOLD("connection.attempt conn:1 host:far.test port:443 door:connect\n"
		    "policy.allow conn:1 host:far.test port:443 rule:default reason:the default is "
		    "allow path:office\n"
		    "connection.attempt conn:2 host:near.test port:443 door:connect\n"
		    "dns.query conn:2 host:near.test\n"
		    "connection.attempt conn:3 host:44.128.0.80 port:443 door:connect\n"
		    "policy.allow conn:3 host:44.128.0.80 port:443 rule:default reason:the default "
		    "is allow path:office\n"
		    "> doors: allow 1 tls\n"
		    "> doors: resolve 2\n"
		    "> doors: allow 3 tls\n"
		    "> path: dial 1 far.test:443 by the exit\n"
		    "> path: resolve 2 near.test:443\n"
		    "> path: dial 3 44.128.0.80:443 by the exit 44.128.0.80\n");
	begin(OPEN_POLICY EXIT_POLICY(LOCAL_DNS "direct = [\"a.test:80\"]\n"));
	OK(ASK("a.test"));
	OK(found(1, PUBLIC, 60));
	OK(ASK("a.test:80"));
	EXPECT_TOLD("connection.attempt conn:1 host:a.test port:443 door:connect\n"
		    "dns.query conn:1 host:a.test\n"
		    "dns.result conn:1 host:a.test addresses:[44.128.0.80]\n"
		    "policy.allow conn:1 host:a.test port:443 rule:default reason:the default is "
		    "allow path:office\n"
		    "connection.attempt conn:2 host:a.test port:80 door:connect\n"
		    "dns.query conn:2 host:a.test\n"
		    "> doors: resolve 1\n"
		    "> doors: allow 1 tls\n"
		    "> doors: resolve 2\n"
		    "> path: resolve 1 a.test:443 by the exit\n"
		    "> path: dial 1 a.test:443 by the exit 44.128.0.80\n"
		    "> path: resolve 2 a.test:80\n");
}

Test(attempts, what_a_lookup_found_is_used_until_it_expires_or_the_resolver_changes)
{
	begin(ALLOW_A);
	OK(ASK("a.test"));
	OK(found(1, PUBLIC, 2));
	(void)told();
	pretend.now_ms += 1999;
	cr_expect_eq(ask("a.test", NULL).answer, ANSWER_ALLOW);
	pretend.now_ms++;
	cr_expect_eq(ask("a.test", NULL).answer, ANSWER_RESOLVE);
	OK(found(3, PUBLIC, 60));
	OK(search_in(1, ""));
	(void)told();
	cr_expect_eq(ask("a.test", NULL).answer, ANSWER_RESOLVE);
}

Test(attempts, one_name_is_never_given_the_addresses_of_another)
{
	struct known known = { 0 };
	size_t remembered = 0;
	char name[32];

	begin("");
	for (unsigned pass = 0; pass < 2; pass++) {
		for (unsigned i = 0; i < 1024; i++) {
			(void)snprintf(name, sizeof name, "h%u.test", i / 2 * 7919);

			const struct host host = destination_of(name).host;
			const struct order_resolved resolved = { .keep_seconds = 1,
								 .addresses.count = i };
			const struct addresses *addresses = known_find(&known, &host, i % 2);

			cr_assert(!addresses || addresses->count == i, "%s", name);
			remembered += addresses != NULL;
			if (pass == 0)
				known_add(&known, &host, i % 2, &resolved);
		}
	}
	cr_expect_gt(remembered, 200);
	known_fini(&known);
	pretend_fail("malloc", 0);
	known_add(&known, &(struct host){ 0 }, true, &(struct order_resolved){ .keep_seconds = 1 });
	cr_expect_null(known_find(&known, &(struct host){ 0 }, true));
	end();
}

Test(attempts, a_short_name_goes_through_each_domain_that_could_be_allowed)
{
	begin("[policy]\nallow = [\"*.one.test\", \"*.three.test\"]\n");
	OK(search_in(1, "a..b 10.0.0.1 ONE.test two.test three.test"));
	OK(ASK("db"));
	OK(found(1, "", 1));
	OK(found(1, PUBLIC, 1));
	EXPECT_TOLD("connection.attempt conn:1 host:db port:443 door:connect\n"
		    "dns.search conn:1 host:db.one.test port:443\n"
		    "dns.query conn:1 host:db.one.test\n"
		    "dns.result conn:1 host:db.one.test addresses:[]\n"
		    "dns.search conn:1 host:db.three.test port:443\n"
		    "dns.query conn:1 host:db.three.test\n"
		    "dns.result conn:1 host:db.three.test addresses:[44.128.0.80]\n"
		    "policy.allow conn:1 host:db.three.test port:443 rule:*.three.test reason:it "
		    "matches an allow rule path:direct\n"
		    "> doors: resolve 1\n"
		    "> doors: resolve 1\n"
		    "> doors: allow 1 tls enforced db.three.test\n"
		    "> path: resolve 1 db.one.test:443\n"
		    "> path: resolve 1 db.three.test:443\n"
		    "> path: dial 1 db.three.test:443 44.128.0.80\n");
	OK(ASK("web"));
	OK(found(2, "", 1));
	(void)told();
	OK(found(2, "", 1));
	EXPECT_TOLD("dns.result conn:2 host:web.three.test addresses:[]\n"
		    "connection.error conn:2 host:web.three.test port:443 error:it failed\n"
		    "> doors: fail 2 it failed\n"
		    "> supervisor: show connection.error\n");
	OK(ASK("web"));
	(void)told();
	OK(found(3, "", 0));
	EXPECT_TOLD("dns.result conn:3 host:web.one.test addresses:[]\n"
		    "connection.error conn:3 host:web.one.test port:443 error:it failed\n"
		    "> doors: fail 3 it failed\n"
		    "> supervisor: show connection.error\n");
}

/* The name that the last line gives, once the doors have asked for `destination`. */
static const char *judged_as(const char *destination, bool is_listed)
{
	static char host[HOST_TEXT_SIZE];
	struct cursor value;

	OK(ASK(destination, .is_listed = is_listed));
	(void)told();
	cr_assert(line_find(cursor_of_text(strrchr(record(), '{')), "host", &value));
	OK(cursor_to_text(value, sizeof host, host));
	return host;
}

Test(attempts, a_long_name_is_completed_only_by_its_own_rule_or_once_it_is_absent)
{
	static const char *const rows[][2] = {
		{ "a.b", "a.b.wild.test" },         { "a.b.c", "a.b.c" },
		{ "x.y.z", "x.y.z.one.test" },      { "x.y.z:22", "x.y.z" },
		{ "p.q.r:22", "p.q.r.one.test" },   { "a.b:22", "a.b" },
		{ "db:22", "db.one.test" },         { "no", "no" },
		{ "[2001:db9::1]", "2001:db9::1" }, { "here.test", "here.test" },
	};

	begin("[policy]\nallow = [\"*.wild.test\", \"x.y.z.one.test\", \"p.q.r.one.test:22\", "
	      "\"*.here.test\", \"here.test\", \"near\"]\ndeny = [\"no\"]\n");
	OK(search_in(2, "one.test wild.test"));
	for (size_t i = 0; i < COUNT_OF(rows); i++)
		cr_expect_str_eq(judged_as(rows[i][0], false), rows[i][1]);
	cr_expect_str_eq(judged_as("db", true), "db");
	cr_expect_str_eq(judged_as("a.b.here.test", false), "a.b.here.test");
	OK(found(t.run.last_conn, "", 1));
	EXPECT_HAS(told(), "> path: resolve 12 a.b.here.test.wild.test:443\n");
	OK(search_in(15, "wild.test"));
	cr_expect_str_eq(judged_as("44.128.0.1", false), "44.128.0.1");
	cr_expect_str_eq(judged_as("db:22", false), "db.wild.test");
	OK(search_in(1, "a b c d e f g h i j k l m n o wild.test"));
	cr_expect_str_eq(judged_as("db", false), "db.wild.test");
	OK(search_in(1, "a b c d e f g h i j k l m n o p wild.test"));
	cr_expect_str_eq(judged_as("db", false), "db.a");
	leave_room(5120 * ((int64_t)t.run.unfinished + 1));
	cr_expect_str_eq(judged_as("db", false), "db", "no room is left for a search");
	end();
}

Test(attempts, a_short_name_is_asked_about_in_full_unless_the_hosts_file_lists_it)
{
	begin("[policy]\ndefault = \"ask\"\nallow = [\"db.two.test\"]\n");
	OK(search_in(1, "one.test two.test"));
	OK(ASK("web"));
	EXPECT_TOLD("connection.attempt conn:1 host:web port:443 door:connect\n"
		    "dns.search conn:1 host:web.one.test port:443\n"
		    "approval.request id:job:1 host:web.one.test port:443\n"
		    "> supervisor: show approval.request\n");
	OK(ASK("db", .is_listed = true));
	OK(CONTROL(.op = CONTROL_APPROVE, .text = "job:2"));
	(void)told();
	OK(found(2, "", 1));
	EXPECT_TOLD("dns.result conn:2 host:db addresses:[]\n"
		    "connection.error conn:2 host:db port:443 error:it failed\n"
		    "> doors: fail 2 it failed\n"
		    "> supervisor: show connection.error\n");
}

Test(attempts, one_that_is_given_up_or_stopped_is_not_dialled)
{
	begin("[policy]\nallow = [\"*.test\"]\n");
	OK(search_in(1, "one.test"));
	for (int i = 0; i < 4; i++)
		OK(ASK("a.test"));
	(void)told();
	OK(report(1, OUTCOME_ERROR));
	OK(report(2, OUTCOME_ERROR));
	OK(found(1, PUBLIC, 1));
	OK(found(2, "", 1));
	EXPECT_TOLD("dns.result conn:1 host:a.test addresses:[44.128.0.80]\n"
		    "connection.error conn:1 host:a.test port:443 error:detail\n"
		    "dns.result conn:2 host:a.test addresses:[]\n"
		    "connection.error conn:2 host:a.test port:443 error:detail\n"
		    "> doors: fail 1 it failed\n"
		    "> doors: fail 2 it failed\n"
		    "> path: cancel 1 a.test:443\n"
		    "> path: cancel 2 a.test:443\n"
		    "> supervisor: show connection.error\n"
		    "> supervisor: show connection.error\n");
	stop();
	OK(found(3, PUBLIC, 1));
	OK(found(4, "", 1));
	OK(ASK("a.test"));
	OK(refuse(6));
	OK(report(6, OUTCOME_ERROR));
	cr_expect_eq(finish(0, false), EXIT_LIMIT);
	EXPECT_TOLD("dns.result conn:3 host:a.test addresses:[44.128.0.80]\n"
		    "connection.error conn:3 host:a.test port:443 error:the run was stopped\n"
		    "dns.result conn:4 host:a.test addresses:[]\n"
		    "connection.error conn:4 host:a.test port:443 error:it failed\n"
		    "run.end connections:4 opened:0 denied:0 failed:4 bytes_up:0 bytes_down:0 "
		    "code:125 stopped:enough unrecorded:2\n"
		    "> doors: deny 3 the run is being stopped\n"
		    "> doors: fail 4 it failed\n"
		    "> doors: deny 5 the run is being stopped\n"
		    "> supervisor: show connection.error\n"
		    "> supervisor: show connection.error\n");
	cr_expect(!t.run.path.lookups && !t.run.path.dials && !t.run.path.cancels);
}

Test(attempts, each_report_is_taken_in_one_state_only)
{
	/* Open, close, error, a refusal, resolved, dialled. */
	static const char *const rows[] = {
		"--y---", /* waiting */ "--y-y-",   /* resolving */ "--y--y", /* dialling */
		"y-yy--", /* connected */ "-y----", /* open */ "-----y",      /* given up */
		"--y---", /* ended */ "------",                               /* number 0 */
	};

	for (size_t state = 0; state < COUNT_OF(rows); state++) {
		for (size_t step = 0; step < 6; step++) {
			const uint64_t conn = state < 7;

			begin("[policy]\ndefault = \"ask\"\nallow = [\"a.test\"]\n");
			OK(ASK(state == 0 ? "b.test" : "a.test"));
			if (state >= 2)
				OK(found(1, state == 6 ? "" : PUBLIC, 0));
			if (state == 3 || state == 4)
				OK(dialled(1, ""));
			if (state == 4 || state == 5)
				OK(report(1, state == 4 ? OUTCOME_OPEN : OUTCOME_ERROR));

			const err_t err = step < 3    ? report(conn, (enum outcome)step)
					  : step == 3 ? refuse(conn)
					  : step == 4 ? found(conn, PUBLIC, 0)
						      : dialled(conn, "");

			cr_expect_eq(err, rows[state][step] == 'y' ? ERR_NONE : ERR_REFUSED,
				     "state %zu, step %zu", state, step);
			end();
		}
	}
}

Test(attempts, text_from_the_doors_is_cut_to_its_limit)
{
	const char *text = long_text(700);

	begin(ALLOW_A);
	signer_refusal_put(&t.outgoing,
			   &(struct signer_refusal){ 1, DOOR_HTTP, text, 9, text, text, text });
	OK(deliver(FROM_DOORS));
	EXPECT_TOLD("connection.attempt conn:1 host:x*263... port:9 door:http\n"
		    "policy.deny conn:1 host:x*263... port:9 rule:x*263... reason:x*599... "
		    "hint:x*599...\n"
		    "> supervisor: show policy.deny\n");
	(void)ask("a.test", PUBLIC);
	(void)ask("a.test", PUBLIC);
	OK(report(3, OUTCOME_OPEN));
	(void)told();
	signer_outcome_put(&t.outgoing, &(struct signer_outcome){ 2, OUTCOME_ERROR, text, 0, 0 });
	OK(deliver(FROM_DOORS));
	signer_outcome_put(&t.outgoing, &(struct signer_outcome){ 3, OUTCOME_CLOSE, text, 0, 0 });
	OK(deliver(FROM_DOORS));
	EXPECT_TOLD(
		"connection.error conn:2 host:a.test port:443 address:44.128.0.80 error:x*263...\n"
		"connection.close conn:3 host:a.test port:443 bytes_up:0 bytes_down:0 "
		"name_check:x*263...\n"
		"> supervisor: show connection.error\n");
}

Test(attempts, so_many_may_be_unfinished_and_each_is_ended)
{
	enum { MOST = 3 + 1024 };

	for (int is_ended = 0; is_ended < 2; is_ended++) {
		begin("[policy]\ndefault = \"ask\"\n[limits]\nconnections = 3\n");
		for (int i = 0; i < MOST; i++)
			OK(ASK(i % 3 ? "a.test" : "b.test"));
		/* These share their place in the table with others. */
		OK(report(513, OUTCOME_ERROR));
		OK(report(2, OUTCOME_ERROR));
		OK(ASK("b.test"));
		OK(ASK("b.test"));
		OK(CONTROL(.op = CONTROL_APPROVALS));
		EXPECT_HAS(told(), "\"host\":\"a.test\",\"port\":443,\"connections\":682,");
		cr_expect_eq(ASK("b.test"), ERR_LIMIT);
		if (!is_ended)
			continue;
		approvals_expire(&t.run, 0);
		cr_expect_eq(t.run.summary.denied, MOST);
	}
	begin(ALLOW_A);
	for (int i = 0; i < MOST; i++)
		OK(ASK("a.test"));
	cr_expect_eq(finish(0, false), 0);
	cr_expect(t.run.summary.failed == MOST && t.run.unfinished == 0);
	end();
}

Test(attempts, the_signer_listens_to_the_path_only_while_a_report_matters)
{
	begin(OPEN_POLICY);
	for (int dials = 0; dials <= 4; dials++) {
		cr_expect_not(path_link_is_awaited(&t.run.path));
		OK(ASK(PUBLIC));
	}
	cr_expect(path_link_is_awaited(&t.run.path));
	OK(dialled(5, ""));
	cr_expect_not(path_link_is_awaited(&t.run.path));
	OK(ASK("a.test"));
	cr_expect(path_link_is_awaited(&t.run.path));
	OK(found(6, "", 0));
	cr_expect_not(path_link_is_awaited(&t.run.path));

	/* The wait is for the oldest cancellation, and starts again with each answer. */
	const uint64_t first_ms = pretend.now_ms;

	OK(report(1, OUTCOME_ERROR));
	cr_expect(path_link_is_awaited(&t.run.path));
	pretend.now_ms += 3000;
	OK(report(2, OUTCOME_ERROR));
	OK(dialled(3, ""));
	cr_expect(path_link_has_stalled(&t.run.path, first_ms + 10000));
	OK(dialled(1, "it was cancelled"));
	cr_expect_not(path_link_has_stalled(&t.run.path, first_ms + 12999));
	cr_expect(path_link_has_stalled(&t.run.path, first_ms + 13000));
}

Test(attempts, the_last_of_the_most_addresses_is_recorded_and_judged)
{
	struct order_resolved resolved = { 1, 0, "", list_of("10.0.0.1") };

	begin(ALLOW_A);
	resolved.addresses.items[ADDRESSES_MAX - 1] = resolved.addresses.items[0];
	for (size_t i = 0; i < ADDRESSES_MAX - 1; i++)
		resolved.addresses.items[i] = list_of(PUBLIC).items[0];
	resolved.addresses.count = ADDRESSES_MAX;
	OK(ASK("a.test"));
	order_resolved_put(&t.outgoing, &resolved);
	OK(deliver(FROM_PATH));
	EXPECT_HAS(told(), PUBLIC " 10.0.0.1]\npolicy.deny");
}
