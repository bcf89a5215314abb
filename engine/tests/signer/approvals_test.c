/* Approvals, widening, ports and commands: what each request records and answers. */
#include "tests/signer/told.h"

#include <stdio.h>

#define ASKING "[policy]\ndefault = \"ask\"\n"

TestSuite(approvals, .fini = end);

Test(approvals, each_answer_is_recorded_and_ends_its_own_wait)
{
	begin(ASKING);
	cr_expect_eq(approvals_wait_ms(&t.run.approvals), -1);
	OK(ASK("a.test"));
	pretend.now_ms += 5001;
	OK(ASK("b.test"));
	OK(ASK("b.test"));
	OK(ASK(PUBLIC));
	OK(CONTROL(.op = CONTROL_APPROVALS));
	EXPECT_TOLD("connection.attempt conn:1 host:a.test port:443 door:connect\n"
		    "approval.request id:job:1 host:a.test port:443\n"
		    "connection.attempt conn:2 host:b.test port:443 door:connect\n"
		    "approval.request id:job:2 host:b.test port:443\n"
		    "connection.attempt conn:3 host:b.test port:443 door:connect\n"
		    "connection.attempt conn:4 host:44.128.0.80 port:443 door:connect\n"
		    "approval.request id:job:3 host:44.128.0.80 port:443\n"
		    "> supervisor: show approval.request\n"
		    "> supervisor: show approval.request\n"
		    "> supervisor: show approval.request\n"
		    "> supervisor: 200 "
		    "{\"approvals\":[{\"id\":\"job:1\",\"run\":\"job\",\"host\":\"a.test\","
		    "\"port\":443,\"connections\":1,\"seconds_left\":114},{\"id\":\"job:2\","
		    "\"run\":\"job\",\"host\":\"b.test\",\"port\":443,\"connections\":2,\"seconds_"
		    "left\":120},{\"id\":\"job:3\",\"run\":\"job\",\"host\":\"44.128.0.80\","
		    "\"port\":443,\"connections\":1,\"seconds_left\":120}]}\n");
	OK(CONTROL(.op = CONTROL_REJECT, .text = "job:2"));
	OK(CONTROL(.op = CONTROL_APPROVE, .text = "job:2"));
	OK(CONTROL(.op = CONTROL_APPROVE, .text = "job:3", .for_run = true));
	EXPECT_TOLD(
		"approval.reject id:job:2 host:b.test port:443 scope:connection\n"
		"policy.deny conn:2 host:b.test port:443 rule:approval reason:it was rejected "
		"hint:--allow b.test\n"
		"policy.deny conn:3 host:b.test port:443 rule:approval reason:it was rejected "
		"hint:--allow b.test\n"
		"approval.approve id:job:3 host:44.128.0.80 port:443 scope:run\n"
		"policy.allow conn:4 host:44.128.0.80 port:443 rule:default reason:it was approved "
		"path:direct\n"
		"> doors: deny 2 it was rejected (rule: approval); to allow it: --allow b.test\n"
		"> doors: deny 3 it was rejected (rule: approval); to allow it: --allow b.test\n"
		"> doors: allow 4 tls enforced\n"
		"> path: dial 4 44.128.0.80:443 44.128.0.80\n"
		"> supervisor: show approval.reject\n"
		"> supervisor: show policy.deny\n"
		"> supervisor: show policy.deny\n"
		"> supervisor: 200 {}\n"
		"> supervisor: 404 no approval job:2 is waiting; `postern approvals` lists them\n"
		"> supervisor: show approval.approve\n"
		"> supervisor: 200 {}\n");
	cr_expect_eq(approvals_wait_ms(&t.run.approvals), 114999);
	pretend.now_ms += 115000;
	cr_expect_eq(approvals_wait_ms(&t.run.approvals), 0);
	OK(CONTROL(.op = CONTROL_APPROVALS));
	EXPECT_HAS(told(), "\"seconds_left\":0}]}");
	approvals_expire(&t.run, pretend.now_ms);
	run_write(&t.run);
	EXPECT_TOLD("approval.expire id:job:1 host:a.test port:443 reason:no answer came within "
		    "two minutes\n"
		    "policy.deny conn:1 host:a.test port:443 rule:approval reason:no answer came "
		    "within two minutes hint:--allow a.test\n"
		    "> doors: deny 1 no answer came within two minutes (rule: approval); to allow "
		    "it: --allow a.test\n"
		    "> supervisor: show policy.deny\n");
	OK(ASK("b.test"));
	OK(ASK(PUBLIC));
	stop();
	approvals_expire(&t.run, pretend.now_ms);
	OK(CONTROL(.op = CONTROL_APPROVALS));
	OK(CONTROL(.op = CONTROL_ALLOW, .text = "b.test"));
	EXPECT_TOLD("approval.expire id:job:4 host:b.test port:443 reason:the run ended before an "
		    "answer came\n"
		    "policy.deny conn:5 host:b.test port:443 rule:approval reason:the run ended "
		    "before an answer came hint:--allow b.test\n"
		    "> doors: deny 5 the run ended before an answer came (rule: approval); to "
		    "allow it: --allow b.test\n"
		    "> supervisor: show policy.deny\n"
		    "> supervisor: 200 {\"approvals\":[]}\n"
		    "> supervisor: 403 the run is being stopped: enough\n");
	end();
}

