/* The job's own lookups: which reach the path, what is recorded, and what the doors are told. */
#include "tests/signer/told.h"
#include "wire/dns.h"

#define ID(number) (LOOKUP_ID_BIT | (number))

TestSuite(lookups, .fini = end);

static void put_lookup(uint64_t number, uint16_t type, const char *name, const char *own)
{
	signer_lookup_put(&t.outgoing,
			  &(struct signer_lookup){ ID(number), type, destination_of(name).host,
						   list_of(own) });
}

static err_t look_up(uint64_t number, uint16_t type, const char *name)
{
	put_lookup(number, type, name, "");
	return deliver(FROM_DOORS);
}

static err_t find(uint64_t number, enum finding_kind kind, const char *bytes)
{
	finding_put(&t.outgoing, &(struct finding){ ID(number), kind, 2, cursor_of_text(bytes) });
	return deliver(FROM_PATH);
}

Test(lookups, an_allowed_name_looks_as_its_addresses_do)
{
	begin(OPEN_POLICY);
	OK(look_up(1, DNS_TYPE_A, "a.test"));
	EXPECT_TOLD("dns.query host:a.test kind:A rule:default\n"
		    "> path: resolve 1 a.test:1\n");
	OK(look_up(2, DNS_TYPE_A, "b.test"));
	OK(look_up(3, DNS_TYPE_A, "c.test"));
	OK(look_up(4, DNS_TYPE_A, "d.test"));
	(void)told();
	OK(found(ID(2), PUBLIC " 10.0.0.1", 9));
	OK(found(ID(1), PUBLIC, 9));
	OK(found(ID(4), "127.0.0.1", 9));
	OK(found(ID(3), "", 9));
	EXPECT_TOLD("dns.result host:b.test kind:A addresses:[44.128.0.80 10.0.0.1]\n"
		    "dns.result host:a.test kind:A addresses:[44.128.0.80]\n"
		    "dns.result host:d.test kind:A addresses:[127.0.0.1]\n"
		    "dns.result host:c.test kind:A addresses:[]\n"
		    "> doors: 2 is private\n"
		    "> doors: 1 is public\n"
		    "> doors: 4 is own 127.0.0.1\n"
		    "> doors: 3 is no name\n");
	cr_expect(!path_link_is_awaited(&t.run.path) && t.run.lookup_count == 0);
	OK(look_up(5, DNS_TYPE_A, "a.test"));
	OK(look_up(6, DNS_TYPE_A, "b.test"));
	OK(look_up(7, DNS_TYPE_A, "c.test"));
	EXPECT_TOLD("dns.query host:c.test kind:A rule:default\n"
		    "> doors: 5 is public\n"
		    "> doors: 6 is private\n"
		    "> path: resolve 7 c.test:1\n");
	end();
}

Test(lookups, any_other_name_looks_private_only_if_it_might_be_reached)
{
	static const char *const rows[][3] = {
		{ "", "a.test", "> doors: 1 is public\n" },
		{ "[policy]\ndefault = \"ask\"\n", "a.test", "> doors: 1 is private\n" },
		{ "[policy]\nallow = [\"db.one.test:22\"]\n", "db", "> doors: 1 is private\n" },
		{ "[policy]\nallow = [\"db.one.test:22\"]\n", "web", "> doors: 1 is public\n" },
		{ ALLOW_A EXIT_POLICY(""), "a.test", "> doors: 1 is private\n" },
		{ ALLOW_A EXIT_POLICY(""), "b.test", "> doors: 1 is private\n" },
	};

	for (size_t i = 0; i < COUNT_OF(rows); i++) {
		begin(rows[i][0]);
		OK(search_in(1, "one.test"));
		OK(look_up(1, DNS_TYPE_A, rows[i][1]));
		cr_expect_str_eq(told(), rows[i][2], "row %zu", i);
	}
	begin("[policy]\nallow = [\"host.test\"]\nallow_private = [\"host.test\"]\n");
	put_lookup(1, DNS_TYPE_A, "localhost", "127.0.0.1");
	OK(deliver(FROM_DOORS));
	put_lookup(2, DNS_TYPE_A, "host.test", "127.0.0.1");
	OK(deliver(FROM_DOORS));
	EXPECT_TOLD("> doors: 1 is own 127.0.0.1\n"
		    "> doors: 2 is private\n");
}

