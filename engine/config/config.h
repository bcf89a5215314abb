/*
 * The policy files that count without being named: the user's config.toml, and a project's
 * postern.toml while its bytes are those that the user accepted.
 */
#pragma once

#include "job/part.h"

#define CONFIG_FILE "config.toml"
#define CONFIG_ACCEPTED "accepted"
#define CONFIG_PROJECT_FILE "postern.toml"

/* folder.c */
/* $XDG_CONFIG_HOME/postern, which need not exist. False for a user with no home. */
bool config_folder(char out[PATH_MAX]);
/* Keeps the configuration from the job. */
extern const struct job_part config_part;

/* layers.c */
MUST_USE err_t config_read_user(struct policy *policy, struct why *why);
/* The nearest accepted file at or above `folder`, unless it is among the `named`. */
MUST_USE err_t config_read_project(struct policy *policy, const char *folder,
				   const struct strings *named, struct why *why);
MUST_USE err_t config_read_named(struct policy *policy, const char *path, struct why *why);

/* accepted.c */
struct project_file {
	char folder[PATH_MAX]; /* absolute, with no link in it; "" for the root */
	char path[PATH_MAX + sizeof "/" CONFIG_PROJECT_FILE];
	struct buf text;
};

enum acceptance { ACCEPTED_NEVER, ACCEPTED_OTHERWISE, ACCEPTED };

/* Fills `path` and `text` from `folder`. ERR_SYS with ENOENT if it holds no such file. */
MUST_USE err_t project_file_read(struct project_file *file, struct why *why);
enum acceptance project_file_acceptance(const struct project_file *file);
MUST_USE err_t project_file_accept(const struct project_file *file, struct why *why);
/* Needs only `folder`. ERR_REFUSED if it was not accepted. */
MUST_USE err_t project_file_forget(const struct project_file *file, struct why *why);
