/* A policy that loads is written, read back and written again unchanged, and decides the same. */
#include "fuzz.h"
#include "policy/decide.h"

static err_t give_mirror(const char *preset, struct why *why, struct strings *rules)
{
	(void)why;
	return strings_addf(rules, "%s.mirror.test:443", preset);
}

static void compare_decisions(const struct policy *first, const struct policy *second)
{
	static const char *const probes[] = { "a.test:443",       "x.a.test:80",
					      "b.test:22",        "10.1.2.3:443",
					      "[3000::1]:443",    "pypi.org:443",
					      "169.254.77.77:80", "npm.mirror.test:443" };
	const struct addresses resolved = { 1, { { 4, { 10, 1, 2, 3 } } } };
	struct destination destination;
	struct decision a, b;
	struct why why;

	for (size_t i = 0; i < 2 * COUNT_OF(probes); i++) {
		const struct question question = { .destination = &destination,
						   .resolved = i % 2 ? &resolved : NULL };

		REQUIRE(destination_parse(cursor_of_text(probes[i / 2]), 0, &why, &destination) ==
			ERR_NONE);
		policy_decide(first, &question, &a);
		policy_decide(second, &question, &b);
		REQUIRE(a.verdict == b.verdict && a.step == b.step && a.direct == b.direct);
		REQUIRE(a.check == b.check && a.check_enforced == b.check_enforced);
		REQUIRE(a.upload_limits == b.upload_limits && strcmp(a.rule, b.rule) == 0);
		REQUIRE(strcmp(a.reason, b.reason) == 0 && strcmp(a.hint, b.hint) == 0);
	}
}

static void round_trip(const struct policy *policy)
{
	AUTO_BUF struct buf written = { 0 }, again = { 0 };
	struct policy *loaded;
	struct why why;

	policy_write(policy, &written);
	REQUIRE(policy_load_effective(buf_view(&written), &why, &loaded) == ERR_NONE);
	REQUIRE(!loaded->path.password[0] && !loaded->path.user[0] &&
		!loaded->password_files.count);
	policy_write(loaded, &again);
	REQUIRE(fuzz_same(buf_view(&written), buf_view(&again)));
	compare_decisions(policy, loaded);
	policy_free(loaded);
}

void fuzz_one(struct cursor input)
{
	struct policy *policy = policy_new(input.left % 2 ? POLICY_OPEN : POLICY_GUARDED);
	struct why why;

	REQUIRE(policy);
	if (policy_read_file(policy, (struct policy_file){ "f", "/in", input.left % 3 == 0, NULL },
			     input, &why) != ERR_NONE)
		REQUIRE(strncmp(why.text, "f:", 2) == 0);
	else if (policy_finish(policy, give_mirror, &why) == ERR_NONE)
		round_trip(policy);
	policy_free(policy);
}
