/* What the signer has the path do, and what it takes from whom. */
#include "base/clock.h"
#include "tests/signer/peers.h"

TestSuite(orders, .fini = tear_down);

static void allow_and_dial(void)
{
	(void)ask("a.test", NULL);
	OK(resolve(t.run.last_conn, PUBLIC));
	cr_assert_eq(answer().answer, ANSWER_ALLOW);
}

Test(orders, the_path_is_given_what_was_judged)
{
	start(ALLOW_A);
	(void)ask("a.test", NULL);

	const struct order lookup = last_order();

	cr_expect(lookup.kind == ORDER_RESOLVE && lookup.conn == 1 && lookup.direct);
	cr_expect_str_eq(lookup.destination.host.text, "a.test");
	OK(resolve(1, PUBLIC));

	const struct order dial = last_order();
	const struct addresses judged = addresses_of(PUBLIC);

	cr_expect(dial.kind == ORDER_DIAL && dial.destination.port == 443);
	cr_expect(dial.addresses.count == 1 && address_equal(dial.addresses.items, judged.items));
}

Test(orders, the_doors_cannot_speak_for_the_path)
{
	start(ALLOW_A);
	(void)ask("a.test", NULL);
	order_resolved_put(&t.outgoing, &(struct order_resolved){ 1, 0, "", addresses_of(PUBLIC) });
	cr_expect_eq(deliver(FROM_DOORS), ERR_REFUSED);
	cr_expect_eq(last_order().kind, ORDER_RESOLVE);
	tear_down();

	start(ALLOW_A);
	allow_and_dial();
	put_dialled(1, "refused");
	cr_expect_eq(deliver(FROM_DOORS), ERR_REFUSED);
	cr_expect_eq(report(1, OUTCOME_OPEN), ERR_REFUSED);
	cr_expect_eq(refuse(1), ERR_REFUSED);
}

Test(orders, the_path_can_only_report_once_on_each_order)
{
	start(ALLOW_A);
	allow_and_dial();
	cr_expect_eq(resolve(1, PUBLIC), ERR_REFUSED);
	cr_expect_eq(dialled(2, ""), ERR_REFUSED);
	OK(dialled(1, ""));
	cr_expect_eq(dialled(1, ""), ERR_REFUSED);
	put_ask(2, DOOR_CONNECT, "a.test");
	cr_expect_eq(deliver(FROM_PATH), ERR_REFUSED);
	cr_expect_eq(send_event(FROM_PATH, "wall.blocked", "what count "), ERR_REFUSED);
	EXPECT_HAS(t.run.stop_why.text, "the path process sent");
}

Test(orders, a_forwarded_port_is_never_recorded_under_another_name)
{
	start("[network]\nforward = [5432]\n");
	put_ask(1, DOOR_FORWARD, "a.test:5432");
	cr_expect_eq(deliver(FROM_DOORS), ERR_REFUSED);
	cr_expect_eq(t.path.out.len, 0);
}

Test(orders, the_record_shows_each_socket_whatever_the_doors_say)
{
	start(ALLOW_A);
	allow_and_dial();
	OK(report(1, OUTCOME_ERROR));
	cr_expect_eq(last_order().kind, ORDER_CANCEL);
	cr_expect_null(strstr(record(), "connection.error"), "the dial may yet succeed");
	OK(dialled(1, ""));
	EXPECT_HAS(record(), "\"address\":\"" PUBLIC "\",\"error\":\"detail\"}");
	(void)ask("a.test", PUBLIC);
	OK(refuse(2));
	EXPECT_HAS(record(), "\"address\":\"" PUBLIC "\",\"rule\":\"name\"");
	allow_and_dial();
	OK(dialled(3, "refused"));
	EXPECT_HAS(record(), "\"port\":443,\"error\":\"refused\"}");
}

Test(orders, a_cancellation_has_a_time_limit_except_on_hold)
{
	start(ALLOW_A);
	allow_and_dial();
	cr_expect_not(path_link_has_stalled(&t.run.path, UINT64_MAX));
	OK(report(1, OUTCOME_ERROR));

	const uint64_t due_ms = t.run.path.stalls_at_ms;

	cr_expect(due_ms > clock_ms() && due_ms <= clock_ms() + PATH_STALL_MS);
	cr_expect_not(path_link_has_stalled(&t.run.path, due_ms - 1));
	cr_expect(path_link_has_stalled(&t.run.path, due_ms));
	OK(send_event(FROM_SUPERVISOR, "job.hold", "freeze best_effort "));
	cr_expect_not(path_link_has_stalled(&t.run.path, due_ms));
	OK(send_event(FROM_SUPERVISOR, "job.resume", ""));
	cr_expect(path_link_has_stalled(&t.run.path, due_ms + PATH_STALL_MS));
	OK(dialled(1, "it was cancelled"));
	cr_expect_not(path_link_has_stalled(&t.run.path, UINT64_MAX));
}

Test(orders, a_denial_tells_the_doors_no_address)
{
	static const char *const addresses[] = { "10.9.8.7", "169.254.9.8", "44.128.9.8",
						 "64:ff9b::a09:807" };

	start("[policy]\nallow = [\"a.test\"]\ndeny = [\"44.128.9.0/24\"]\n");
	for (size_t i = 0; i < COUNT_OF(addresses); i++) {
		const struct signer_answer denied = ask("a.test", addresses[i]);

		cr_expect_eq(denied.answer, ANSWER_DENY);
		cr_expect_null(strpbrk(denied.text, "0123456789"), "%s", denied.text);
		EXPECT_HAS(record(), addresses[i]);
	}
	EXPECT_HAS(ask("a.test", "10.9.8.7").text, "to allow it: --allow-private a.test");
}