Test(approvals, one_that_is_under_way_is_not_touched_by_a_later_answer)
{
	begin(ASKING);
	OK(ASK("a.test"));
	OK(CONTROL(.op = CONTROL_APPROVE, .text = "job:1"));
	OK(ASK("a.test"));
	OK(CONTROL(.op = CONTROL_REJECT, .text = "job:2"));
	cr_expect(t.run.summary.denied == 1 && t.run.unfinished == 1);
	OK(CONTROL(.op = CONTROL_APPROVE, .text = "job:2"));
	EXPECT_HAS(told(), "404 no approval job:2");
}

Test(approvals, thirty_may_open_in_any_minute)
{
	char id[32];

	begin(ASKING);
	pretend.now_ms = 1;
	for (int number = 1; number <= 32; number++) {
		if (number > 30) {
			pretend.now_ms = 60000 + (uint64_t)(number - 31) * 100;
			EXPECT_HAS(ask("a.test", NULL).text, "30 approvals");
			pretend.now_ms++;
		}
		OK(ASK("a.test"));
		(void)snprintf(id, sizeof id, "job:%d", number);
		OK(CONTROL(.op = CONTROL_REJECT, .text = id));
		EXPECT_HAS(told(), "> supervisor: 200");
		pretend.now_ms += 100;
	}
}

Test(approvals, a_run_keeps_4096_answers)
{
	struct destination destination = destination_of("a.test");
	const char *reason;
	struct why why;
	char id[32];

	begin(ASKING);
	for (uint16_t port = 1; port <= 4097; port++) {
		pretend.now_ms += 2000;
		destination.port = port;
		(void)snprintf(id, sizeof id, "job:%u", port);
		cr_assert_eq(approvals_request(&t.run, &destination, &reason), APPROVAL_WAITING);
		cr_assert_eq(approvals_answer(&t.run, id, true, true, &why),
			     port <= 4096 ? ERR_NONE : ERR_LIMIT);
	}
	begin(ASKING);
	OK(ASK("a.test"));
	pretend_fail("malloc", 0);
	cr_expect_eq(approvals_answer(&t.run, "job:1", true, true, &why), ERR_MEMORY);
	end();
}

Test(approvals, a_new_rule_ends_the_waits_that_it_covers)
{
	begin(ASKING);
	OK(ASK("x.a.test"));
	OK(ASK("b.test"));
	OK(ASK("y.a.test"));
	(void)told();
	OK(CONTROL(.op = CONTROL_ALLOW, .text = "*.a.test"));
	EXPECT_TOLD("policy.widen rule:*.a.test\n"
		    "approval.approve id:job:3 host:y.a.test port:443 scope:run\n"
		    "dns.query conn:3 host:y.a.test\n"
		    "approval.approve id:job:1 host:x.a.test port:443 scope:run\n"
		    "dns.query conn:1 host:x.a.test\n"
		    "> doors: resolve 3\n"
		    "> doors: resolve 1\n"
		    "> path: resolve 3 y.a.test:443\n"
		    "> path: resolve 1 x.a.test:443\n"
		    "> supervisor: show policy.widen\n"
		    "> supervisor: 200 {}\n");
	t.run.widenings = 4095;
	OK(CONTROL(.op = CONTROL_ALLOW, .text = "c.test"));
	OK(CONTROL(.op = CONTROL_ALLOW, .text = "d.test"));
	EXPECT_TOLD("policy.widen rule:c.test\n"
		    "> supervisor: show policy.widen\n"
		    "> supervisor: 200 {}\n"
		    "> supervisor: 400 a run can be widened at most 4096 times\n");
}

