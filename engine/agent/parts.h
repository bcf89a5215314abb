/* What the files of this folder share. */
#pragma once

#include "agent/agent.h"
#include "agent/settings.h"
#include "box/parts.h"

/* layer.c */

MUST_USE err_t agent_set_flag(struct policy *policy, const char *flag_name, const char *value,
			      struct why *why);

/* login.c */

/* The host's path of one of the profile's. False if it has none. */
bool agent_host_path(const struct agent *agent, const char *path, char out[PATH_MAX]);
/* Notes the login that the policy binds. If none is and the agent was asked for, binds one. */
MUST_USE err_t agent_choose_login(struct agent *agent, struct policy *policy, struct why *why);

/* A file of settings that is held back until all that the profile sets is in it. */
struct held_file {
	struct held_file *next;
	cJSON *settings;
	char path[]; /* from the home */
};

struct furnishing {
	const struct agent *agent;
	struct box *box;
	struct why *why;
	struct held_file *held;
	struct strings brought, left_out; /* for the user */
	size_t file_count, bytes;
};

/* home.c */

/* `path` is from the private home. This takes the place of whatever an earlier job left there. */
MUST_USE err_t agent_put_file(const struct furnishing *f, const char *path, const struct buf *text,
			      bool is_program);
/* The settings that will be written there, at first none. NULL if memory ran out. */
cJSON **agent_held_settings(struct furnishing *f, const char *path);
/* Whether a table's "when", if it has one, names the login's variable. */
bool agent_table_counts(const struct agent *agent, const struct toml_value *table);
/* Fills the private home, and says with what. */
MUST_USE err_t agent_furnish(const struct agent *agent, struct box *box, struct why *why);

/* carry.c */

/* The host's files and folders that would be carried in, and the links directly in those. */
MUST_USE err_t agent_list_sources(const struct agent *agent, struct strings *out);
MUST_USE err_t agent_carry(struct furnishing *f, const struct toml_value *table);
