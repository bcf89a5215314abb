#pragma once

#include "base/err.h"

/* Gives up every capability for good, so that not even uid 0 regains one by exec. */
MUST_USE err_t privileges_drop(struct why *why);
