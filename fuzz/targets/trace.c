/*
 * Any trace gives the same draft whole or in pieces. That draft loads, allows exactly what was
 * reached, and holds nothing that a terminal would act on.
 */
#include "fuzz.h"
#include "learn/learner.h"
#include "learn/trace_reader.h"
#include "policy/decide.h"

static bool is_public_suffix(const void *context, const char *name)
{
	(void)context;
	return !strchr(name, '.') || strcmp(name, "co.test") == 0;
}

static void check_place(const struct policy *policy, const struct place *place)
{
	const struct seen_host *host = place->host;
	struct addresses resolved = { 1, { { 4, { 44, 0, 0, 1 } } } };
	struct destination destination = { .port = place->port };
	struct decision decision;
	struct why why;

	if (!host->valid)
		return;
	REQUIRE(host_parse(cursor_of_text(host->text), &why, &destination.host) == ERR_NONE);
	if (host->floor.level != FLOOR_NONE)
		REQUIRE(address_parse(cursor_of_text(host->floor_address), resolved.items) ==
			ERR_NONE);
	policy_decide(policy,
		      &(struct question){ .destination = &destination, .resolved = &resolved },
		      &decision);
	if (place->opened > 0 && host->floor.level != FLOOR_ALWAYS)
		REQUIRE(decision.verdict == VERDICT_ALLOW && !(place->mismatch && decision.check));
	else /* A NAT64 address is the same host as its IPv4 one, which may have been reached. */
		REQUIRE(decision.verdict == VERDICT_DENY ||
			strncmp(host->text, "64:ff9b:", 8) == 0);
}

static void check_draft(const struct learner *learner, struct cursor draft)
{
	struct policy *policy = policy_new(POLICY_GUARDED);
	struct why why;

	for (size_t i = 0; i < draft.left; i++)
		REQUIRE(draft.at[i] == '\n' || (draft.at[i] >= ' ' && draft.at[i] <= '~'));
	REQUIRE(policy && policy_read(policy, "draft", draft, &why) == ERR_NONE);
	REQUIRE(policy_finish(policy, NULL, &why) == ERR_NONE);
	for (size_t i = 0; i < learner->places.count; i++)
		check_place(policy, learner->places.entries[i].value);
	policy_free(policy);
}

static void learn(struct cursor input, size_t step, struct buf *draft)
{
	const struct learn_options options = { input.left % 4 == 0,
					       input.left % 3 ? is_public_suffix : NULL, NULL };
	AUTO_TRACE_READER struct trace_reader reader = { .learner = learner_new(NULL, 0) };
	AUTO_STRINGS struct strings warnings = { 0 };
	err_t err = ERR_NONE;
	struct why why;

	REQUIRE(reader.learner);
	while (err == ERR_NONE && input.left > 0)
		err = trace_reader_add(&reader, fuzz_take(&input, step), &why);
	if (err == ERR_NONE && trace_reader_end(&reader, &why, &warnings) == ERR_NONE) {
		REQUIRE(learner_write(reader.learner, &options, &warnings, draft) == ERR_NONE);
		check_draft(reader.learner, buf_view(draft));
	}
	learner_free(reader.learner);
}

void fuzz_one(struct cursor input)
{
	AUTO_BUF struct buf whole = { 0 }, pieces = { 0 };

	learn(input, SIZE_MAX, &whole);
	learn(input, fuzz_step(input), &pieces);
	REQUIRE(fuzz_same(buf_view(&whole), buf_view(&pieces)));
}
