#include "cli/command.h"

#include "base/child.h"
#include "base/fd.h"
#include "base/say.h"
#include "base/text.h"
#include "cli/latest.h"

#include <stdio.h>
#include <unistd.h>

enum { MAX_FLAGS = 96, HELP_COLUMN = 30 };

/* All the flags that one command takes. */
struct flag_table {
	size_t count;
	struct known_flag {
		struct flag flag;
		const struct policy_flag *policy_flag;
	} rows[MAX_FLAGS];
};

static const struct flag file_flags[] = {
	{ "policy", "FILE", "Read a policy file; may be repeated", 0 },
	{ "no-config", NULL, "Read neither your config.toml nor the project's postern.toml", 0 },
};

static void add_row(struct flag_table *table, struct flag flag, const struct policy_flag *origin)
{
	REQUIRE(table->count < MAX_FLAGS);
	table->rows[table->count++] = (struct known_flag){ flag, origin };
}

static void list_flags(const struct command *command, struct flag_table *table)
{
	const struct policy_flag *flag;

	table->count = 0;
	for (size_t i = 0; command->policy_groups && i < COUNT_OF(file_flags); i++)
		add_row(table, file_flags[i], NULL);
	for (size_t i = 0; (flag = policy_flag_at(i)); i++)
		if (command->policy_groups & flag->group)
			add_row(table, (struct flag){ flag->name, flag->value_name, flag->help, 0 },
				flag);
	for (const struct flag *own = command->flags; own && own->name; own++)
		add_row(table, *own, NULL);
	add_row(table, (struct flag){ "help", NULL, "Show this text", 'h' }, NULL);
}

/* `group` is 0 for the command's own flags. */
static void print_flags(const struct flag_table *table, unsigned group, const char *heading)
{
	for (size_t i = 0; i < table->count; i++) {
		const struct flag *flag = &table->rows[i].flag;

		if (group != (table->rows[i].policy_flag ? table->rows[i].policy_flag->group : 0))
			continue;
		if (heading)
			printf("\n%s:\n", heading);
		heading = NULL;

		int width = flag->letter ? printf("  -%c, ", flag->letter) : printf("  ");

		width += printf("--%s %s", flag->name, flag->value_name ? flag->value_name : "");
		printf("%*s%s\n", width < HELP_COLUMN ? HELP_COLUMN - width : 1, "", flag->help);
	}
}

static void print_help(const char *name, const struct command *command,
		       const struct flag_table *table)
{
	printf("Usage: postern %s %s\n\n%s", name, command->usage, command->description);
	print_flags(table, 0, "Options");
	print_flags(table, FLAGS_POLICY, "Where the job may connect");
	print_flags(table, FLAGS_PATH, "The way out, and ports");
	print_flags(table, FLAGS_SECRETS, "Secrets and requests");
	print_flags(table, FLAGS_BOX, "What a box holds, behind the files or vm wall");
	print_flags(table, FLAGS_WALL, "The wall");
	print_flags(table, FLAGS_LIMITS, "Limits");
	if (command->examples)
		printf("\nExamples:\n%s", command->examples);
}

/* `spelling` is "--name" or "-n". Messages quote it and never its value, which may be a password.
 */
static err_t find_flag(const struct flag_table *table, const char *spelling, struct why *why,
		       const struct known_flag **out)
{
	const char *bare = spelling + strspn(spelling, "-"), *nearest = NULL;
	size_t least = 3;

	for (size_t i = 0; i < table->count; i++) {
		const struct flag *flag = &table->rows[i].flag;

		if (bare == spelling + 2 ? !strcmp(bare, flag->name)
					 : flag->letter && bare[0] == flag->letter && !bare[1]) {
			*out = &table->rows[i];
			return ERR_NONE;
		}
	}
	for (size_t i = 0; i < table->count; i++) {
		const size_t distance = text_distance(bare, table->rows[i].flag.name);

		if (distance < least) {
			least = distance;
			nearest = table->rows[i].flag.name;
		}
	}
	if (nearest)
		return FAIL(why, ERR_SYNTAX, "unknown option %s (did you mean --%s?)", spelling,
			    nearest);
	return FAIL(why, ERR_SYNTAX, "unknown option %s", spelling);
}

/* Reads one flag and its value, and moves *words past them. */
static err_t read_flag(const struct flag_table *table, char ***words, struct why *why,
		       struct given_flag *out)
{
	char *word = *(*words)++, *value = strchr(word, '=');
	const struct known_flag *known;
	char spelling[64];

	(void)snprintf(spelling, sizeof spelling, "%.*s", (int)strcspn(word, "="), word);
	TRY(find_flag(table, spelling, why, &known));
	if (value && !known->flag.value_name)
		return FAIL(why, ERR_SYNTAX, "%s takes no value", spelling);
	if (value) {
		value++;
	} else if (known->flag.value_name && known->flag.value_name[0] == '[') {
		value = **words && (**words)[0] != '-' ? *(*words)++ : NULL;
	} else if (known->flag.value_name) {
		if (!**words || !strcmp(**words, "--"))
			return FAIL(why, ERR_SYNTAX, "%s needs its %s", spelling,
				    known->flag.value_name);
		value = *(*words)++;
	}
	*out = (struct given_flag){ known->flag.name, value, known->policy_flag };
	return ERR_NONE;
}

