#include "base/clock.h"
#include "record/control.h"
#include "tests/signer/peers.h"

#include <stdio.h>

#define ASK "[policy]\ndefault = \"ask\"\ndeny = [\"*.denied.test\", \"44.128.0.99\"]\n"

TestSuite(controls, .fini = tear_down);

static struct signer_controlled send_control(const struct signer_control *message)
{
	struct signer_controlled reply;
	struct cursor body;

	signer_control_put(&t.outgoing, message);
	OK(deliver(FROM_SUPERVISOR));
	cr_assert(heard(&t.supervisor, SIGNER_CONTROLLED, &body));
	OK(signer_controlled_get(body, &reply));
	return reply;
}

static struct signer_controlled control(enum control_op op, const char *text, bool for_run)
{
	return send_control(&(struct signer_control){ .op = op, .text = text, .for_run = for_run });
}

/* Whether the signer leaves it unanswered. */
static bool waits(const char *destination)
{
	struct cursor body;

	put_ask(t.run.last_conn + 1, DOOR_CONNECT, destination);
	OK(deliver(FROM_DOORS));
	return !heard(&t.doors, SIGNER_ANSWER, &body);
}

Test(controls, a_waiting_name_is_resolved_only_once_it_is_approved)
{
	start(ASK);
	cr_expect(waits("a.test") && waits("a.test") && waits("a.test") && waits("a.test:22"));
	OK(report(3, OUTCOME_ERROR));
	EXPECT_HAS(control(CONTROL_APPROVALS, "", false).text,
		   "{\"approvals\":[{\"id\":\"job:1\",\"run\":\"job\",\"host\":\"a.test\","
		   "\"port\":443,\"connections\":2,");
	cr_expect_null(strstr(record(), "dns."));
	cr_expect_eq(control(CONTROL_APPROVE, "job:1", false).status, 200);
	cr_expect_eq(answer().answer, ANSWER_RESOLVE);
	OK(resolve(1, PUBLIC));

	const struct signer_answer allowed = answer();

	cr_expect(allowed.answer == ANSWER_ALLOW && allowed.check_enforced);
	cr_expect_eq(control(CONTROL_APPROVE, "job:1", false).status, 404);
	cr_expect(waits("a.test"), "the answer was for those connections only");
	cr_expect_eq(resolve(4, PUBLIC), ERR_REFUSED, "the path cannot end a wait");
}

Test(controls, deny_rules_and_the_floor_apply_before_and_after)
{
	start(ASK);
	cr_expect_not(waits("x.denied.test") || waits("10.0.0.1"));
	cr_expect(waits("a.test") && waits("a.test"));
	cr_expect_eq(control(CONTROL_APPROVE, "job:1", true).status, 200);
	(void)answer();
	OK(resolve(3, "10.0.0.1"));
	cr_expect_eq(answer().answer, ANSWER_DENY);
	OK(resolve(4, "44.128.0.99"));
	cr_expect_eq(answer().answer, ANSWER_DENY);
	cr_expect_eq(ask("a.test", PUBLIC).answer, ANSWER_ALLOW, "approved for the run");
}

Test(controls, a_rejection_a_timeout_and_the_runs_end_each_deny)
{
	start(ASK);
	cr_expect(waits("a.test") && waits("b.test"));
	cr_expect_eq(control(CONTROL_REJECT, "job:1", true).status, 200);
	EXPECT_HAS(answer().text, "it was rejected");
	EXPECT_HAS(ask("a.test", NULL).text, "it was rejected");

	const uint64_t deadline_ms = t.run.approvals.waiting[0].deadline_ms;

	cr_expect(deadline_ms > clock_ms() && deadline_ms <= clock_ms() + 120000);
	cr_expect_gt(approvals_wait_ms(&t.run.approvals), 0);
	approvals_expire(&t.run, deadline_ms - 1);
	cr_expect_eq(t.doors.out.len, 0);
	approvals_expire(&t.run, deadline_ms);
	EXPECT_HAS(answer().text, "within two minutes");
	cr_expect(waits("c.test"));
	t.run.ending = true;
	approvals_expire(&t.run, 0);
	EXPECT_HAS(answer().text, "the run ended");
	cr_expect_not(waits("d.test"));
	cr_expect_null(strstr(record(), "dns."));
}