Test(lookups, records_are_passed_on_and_only_counted)
{
	begin(ALLOW_A EXIT_POLICY(LOCAL_DNS));
	OK(look_up(1, DNS_TYPE_TXT, "a.test"));
	OK(look_up(2, DNS_TYPE_MX, "a.test"));
	OK(look_up(3, DNS_TYPE_SRV, "_redis._tcp.a.test"));
	EXPECT_TOLD("dns.query host:a.test kind:TXT rule:a.test\n"
		    "dns.query host:a.test kind:MX rule:a.test\n"
		    "dns.query host:_redis._tcp.a.test kind:SRV rule:a.test\n"
		    "> path: query 1 a.test:16 by the exit\n"
		    "> path: query 2 a.test:15 by the exit\n"
		    "> path: query 3 _redis._tcp.a.test:33 by the exit\n");
	cr_expect(path_link_is_awaited(&t.run.path));
	OK(find(1, FOUND_RECORDS, "hidden"));
	OK(find(2, FOUND_NO_NAME, "hidden"));
	OK(find(3, FOUND_FAILURE, long_text(700)));
	EXPECT_TOLD("dns.answer host:a.test kind:TXT records:2 bytes:6\n"
		    "dns.answer host:a.test kind:MX records:0 bytes:0\n"
		    "dns.answer host:_redis._tcp.a.test kind:SRV records:0 bytes:0 error:x*599...\n"
		    "> doors: 1 is records 2 hidden\n"
		    "> doors: 2 is no name\n"
		    "> doors: 3 is failure\n"
		    "> supervisor: show dns.answer\n");
	cr_expect_not(path_link_is_awaited(&t.run.path));
	OK(look_up(4, DNS_TYPE_A, "a.test"));
	OK(found(ID(4), PUBLIC, 9));
	(void)told();
	OK(look_up(5, DNS_TYPE_A, "a.test"));
	EXPECT_TOLD("> doors: 5 is public\n");
}

Test(lookups, records_of_a_refused_name_or_behind_an_exit_are_not_asked_for)
{
	begin(ALLOW_A EXIT_POLICY(""));
	OK(look_up(1, DNS_TYPE_TXT, "b.test"));
	OK(look_up(2, DNS_TYPE_TXT, "a.test"));
	EXPECT_TOLD("dns.deny host:b.test kind:TXT rule:default reason:no allow rule matches "
		    "hint:--allow b.test\n"
		    "dns.deny host:a.test kind:TXT rule:path reason:the path resolves names at its "
		    "exit, which gives addresses only; that takes dns = \\local\\ hint:\n"
		    "> doors: 1 is records\n"
		    "> doors: 2 is records\n"
		    "> supervisor: show dns.deny\n"
		    "> supervisor: show dns.deny\n");
}

Test(lookups, the_search_goes_on_only_while_a_name_is_absent)
{
	begin("[policy]\nallow = [\"a.test\", \"*.one.test\", \"*.two.test\"]\ndeny = [\"no\"]\n");
	OK(search_in(1, "one.test two.test"));
	OK(look_up(1, DNS_TYPE_MX, "db"));
	OK(find(1, FOUND_NO_NAME, ""));
	OK(find(1, FOUND_NO_NAME, ""));
	EXPECT_TOLD("dns.query host:db.one.test kind:MX rule:*.one.test\n"
		    "dns.answer host:db.one.test kind:MX records:0 bytes:0\n"
		    "dns.query host:db.two.test kind:MX rule:*.two.test\n"
		    "dns.answer host:db.two.test kind:MX records:0 bytes:0\n"
		    "> doors: 1 is no name\n"
		    "> path: query 1 db.one.test:15\n"
		    "> path: query 1 db.two.test:15\n");
	OK(look_up(2, DNS_TYPE_MX, "a.test"));
	OK(find(2, FOUND_NO_NAME, ""));
	OK(find(2, FOUND_FAILURE, "no answer"));
	OK(look_up(3, DNS_TYPE_MX, "no"));
	EXPECT_TOLD("dns.query host:a.test kind:MX rule:a.test\n"
		    "dns.answer host:a.test kind:MX records:0 bytes:0\n"
		    "dns.query host:a.test.one.test kind:MX rule:*.one.test\n"
		    "dns.answer host:a.test.one.test kind:MX records:0 bytes:0 error:no answer\n"
		    "dns.deny host:no kind:MX rule:no reason:the name matches a deny rule hint:\n"
		    "> doors: 2 is failure\n"
		    "> doors: 3 is records\n"
		    "> path: query 2 a.test:15\n"
		    "> path: query 2 a.test.one.test:15\n"
		    "> supervisor: show dns.answer\n"
		    "> supervisor: show dns.deny\n");

	/* A name that was never looked up is not known to be absent, so no wildcard takes it. */
	begin("[policy]\nallow = [\"a.b.one.test\", \"*.two.test\"]\n");
	OK(search_in(1, "one.test two.test"));
	OK(look_up(1, DNS_TYPE_MX, "a.b"));
	OK(find(1, FOUND_NO_NAME, ""));
	EXPECT_HAS(told(), "> doors: 1 is no name\n");
	OK(ASK("a.b"));
	OK(found(1, "", 1));
	EXPECT_HAS(told(), "> doors: fail 1");

	begin(OPEN_POLICY EXIT_POLICY("direct = [\"a.test\"]\n"));
	OK(search_in(1, "one.test"));
	OK(look_up(1, DNS_TYPE_MX, "a.test"));
	OK(find(1, FOUND_NO_NAME, ""));
	EXPECT_HAS(told(), "> doors: 1 is no name\n");
}