Test(approvals, a_port_is_added_once_and_only_for_good)
{
	begin("");
	OK(CONTROL(.op = CONTROL_FORWARD, .text = "80:5432"));
	cr_expect_eq(t.run.judge.policy->forward.count, 0);
	OK(CONTROL(.op = CONTROL_FORWARD, .text = "80:5432", .for_run = true));
	OK(CONTROL(.op = CONTROL_FORWARD, .text = "80:5432", .for_run = true));
	OK(CONTROL(.op = CONTROL_PUBLISH, .text = "8080:81", .for_run = true));
	OK(CONTROL(.op = CONTROL_PUBLISH, .text = "8080:81"));
	EXPECT_TOLD("port.forward port:80 host_port:5432\n"
		    "port.publish port:81 host_port:8080\n"
		    "> supervisor: 200 {\"added\":true}\n"
		    "> supervisor: show port.forward\n"
		    "> supervisor: 200 {\"added\":true}\n"
		    "> supervisor: 200 {\"added\":false}\n"
		    "> supervisor: show port.publish\n"
		    "> supervisor: 200 {\"added\":true}\n"
		    "> supervisor: 200 {\"added\":false}\n");
	OK(CONTROL(.op = CONTROL_FORWARD, .text = "81:1"));
	OK(CONTROL(.op = CONTROL_PUBLISH, .text = "1:80"));
	OK(CONTROL(.op = CONTROL_PUBLISH, .text = "8080:82"));
	OK(CONTROL(.op = CONTROL_PUBLISH, .text = "x"));
	EXPECT_TOLD(
		"> supervisor: 403 port 81 is both forwarded and published, which is a loop; keep "
		"one\n"
		"> supervisor: 403 port 80 is both forwarded and published, which is a loop; keep "
		"one\n"
		"> supervisor: 403 the host's port 8080 leads to port 81 already; choose another\n"
		"> supervisor: 400 a port is a number from 1 to 65535; write [HOST_PORT:]PORT, "
		"with no address\n");
	set_admin("[network]\nforward = [5432, 1]\npublish = [8080, 2]\n");
	OK(CONTROL(.op = CONTROL_FORWARD, .text = "1"));
	OK(CONTROL(.op = CONTROL_FORWARD, .text = "2"));
	OK(CONTROL(.op = CONTROL_PUBLISH, .text = "1"));
	OK(CONTROL(.op = CONTROL_PUBLISH, .text = "2"));
	EXPECT_TOLD("> supervisor: 200 {\"added\":true}\n"
		    "> supervisor: 403 the administrator's policy does not allow --forward 2\n"
		    "> supervisor: 403 the administrator's policy does not allow --publish 1\n"
		    "> supervisor: 200 {\"added\":true}\n");
}

static char *words[] = { (char[]){ "rm" }, (char[]){ "a b" } }, *names[] = { (char[]){ "CI" } };

Test(approvals, a_command_is_quoted_unless_it_is_too_long)
{
	struct signer_control command = { .text = "/w",
					  .command = 3,
					  .argv = { words, 2, 0 },
					  .variable_names = { names, 1, 0 } };

	begin("");
	OK(send_control(command));
	command.has_input = true;
	command.input = BYTES("abc");
	set_admin("[commands]\ndeny = [\"rm\"]\n");
	OK(send_control(command));
	EXPECT_TOLD(
		"command.allow command:3 line:rm 'a b' folder:/w variables:[CI]\n"
		"command.deny command:3 rule:rm reason:it matches a deny rule line:rm 'a b' "
		"folder:/w variables:[CI] "
		"input_sha256:ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad "
		"input_bytes:3\n"
		"> supervisor: 200 {}\n"
		"> supervisor: show command.deny\n"
		"> supervisor: 403 the command is refused: it matches a deny rule (rule: rm)\n");
	begin("");
	command.has_input = false;
	for (size_t over = 0; over <= 1; over++) {
		command.text = long_text((1 << 20) - sizeof "rm a b CI" + over);
		OK(send_control(command));
	}
	EXPECT_TOLD("command.allow command:3 line:rm 'a b' folder:x*1048566 variables:[CI]\n"
		    "command.deny command:3 rule:limit reason:its command line is over 1 MiB\n"
		    "> supervisor: 200 {}\n"
		    "> supervisor: show command.deny\n"
		    "> supervisor: 403 the command is refused: its command line is over 1 MiB "
		    "(rule: limit)\n");
	end();
}

