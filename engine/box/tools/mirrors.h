/* The mirrors that a box's package presets follow. */
#pragma once

#include "base/strings.h"

/*
 * A preset_source_fn. Only a box gets these: a job behind another wall could write the files, and
 * so widen its own next run. It never reads a file of the current folder.
 */
MUST_USE err_t box_preset_rules(const char *preset, struct why *why, struct strings *rules);
/* Adds just those that other walls do not get, and, for each, "RULE, from SOURCE" to `origins`. */
MUST_USE err_t box_preset_mirrors(const char *preset, struct why *why, struct strings *rules,
				  struct strings *origins);
