/* What every command shares: its entry point, its flags and its help. */
#pragma once

#include "policy/policy.h"

struct agent;

struct flag {
	const char *name;       /* without the dashes */
	const char *value_name; /* "FILE", "[FILE]" if it may be left out, or NULL */
	const char *help;
	char letter; /* for -o, or 0 */
};

struct given_flag {
	const char *name;
	char *value; /* in the process's own arguments; NULL if it takes none */
	const struct policy_flag *policy_flag; /* NULL for the command's own */
};

struct arguments {
	const char *command;
	struct given_flag *flags; /* in the order given */
	size_t flag_count;
	char **operands;
	size_t operand_count;
	char **job; /* the command to run, ending in NULL; NULL if the command takes none */
	struct agent *agent; /* that `postern agent` asked for, or NULL */
};

/* Which run a command takes if it is given no name: the latest such one of this workspace. */
enum default_run { NO_DEFAULT_RUN, LATEST_BOX, LATEST_RUNNING };

/* A command's own flags, with the empty row that ends them. */
#define OWN_FLAGS(...) ((const struct flag[]){ __VA_ARGS__, { 0 } })

/* `command_NAME` is defined in cli/NAME.c and listed in cli/commands.def. */
struct command {
	const char *usage;        /* after "postern NAME " */
	const char *description;  /* whole lines */
	const char *examples;     /* whole lines */
	const struct flag *flags; /* ends with an empty row; may be NULL */
	unsigned policy_groups;   /* enum flag_group bits; any of them adds --policy FILE */
	size_t min_operands, max_operands;
	bool takes_job; /* "-- COMMAND..." follows the operands */
	bool job_is_optional;
	enum default_run default_run; /* for the first operand, which `min_operands` counts */
	int (*run)(const struct arguments *arguments);
};

bool arguments_has(const struct arguments *arguments, const char *flag);
/* The last value given, or NULL. */
const char *arguments_value(const struct arguments *arguments, const char *flag);
/*
 * The finished policy of the user's and the project's files, each --policy, and the flags. `wall`
 * is the command's usual one; with none, as for an administrator, only what is named is read.
 * Proxy passwords leave the arguments.
 */
MUST_USE err_t arguments_policy(const struct arguments *arguments, enum policy_mode mode,
				enum wall_kind wall, struct why *why, struct policy **out);
void arguments_warn_of_inert_rules(const struct policy *policy);

/* Writes `text` to standard output and gives `code`, or says that `what` was lost. */
int command_print(const struct buf *text, const char *what, int code);

/* Reads the words after the command's name, answers --help, and runs it. Gives the exit code. */
int command_main(const char *name, const struct command *command, char **words);
