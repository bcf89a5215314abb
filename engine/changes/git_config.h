/* git's configuration without its credentials. No I/O. */
#pragma once

#include "base/buf.h"
#include "base/strings.h"

/* Adds `text` without the passwords and tokens in its URLs. True if it had any. */
bool git_config_scrub_urls(struct cursor text, struct buf *out);
/* Whether `text` gives a credential as a command or a query would, as in "--token=...". */
bool git_config_spells_login(struct cursor text);

/*
 * Turns the output of `git config --list -z` into a file for the private copy. The names of the
 * settings that lost a credential are added to `dropped`. Signing is turned off, and *signs is set
 * if it was on for commits.
 */
MUST_USE err_t git_config_rewrite(struct cursor listing, struct buf *out, struct strings *dropped,
				  bool *signs);

struct git_user_config {
	/* Whether the job finds the file that a setting names. If not, the setting stays out. */
	bool (*provide)(void *context, const char *path);
	void *context;
	bool lacks_programs; /* the job has another system than this machine's */

	struct buf text;
	bool signs;
};

/* The same for the user's own file, from the output of `git config --list -z --show-scope`. */
MUST_USE err_t git_config_rewrite_users(struct cursor listing, struct git_user_config *config);
