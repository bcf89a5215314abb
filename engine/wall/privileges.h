#pragma once

#include "base/err.h"

/* Gives up every capability for good, so that not even uid 0 regains one by exec. */
MUST_USE err_t privileges_drop(struct why *why);
/* For uid 0: the same, but it keeps what installers need, over its own files and ports alone. */
MUST_USE err_t privileges_keep_over_files(struct why *why);
