/* git's configuration without its credentials. No I/O. */
#pragma once

#include "base/buf.h"
#include "base/strings.h"

/* Adds `text` without the passwords and tokens in its URLs. True if it had any. */
bool git_config_scrub_urls(struct cursor text, struct buf *out);

/*
 * Turns the output of `git config --list -z` into a file for the private copy. The names of the
 * settings that lost a credential are added to `dropped`.
 */
MUST_USE err_t git_config_rewrite(struct cursor listing, struct buf *out, struct strings *dropped);
