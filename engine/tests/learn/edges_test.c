/* The order and the remarks of a draft, from events given to the learner directly. */
#include "learn/learn.h"
#include "tests/support/policy.h"

static struct learner *learner;
static struct buf draft;

static void begin(void)
{
	learner = learner_new(NULL, 0);
	cr_assert_not_null(learner);
}

static void end(void)
{
	learner_free(learner);
	buf_fini(&draft);
}

TestSuite(learn_edges, .init = begin, .fini = end);

static void add(enum learn_event_type type, const char *host, uint16_t port, const char *address)
{
	const struct learn_event event = { .type = type,
					   .conn = 1,
					   .host = cursor_of_text(host),
					   .port = port,
					   .address = cursor_of_text(address) };

	cr_assert_eq(learner_add(learner, &event), ERR_NONE);
}

static void reach(const char *host, uint16_t port, const char *address)
{
	add(LEARN_ATTEMPT, host, port, "");
	add(LEARN_OPEN, "", 0, address);
	add(LEARN_CLOSE, "", 0, "");
}

static const char *written(void)
{
	AUTO_STRINGS struct strings warnings = { 0 };

	cr_assert_eq(learner_write(learner, &(struct learn_options){ 0 }, &warnings, &draft),
		     ERR_NONE);
	return buf_text(&draft);
}

Test(learn_edges, rules_are_in_order_of_host_and_then_of_port)
{
	static const char *const sorted[] = { "\"a.test:1\"", "\"a.test:2\"", "\"a.test:3\"",
					      "\"b.test:1\"", "\"c.test:1\"" };

	reach("c.test", 1, "44.0.0.1");
	reach("a.test", 2, "44.0.0.1");
	reach("a.test", 1, "44.0.0.1");
	reach("a.test", 3, "44.0.0.1");
	reach("b.test", 1, "44.0.0.1");

	const char *at = written();

	for (size_t i = 0; i < COUNT_OF(sorted); i++)
		cr_assert_not_null(at = strstr(at, sorted[i]), "%s in %s", sorted[i],
				   buf_text(&draft));
}

Test(learn_edges, a_host_that_is_held_back_names_the_address_at_fault)
{
	reach("a.test", 80, "169.254.7.7");

	const char *text = written();

	EXPECT_HAS(text, "; 169.254.7.7 is ");
	EXPECT_HAS(text, ", and would need allow_private too\n");
}

Test(learn_edges, an_attempt_whose_number_is_taken_again_is_listed_and_not_allowed)
{
	add(LEARN_ATTEMPT, "lost.test", 443, "");
	reach("a.test", 443, "44.0.0.1");

	const char *text = written();

	EXPECT_HAS(text, "  \"a.test\",");
	EXPECT_HAS(text, "#   lost.test");
}
