/* What the tests of a write and of its recovery share. */
#pragma once

#include "tests/apply/rig.h"

static inline struct plan *ready(const char *before, const char *after)
{
	struct plan *plan = plan_from(before, after);

	OK(progress_recover(plan));
	OK(checkout_compare(plan));
	return plan;
}

/* Gives the call that the mishap struck. */
static inline const char *write_with(struct mishap mishap, err_t *err)
{
	mishap_plan(mishap);
	*err = progress_write(&rig.plan);
	return mishap_end();
}

static inline const char *ledger_paths(void)
{
	AUTO_LEDGER struct ledger ledger = { 0 };
	const char *all = "";

	OK(ledger_load(rig.run_fd, &ledger));
	for (size_t i = 0; i < ledger.count; i++)
		all = spelt("%s%s%s:%u%s", all, i ? " " : "", ledger.entries[i].path,
			    ledger.entries[i].round,
			    ledger.entries[i].mark == LEDGER_CLOSED ? "" : "?");
	return all;
}
