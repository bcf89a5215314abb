/* The words of a secret's command. No shell reads it, so only quotes and backslashes are special.
 */
#pragma once

#include "base/strings.h"

/* At least one word. What only a shell would act on is refused unless quoted. `why` quotes none. */
MUST_USE err_t secret_command_words(struct cursor text, struct why *why, struct strings *out);
