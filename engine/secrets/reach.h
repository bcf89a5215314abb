/* Keeps a secret's source clear of the folders that a job's writes can come back to. */
#pragma once

#include "base/strings.h"

/* `folders` holds real paths. Whether the way to the absolute `path` passes through one of them. */
bool reach_covers(const struct strings *folders, const char *path);
/* Our variables, less each path in them that is within reach and each relative entry of PATH. */
MUST_USE err_t reach_clean_variables(const struct strings *folders, struct strings *out);
/* Makes the first word an absolute path. Refuses a program or an argument that is within reach. */
MUST_USE err_t reach_settle_command(const struct strings *folders, const struct strings *variables,
				    struct why *why, struct strings *words);
/* `given` as an absolute path, with ~/ for the home. */
MUST_USE err_t reach_spell(const char *given, struct why *why, char **out);
