/* The cost of a decision among 10 rules and among 100,000, and of loading them. No network. */
#include "policy/decide.h"

#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { FEW = 10, MANY = 100000, QUESTIONS = 4096, ROUNDS = 200, EMPTY_LOADS = 1000 };

struct subject {
	struct policy *policy;
	struct destination asked[QUESTIONS];
	double load_ns, decision_ns;
};

static double cpu_ns(void)
{
	struct timespec now = { 0 };

	(void)clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

static uint32_t scatter(uint32_t i)
{
	return i * 2654435761U;
}

/* Three tenths names, three tenths wildcards, and deny rules with up to 21 prefix lengths. */
static void write_policy(unsigned count, struct buf *out)
{
	buf_add_text(out, "version = 1\n[policy]\nallow = [");
	for (unsigned i = 0; i < count * 3 / 10; i++)
		buf_addf(out, "'h%u.example.test', '*.w%u.example.test',\n", i, i);
	buf_add_text(out, "]\ndeny = [");
	for (unsigned i = 0; i < count / 5; i++) {
		const unsigned spare = i % 21;
		const uint32_t v = ((60U << 24) + scatter(i) % (30U << 24)) >> spare << spare;

		buf_addf(out, "'*.d%u.test', '%u.%u.%u.%u/%u',\n", i, v >> 24, v >> 16 & 255,
			 v >> 8 & 255, v & 255, 32 - spare);
	}
	buf_add_text(out, "]\n");
}

static void prepare(unsigned count, struct subject *subject)
{
	AUTO_BUF struct buf text = { 0 };
	struct why why;

	write_policy(count, &text);

	const double start = cpu_ns();

	subject->policy = policy_new(POLICY_GUARDED);
	REQUIRE(subject->policy &&
		policy_read(subject->policy, "bench", buf_view(&text), &why) == ERR_NONE &&
		policy_finish(subject->policy, NULL, &why) == ERR_NONE);
	subject->load_ns = cpu_ns() - start;
	for (unsigned i = 0; i < QUESTIONS; i++) {
		buf_truncate(&text, 0);
		buf_addf(&text, "%s%u.example.test", i % 2 ? "h" : "a.w",
			 scatter(i) % (count * 3 / 10));
		REQUIRE(destination_parse(buf_view(&text), 443, &why, &subject->asked[i]) ==
			ERR_NONE);
	}
}

/* Every question is allowed, so each passes through all five steps. The best round counts. */
static void run_round(struct subject *subject)
{
	const double start = cpu_ns();
	struct addresses resolved = { 1, { { 4, { 44, 0, 0, 1 } } } };
	struct decision decision;

	for (unsigned i = 0; i < QUESTIONS; i++) {
		resolved.items[0].bytes[1] = (uint8_t)i;
		resolved.items[0].bytes[2] = (uint8_t)(i >> 4);
		policy_decide(subject->policy,
			      &(struct question){ .destination = &subject->asked[i],
						  .resolved = &resolved },
			      &decision);
		REQUIRE(decision.verdict == VERDICT_ALLOW);
	}

	const double each = (cpu_ns() - start) / QUESTIONS;

	if (subject->decision_ns == 0 || each < subject->decision_ns)
		subject->decision_ns = each;
}

/* What every start pays: the supervisor builds and writes it, and the signer reads it back. */
static double time_empty_policy(void)
{
	const double start = cpu_ns();

	for (unsigned i = 0; i < EMPTY_LOADS; i++) {
		struct policy *policy = policy_new(POLICY_GUARDED), *loaded;
		AUTO_BUF struct buf text = { 0 };
		struct why why;

		REQUIRE(policy && policy_finish(policy, NULL, &why) == ERR_NONE);
		policy_write(policy, &text);
		REQUIRE(policy_load_effective(buf_view(&text), &why, &loaded) == ERR_NONE);
		policy_free(policy);
		policy_free(loaded);
	}
	return (cpu_ns() - start) / EMPTY_LOADS;
}

int main(void)
{
	static struct subject few, some, many;

	prepare(FEW, &few);
	prepare(MANY / 10, &some);
	prepare(MANY, &many);
	for (unsigned round = 0; round < ROUNDS; round++) {
		run_round(&few);
		run_round(&many);
	}

	const double ratio = many.decision_ns / few.decision_ns;

	printf("decision_10_rules_ns %.0f\ndecision_100000_rules_ns %.0f\ndecision_ratio %.2f\n",
	       few.decision_ns, many.decision_ns, ratio);
	printf("load_10000_rules_ms %.1f\nload_100000_rules_ms %.1f\nempty_policy_us %.1f\n",
	       some.load_ns / 1e6, many.load_ns / 1e6, time_empty_policy() / 1e3);
	return ratio <= 2 ? EXIT_SUCCESS : EXIT_FAILURE;
}
