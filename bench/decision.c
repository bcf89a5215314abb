/* decision RULES: prints the nanoseconds that a decision takes among that many. No network. */
#include "policy/decide.h"

#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { FEWEST = 10, MOST = 1000000, QUESTIONS = 4096, PASSES = 25 };

struct subject {
	struct policy *policy;
	struct destination asked[QUESTIONS];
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

	const unsigned names = count * 3 / 10;

	REQUIRE(names > 0);
	write_policy(count, &text);
	subject->policy = policy_new(POLICY_GUARDED);
	REQUIRE(subject->policy &&
		policy_read(subject->policy, "bench", buf_view(&text), &why) == ERR_NONE &&
		policy_finish(subject->policy, NULL, &why) == ERR_NONE);
	for (unsigned i = 0; i < QUESTIONS; i++) {
		buf_truncate(&text, 0);
		buf_addf(&text, "%s%u.example.test", i % 2 ? "h" : "a.w", scatter(i) % names);
		REQUIRE(destination_parse(buf_view(&text), 443, &why, &subject->asked[i]) ==
			ERR_NONE);
	}
}

/* Every question is allowed, so each passes through all five steps. */
static double time_pass(const struct subject *subject)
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
	return (cpu_ns() - start) / QUESTIONS;
}

int main(int argc, char **argv)
{
	static struct subject subject;
	uint64_t rules;
	double sum = 0;

	if (argc != 2 || cursor_decimal(cursor_of_text(argv[1]), MOST, &rules) || rules < FEWEST) {
		(void)fprintf(stderr, "usage: decision RULES, from %d to %d\n", FEWEST, MOST);
		return EXIT_FAILURE;
	}
	prepare((unsigned)rules, &subject);
	(void)time_pass(&subject);
	for (unsigned pass = 0; pass < PASSES; pass++)
		sum += time_pass(&subject);
	printf("%.1f\n", sum / PASSES);
	return EXIT_SUCCESS;
}
