/* The hosts of the npm and debian presets, from the user's own configuration. */
#pragma once

#include "base/strings.h"

/* A preset_source_fn. It runs no program, and never reads a file of the workspace. */
MUST_USE err_t preset_source_rules(const char *preset, struct why *why, struct strings *rules);
/* The files and folders that it would read for `preset`, whether they exist or not. */
MUST_USE err_t preset_source_paths(const char *preset, struct strings *paths);
