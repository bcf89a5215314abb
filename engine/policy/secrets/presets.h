/* What the model and agent presets know about keys, and about their agents' side traffic. */
#pragma once

#include "base/strings.h"

struct preset_key {
	const char *preset, *variable;
	const char *binding; /* as it follows the @ of --secret */
};

struct preset_variable {
	const char *preset, *name, *value;
};

/* The key of this name, in one of `presets` or, if that is NULL, in any. NULL if there is none. */
const struct preset_key *secret_preset_key(const struct strings *presets, const char *variable);
/* The variables that keep agents from hosts that their presets leave out, one by one, then NULL. */
const struct preset_variable *secret_preset_variable_at(size_t index);
bool secret_is_model_host(const char *host);
