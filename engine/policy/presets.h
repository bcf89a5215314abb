/* Named lists of the hosts that a package manager or an agent needs. */
#pragma once

#include "policy/policy.h"

struct preset {
	const char *name, *summary;
	const char *rules;    /* with spaces between; NULL if the user's configuration gives them */
	const char *left_out; /* hosts that some uses also need, and what for; may be NULL */
	bool is_agent;        /* it sends what it has seen, placeholders included, to its model */
};

/* The presets one by one, then NULL. */
const struct preset *preset_at(size_t index);
/* `why` suggests a name. */
MUST_USE err_t preset_find(struct cursor name, struct why *why, const struct preset **out);
/* Adds its rules, each with a port. `source` may be NULL where no configuration can be read. */
MUST_USE err_t preset_expand(const struct preset *preset, preset_source_fn source, struct why *why,
			     struct strings *rules);
