/* A box that is fitted out for one agent, by its profile. */
#pragma once

#include "agent/profile.h"
#include "box/box.h"
#include "policy/secrets/binding.h"

/* `{ 0 }` is a plain box's. For `postern agent`, fill `profile` and set `is_asked_for`. */
struct agent {
	struct box_tenant tenant; /* first, so that it leads back here */
	struct profile profile;
	bool is_asked_for; /* by `postern agent`: the profile adds to the policy, and finds a login
			    */
	bool runs_agent;   /* the box's command is an agent, so `saved_words` are kept */
	bool carries;      /* the user's files come in */

	const struct toml_value *login;  /* the one in use, or NULL */
	bool login_is_given;             /* by the user's own --secret */
	char variable[SECRET_NAME_SIZE]; /* of that login */
	struct strings login_files;      /* all that hold one, in use or not */

	struct strings saved_words;   /* for a later --resume */
	char run_name[RUN_NAME_SIZE]; /* empty until there is a box */
	struct agent *next;           /* those that agent_settle() found */
};

void agent_fini(struct agent *agent);
#define AUTO_AGENT __attribute__((cleanup(agent_fini)))

/* layer.c */

/* The profile's layer, which comes before all others. */
MUST_USE err_t agent_begin_policy(struct agent *agent, struct policy *policy, struct why *why);
/* The login and the workspace, where no layer gave them. Call it just before policy_finish(). */
MUST_USE err_t agent_end_policy(struct agent *agent, struct policy *policy, bool resumes,
				struct why *why);

/* agent.c */

/*
 * Makes `tenant` ready, for any box with a finished policy. A shipped profile's files count too if
 * `command` (may be NULL) is its agent, or if the policy shows its folder, which it then does not.
 */
MUST_USE err_t agent_settle(struct agent *agent, struct policy *policy, const char *command,
			    struct why *why);
/* The `saved_words` of an earlier run. It adds nothing if that was no agent's. */
MUST_USE err_t agent_recall(const char *run_name, struct why *why, struct strings *out);

/* repository.c */

/* The top of the user's repository that holds `folder`, which is a real path, or else "". */
void agent_find_repository(const char *folder, char out[PATH_MAX]);
