/* The flags of an agent's box, which --resume gives again. */
#pragma once

#include "agent/agent.h"
#include "cli/command.h"

/* Fills agent->saved_words. */
MUST_USE err_t flags_save(const struct arguments *arguments, struct agent *agent, struct why *why);

/* Start with `{ .arguments = those given }`. */
struct recalled {
	struct arguments arguments;
	struct given_flag *flags;
	struct strings words;
	char resumed[RUN_NAME_SIZE];
};

void recalled_fini(struct recalled *recalled);
#define AUTO_RECALLED __attribute__((cleanup(recalled_fini)))

/* With --resume, puts the earlier run's flags before those given. It may lack its NAME. */
MUST_USE err_t flags_recall(struct recalled *recalled, struct why *why);
/*
 * The same for `postern box`, but only if it runs the same agent and states no policy of its own.
 * If the earlier run had a profile, that is put in `agent`.
 */
MUST_USE err_t flags_recall_for_box(struct recalled *recalled, struct agent *agent,
				    struct why *why);
