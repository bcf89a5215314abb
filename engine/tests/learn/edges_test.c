/* The order and the remarks of a draft, from events given to the learner directly. */
#include "learn/learn.h"
#include "tests/support/exact.h"
#include "tests/support/policy.h"

#include <stdio.h>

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

	REQUIRE(learner_add(learner, &event) == ERR_NONE);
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

Test(learn_edges, an_attempt_that_leads_back_or_goes_on_under_a_full_name_is_not_listed)
{
	add(LEARN_OWN, "", 0, "");
	add(LEARN_ATTEMPT, "own", 443, "");
	add(LEARN_OWN, "", 0, "");
	add(LEARN_SEARCH, "short", 443, "");
	add(LEARN_SEARCH, "short.a.test", 443, "");
	add(LEARN_OPEN, "", 0, "44.0.0.1");
	expect_text("the draft", strstr(written(), "allow = ["),
		    "allow = [\n  \"short.a.test\",  # 1 connection on port 443, 0 B up, 0 B "
		    "down\n]\n");
}

Test(learn_edges, only_a_names_own_private_address_opens_the_floor)
{
	add(LEARN_ADDRESS, "", 0, "10.0.0.1");
	add(LEARN_ADDRESS, "44.0.0.2", 0, "10.0.0.1");
	reach("44.0.0.2", 80, "10.0.0.1");
	reach("a.test", 80, "b.test");
	add(LEARN_ATTEMPT, "a.test", 80, "");
	add(LEARN_ADDRESS, "c.test", 0, "10.0.0.1");
	add(LEARN_ADDRESS, "a.test", 0, "junk");
	reach("c.test", 80, "192.168.0.1");
	expect_text("the draft", strstr(written(), "allow_private = ["),
		    "allow_private = [\n  \"c.test\",  # 10.0.0.1 is a private address\n]\n");
}

Test(learn_edges, a_draft_without_an_allowed_rule_for_them_denies_no_failures)
{
	reach("::ffff:44.0.0.1", 80, "");
	reach("3000::1", 80, "");
	reach("a.test", 80, "");
	add(LEARN_ATTEMPT, "a.test", 0, "");
	add(LEARN_ERROR, "", 0, "");
	add(LEARN_ATTEMPT, "a.test", 81, "");
	add(LEARN_DENY, "", 0, "");

	const char *text = written();

	expect_part("the draft", text, "allow = [\n  \"3000::1\",  # ");
	expect_part("the draft", text,
		    "down\n]\n\n# Tried, but not allowed by this draft:\n"
		    "#   a.test:0  never reached in 1 attempt\n#   a.test:81  denied 1 time\n");
}

/* Each takes 512 bytes of the draft's 15 MiB, and four times its name's 32. */
static void reach_many(unsigned first, unsigned end)
{
	char host[33];

	for (unsigned i = first; i < end; i++) {
		(void)snprintf(host, sizeof host, "h%05u.abcdefghijklmnopqrst.test", i % 100000);
		reach(host, 443, "");
	}
}

Test(learn_edges, what_was_not_reached_gets_half_of_the_room_and_the_rest_all_of_it)
{
	enum { ALL = (15 << 20) / 640 };
	AUTO_STRINGS struct strings warnings = { 0 };

	add(LEARN_DENY, "", 0, "");
	reach_many(0, ALL / 2 - 1);
	add(LEARN_ATTEMPT, "listed.abcdefghijklmnopqrst.test", 443, "");
	add(LEARN_DENY, "", 0, "");
	add(LEARN_ATTEMPT, "a", 443, "");
	add(LEARN_DENY, "", 0, "");
	add(LEARN_ADDRESS, "h20000.abcdefghijklmnopqrst.test", 0, "10.0.0.1");
	add(LEARN_ADDRESS, "h00000.abcdefghijklmnopqrst.test", 0, "10.0.0.2");
	reach_many(ALL / 2, ALL + 3);
	CHECK(!learner_write(learner, &(struct learn_options){ 0 }, &warnings, &draft));
	expect_items(
		"warnings", &warnings,
		"the trace has too many destinations or unfinished attempts; 3 more have no rule|"
		"1 more denied or failed attempts are not listed, so no subdomains are folded|");
	CHECK(strstr(buf_text(&draft), "#   listed."));
	CHECK(strstr(buf_text(&draft), "# 10.0.0.2 is") && !strstr(buf_text(&draft), "10.0.0.1"));
}