Test(controls, at_most_16_wait_and_30_open_in_a_minute)
{
	char name[32];

	start(ASK);
	for (int number = 1; number <= 30; number++) {
		(void)snprintf(name, sizeof name, "h%d.test", number);
		cr_assert(waits(name));
		if (number != 16)
			continue;
		EXPECT_HAS(ask("more.test", NULL).text, "16 approvals are waiting");
		approvals_expire(&t.run, UINT64_MAX);
		(void)answer();
	}
	t.run.approvals.opened_ms[0] = clock_ms();
	EXPECT_HAS(ask("more.test", NULL).text, "30 approvals");
	t.run.approvals.opened_ms[0] -= 60000;
	cr_expect(waits("more.test"));
}

Test(controls, an_answer_that_cannot_be_recorded_lets_nothing_through)
{
	AUTO_FD int full = open("/dev/full", O_WRONLY | O_CLOEXEC);
	struct cursor body;

	start(ASK);
	cr_expect(waits(PUBLIC));
	cr_assert_geq(dup2(full, t.run.journal.fd), 0);
	signer_control_put(&t.outgoing,
			   &(struct signer_control){ .op = CONTROL_APPROVE, .text = "job:1" });
	OK(deliver(FROM_SUPERVISOR));
	cr_expect_not(heard(&t.doors, SIGNER_ANSWER, &body));
	cr_expect_eq(t.path.out.len, 0);
	cr_expect_not(heard(&t.supervisor, SIGNER_CONTROLLED, &body));
}

Test(controls, the_doors_cannot_answer)
{
	start(ASK);
	cr_expect(waits("a.test"));
	signer_control_put(&t.outgoing,
			   &(struct signer_control){ .op = CONTROL_APPROVE, .text = "job:1" });
	cr_expect_eq(deliver(FROM_DOORS), ERR_REFUSED);
}

Test(controls, widening_stays_within_deny_rules_the_floor_and_the_administrator)
{
	static const char *const refused[] = { "x.denied.test", "*.x.denied.test", "10.0.0.1",
					       "c.test" };

	start(ASK);
	t.run.judge.admin = t.admin = policy_of("[policy]\nallow = [\"*.a.test\"]\n");
	cr_expect_not(waits("c.test"), "nobody is asked about what the administrator denies");
	cr_expect(waits("x.a.test"));
	for (size_t i = 0; i < COUNT_OF(refused); i++)
		cr_expect_eq(control(CONTROL_ALLOW, refused[i], false).status, 403, "%s",
			     refused[i]);
	cr_expect_eq(control(CONTROL_ALLOW, "a b", false).status, 400);
	cr_expect_null(strstr(record(), "policy.widen"));
	cr_expect_eq(control(CONTROL_ALLOW, "*.A.test", false).status, 200);
	EXPECT_HAS(record(), "\"type\":\"policy.widen\",\"rule\":\"*.a.test\"}");
	cr_expect_eq(answer().answer, ANSWER_RESOLVE);
	cr_expect_eq(ask("y.a.test", "10.0.0.1").answer, ANSWER_DENY);
	cr_expect_eq(control(CONTROL_ALLOW, "*.c.test", false).status, 200);
	cr_expect_eq(ask("x.c.test", NULL).answer, ANSWER_DENY);
}

Test(controls, a_command_is_recorded_without_its_input_or_a_secret)
{
	char *words[] = { (char[]){ "grep" }, (char[]){ "a b" } }, *names[] = { (char[]){ "CI" } };
	struct signer_control command = { .text = "/w",
					  .command = 1,
					  .argv = { words, 2, 0 },
					  .variable_names = { names, 1, 0 },
					  .has_input = true,
					  .input = cursor_of_text("abc") };

	start("");
	cr_expect_eq(send_control(&command).status, 200);
	EXPECT_HAS(record(),
		   "\"command.allow\",\"command\":1,\"line\":\"grep 'a b'\",\"folder\":\"/w\","
		   "\"variables\":[\"CI\"],\"input_sha256\":\"ba7816bf");
	command.holds_secret = true;
	cr_expect_eq(send_control(&command).status, 403);
	EXPECT_HAS(record(),
		   "\"rule\":\"secret\",\"reason\":\"it carries the value of a secret\"}\n");
	command.holds_secret = false;
	t.run.judge.admin = t.admin = policy_of("[commands]\ndeny = [\"grep\"]\n");
	EXPECT_HAS(send_control(&command).text, "(rule: grep)");
	cr_expect_eq(finish(0, true), 0);
}
