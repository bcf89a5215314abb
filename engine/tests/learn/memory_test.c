#include "learn/learn.h"
#include "tests/support/policy.h"
#include "tests/support/scarce_memory.h"

static bool is_never_public(UNUSED const void *context, UNUSED const char *name)
{
	return false;
}

static err_t add_connection(struct learner *learner, const char *host, const char *address,
			    enum learn_event_type end)
{
	struct learn_event event = { .type = LEARN_ATTEMPT,
				     .conn = 1,
				     .host = cursor_of_text(host),
				     .port = 443,
				     .address = cursor_of_text(address),
				     .detail = cursor_of_text("") };

	TRY(learner_add(learner, &event));
	event.type = LEARN_OPEN;
	if (end == LEARN_CLOSE)
		TRY(learner_add(learner, &event));
	event.type = end;
	return learner_add(learner, &event);
}

static err_t draft_from(struct learner *learner)
{
	const struct learn_options options = { .is_public_suffix = is_never_public };
	AUTO_STRINGS struct strings warnings = { 0 };
	AUTO_BUF struct buf draft = { 0 };

	TRY(add_connection(learner, "a.fold.test", "44.0.0.1", LEARN_CLOSE));
	TRY(add_connection(learner, "b.fold.test", "44.0.0.1", LEARN_CLOSE));
	TRY(add_connection(learner, "c.fold.test", "44.0.0.1", LEARN_CLOSE));
	TRY(add_connection(learner, "wiki.test", "10.0.0.1", LEARN_CLOSE));
	TRY(add_connection(learner, "held.test", "169.254.7.7", LEARN_CLOSE));
	TRY(add_connection(learner, "lost.test", "", LEARN_ATTEMPT));
	TRY(add_connection(learner, "private.test", "10.0.0.1", LEARN_ADDRESS));
	TRY(add_connection(learner, "denied.test", "", LEARN_DENY));
	for (char host[] = "a.test"; host[0] <= 'z'; host[0]++)
		TRY(add_connection(learner, host, "44.0.0.1", LEARN_CLOSE));
	TRY(add_connection(learner, "unfinished.test", "", LEARN_SEARCH));
	return learner_write(learner, &options, &warnings, &draft);
}

static err_t learn(void)
{
	struct learner *learner = learner_new(NULL, 0);
	const err_t err = learner ? draft_from(learner) : ERR_MEMORY;

	learner_free(learner);
	return err;
}

Test(learn_memory, each_failed_allocation_is_reported)
{
	expect_each_failed_allocation_reported(learn);
	expect_no_leak(learn);
	learner_free(NULL);
}