Test(approvals, a_request_that_the_record_has_no_room_for_is_refused)
{
	for (int room = 1023; room <= 1024; room++) {
		begin("");
		leave_room(room);
		OK(CONTROL(.op = CONTROL_ALLOW, .text = "a.test"));
		EXPECT_HAS(told(), room == 1024 ? "supervisor: 200" : "supervisor: 403");
	}
	begin("[limits]\nrecord = 100000\n");
	OK(CONTROL(.text = long_text(100000), .argv = { words, 2, 0 }));
	EXPECT_TOLD("> supervisor: 403 the run is being stopped: the record has reached its limit "
		    "of 100000 bytes; raise `record` under [limits] in the policy\n"
		    "> supervisor: stop 125 the record has reached its limit of 100000 bytes; "
		    "raise `record` under [limits] in the policy\n");
	t.run.started = false;
	cr_expect_eq(CONTROL(.op = CONTROL_APPROVALS), ERR_REFUSED);
	t.run.started = true;
	cr_expect_eq(CONTROL(.op = CONTROL_PUBLISH + 1), ERR_SYNTAX);
}

static void put_start(const char *word)
{
	AUTO_BUF struct buf fields = { 0 };

	fields_list(&fields, "argv",
		    &(struct strings){ (char *[]){ words[0], (char *)word }, 2, 0 });
	signer_event_put(&t.outgoing,
			 &(struct signer_event){ 7, "process.start", buf_view(&fields) });
}

Test(approvals, a_job_whose_own_command_is_denied_never_gets_its_ticket)
{
	begin("[commands]\ndeny = [\"rm\"]\n");
	for (int again = 0; again < 2; again++) {
		put_start(long_text(5000));
		OK(deliver(FROM_SUPERVISOR));
	}
	EXPECT_TOLD(
		"command.deny command:0 rule:rm reason:it matches a deny rule line:rm x*4092...\n"
		"> supervisor: stop 126 the command is refused: it matches a deny rule (rule: "
		"rm)\n");
	for (int room = 5119; room <= 5120; room++) {
		begin("[commands]\ndeny = [\"rm\"]\n");
		leave_room(room);
		put_start("a");
		OK(deliver(FROM_SUPERVISOR));
		cr_expect_eq(t.run.stop_code, room == 5120 ? EXIT_CANNOT_RUN : EXIT_LIMIT);
		cr_expect_null(strstr(told(), "written"));
	}
	end();
}

Test(approvals, a_request_that_runs_out_of_memory_is_never_granted)
{
	static const enum control_op ops[] = { CONTROL_COMMAND, CONTROL_APPROVALS, CONTROL_FORWARD,
					       CONTROL_PUBLISH };

	for (size_t i = 0; i <= COUNT_OF(ops); i++) {
		for (size_t passes = 0;; passes++) {
			begin("");
			if (i == COUNT_OF(ops))
				put_start("a");
			else
				signer_control_put(&t.outgoing,
						   &(struct signer_control){
							   .op = ops[i],
							   .text = "81",
							   .for_run = ops[i] == CONTROL_PUBLISH,
							   .argv = { words, 2, 0 } });
			deliver_failing(FROM_SUPERVISOR, "malloc", passes);
			if (!*pretend.failed)
				break;
			cr_expect(!strstr(told(), ": 200") &&
					  !strstr(buf_text(&told_text), "written"),
				  "%zu, %zu", i, passes);
			cr_expect(t.run.stop_code || strstr(buf_text(&told_text), ": 403"));
		}
	}
	end();
}