static err_t read_words(const struct command *command, const struct flag_table *table, char **words,
			struct why *why, struct arguments *arguments, bool *starts_after_flags)
{
	bool flags_ended = false;

	while (*words) {
		if (!flags_ended && !strcmp(*words, "--")) {
			flags_ended = true;
			words++;
		} else if (!flags_ended && (*words)[0] == '-' && (*words)[1]) {
			TRY(read_flag(table, &words, why,
				      &arguments->flags[arguments->flag_count]));
			arguments->flag_count++;
		} else if (arguments->operand_count < command->max_operands &&
			   !(flags_ended && command->takes_job)) {
			*starts_after_flags |= flags_ended && arguments->operand_count == 0;
			arguments->operands[arguments->operand_count++] = *words++;
		} else if (command->takes_job) {
			arguments->job = words;
			break;
		} else {
			return FAIL(why, ERR_SYNTAX, "\"%s\" is one argument too many", *words);
		}
	}
	return ERR_NONE;
}

/* In `diff -- src` the first operand is a path, unless a run has that name. */
static bool lacks_name(const struct command *command, const struct arguments *arguments,
		       bool starts_after_flags)
{
	AUTO_RUN_FOLDER struct run_folder run = { .fd = -1 };
	struct why unsaid;

	if (command->default_run == NO_DEFAULT_RUN)
		return false;
	return arguments->operand_count + 1 == command->min_operands ||
	       (starts_after_flags && command->min_operands == 1 &&
		arguments->operand_count < command->max_operands &&
		run_folder_open(arguments->operands[0], &unsaid, &run) != ERR_NONE);
}

static err_t add_name(const struct command *command, struct arguments *arguments, struct why *why,
		      char name[RUN_NAME_SIZE])
{
	TRY(latest_run(command->default_run, why, name));
	memmove(arguments->operands + 1, arguments->operands,
		arguments->operand_count++ * sizeof *arguments->operands);
	arguments->operands[0] = name;
	return ERR_NONE;
}

static err_t check_counts(const struct command *command, const struct arguments *arguments,
			  struct why *why)
{
	if (arguments->operand_count < command->min_operands)
		return FAIL(why, ERR_SYNTAX, "an argument is missing");
	if (command->takes_job && !command->job_is_optional && !arguments->job)
		return FAIL(why, ERR_SYNTAX, "there is no command to run; put one after --");
	return ERR_NONE;
}

int command_main(const char *name, const struct command *command, char **words)
{
	struct flag_table table;
	struct why why;
	size_t count = 0;
	bool starts_after_flags = false;
	char latest[RUN_NAME_SIZE];

	/* A caller that ignores SIGCHLD passes that on, and the kernel would drop each exit status.
	 */
	child_expect();
	while (words[count])
		count++;

	AUTO_FREE struct given_flag *flags = calloc(count + 1, sizeof *flags);
	AUTO_FREE char **operands = calloc(count + 2, sizeof *operands);
	struct arguments arguments = { .command = name, .flags = flags, .operands = operands };

	if (!flags || !operands) {
		say("out of memory");
		return EXIT_BROKEN;
	}
	list_flags(command, &table);

	err_t err = read_words(command, &table, words, &why, &arguments, &starts_after_flags);

	if (arguments_has(&arguments, "help")) {
		print_help(name, command, &table);
		return 0;
	}
	if (err == ERR_NONE && lacks_name(command, &arguments, starts_after_flags))
		err = add_name(command, &arguments, &why, latest);
	if (err == ERR_NONE && check_counts(command, &arguments, &why) == ERR_NONE)
		return command->run(&arguments);
	say("%s", why.text);
	say("usage: postern %s %s (--help says more)", name, command->usage);
	return EXIT_USAGE;
}

int command_print(const struct buf *text, const char *what, int code)
{
	struct why why;

	if (buf_status(text) == ERR_NONE && fd_write_all(STDOUT_FILENO, buf_view(text)) == ERR_NONE)
		return code;
	why_format_errno(&why, "cannot write %s", what);
	return say_why(&why, EXIT_BROKEN);
}

bool arguments_has(const struct arguments *arguments, const char *flag)
{
	for (size_t i = 0; i < arguments->flag_count; i++)
		if (!strcmp(arguments->flags[i].name, flag))
			return true;
	return false;
}

const char *arguments_value(const struct arguments *arguments, const char *flag)
{
	for (size_t i = arguments->flag_count; i-- > 0;)
		if (!strcmp(arguments->flags[i].name, flag))
			return arguments->flags[i].value;
	return NULL;
}