Test(lookups, the_path_answers_each_once_and_in_kind)
{
	begin(ALLOW_A);
	OK(look_up(1, DNS_TYPE_A, "a.test"));
	OK(look_up(2, DNS_TYPE_MX, "a.test"));
	(void)told();
	cr_expect_eq(find(1, FOUND_RECORDS, ""), ERR_REFUSED);
	cr_expect_eq(found(ID(2), PUBLIC, 0), ERR_REFUSED);
	cr_expect_eq(find(2, FOUND_OWN, ""), ERR_REFUSED);
	cr_expect_eq(find(3, FOUND_RECORDS, ""), ERR_REFUSED);
	cr_expect_eq(find(2, FOUND_FAILURE + 1, ""), ERR_SYNTAX);
	cr_expect_eq(look_up(3, DNS_TYPE_A, PUBLIC), ERR_SYNTAX);
	EXPECT_TOLD("> supervisor: stop 124 the path process sent the signer a message of type 23 "
		    "that is out of turn\n");

	/* The run is stopped now, so nothing more is recorded or found. */
	OK(found(ID(1), PUBLIC, 0));
	OK(find(2, FOUND_RECORDS, "hidden"));
	OK(look_up(3, DNS_TYPE_A, "a.test"));
	OK(look_up(4, DNS_TYPE_MX, "b.test"));
	EXPECT_TOLD("> doors: 1 is failure\n"
		    "> doors: 2 is failure\n"
		    "> doors: 3 is failure\n"
		    "> doors: 4 is records\n");
	cr_expect_eq(t.run.unrecorded, 4);
	cr_expect_eq(find(2, FOUND_RECORDS, ""), ERR_REFUSED);
	end();
}

Test(lookups, their_number_and_their_lines_are_limited)
{
	begin(ALLOW_A);
	for (uint64_t number = 1; number <= 1024; number++)
		OK(look_up(number, DNS_TYPE_A, "a.test"));
	cr_expect_eq(look_up(1025, DNS_TYPE_A, "a.test"), ERR_LIMIT);
	begin(ALLOW_A);
	leave_room(5119);
	OK(look_up(1, DNS_TYPE_A, "a.test"));
	EXPECT_HAS(told(), "> doors: 1 is failure\n> supervisor: stop 125");
	end();
}

Test(lookups, without_memory_the_run_is_stopped_and_nothing_is_sent)
{
	for (size_t kind = 0; kind < 3; kind++) {
		for (size_t passes = 0;; passes++) {
			begin(ALLOW_A);
			OK(ASK("b.test"));
			(void)told();
			buf_fini(&t.doors.out);
			buf_fini(&t.run.journal.pending);
			if (kind == 2)
				put_ask(2, DOOR_HTTP, "a.test");
			else
				put_lookup(1, DNS_TYPE_A, kind ? "own" : "a.test",
					   kind ? "::1" : "");
			deliver_failing(FROM_DOORS, "malloc", passes);
			if (!*pretend.failed)
				break;
			cr_expect_eq(t.run.stop_code, EXIT_BROKEN, "%zu, %zu", kind, passes);
			EXPECT_HAS(t.run.stop_why.text, "memory");
			cr_expect(t.doors.out.len == 0 && t.path.out.len == 0);
		}
	}
	end();
}
