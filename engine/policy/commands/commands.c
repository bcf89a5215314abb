#include "policy/commands/commands.h"

#include "base/files.h"
#include "base/text.h"
#include "policy/commands/shell.h"
#include "policy/rules.h"

#include <stdio.h>

/* Stands in a word for the output of a download. */
#define DOWNLOADED "\1"

enum { MOST_DEPTH = 8, MOST_WRAPPERS = 16, MOST_STEPS = 200000000 };

/* In these lists each word has a space after it, and * stands for anything. */
static const char downloaders[] = "curl wget fetch aria2c http https xh ";
static const char shells[] = "sh bash dash zsh ksh ash mksh fish ";
static const char interpreters[] =
	"python python2* python3* pypy* perl perl5* ruby node nodejs php lua "
	"eval source . ";
static const char wrappers[] =
	"sudo doas env command exec nohup nice time timeout stdbuf setsid xargs "
	"busybox if then elif else while until do ! { ";
static const char sensitive_variables[] =
	"LD_* PATH GIT_* PYTHON* NODE_* BASH_* BASHOPTS SHELLOPTS ENV IFS PS4 PROMPT_COMMAND "
	"CDPATH "
	"ZDOTDIR SHELL HOME XDG_CONFIG_* GCONV_PATH GLIBC_TUNABLES PERL* RUBY* GEM_* LUA_* "
	"CLASSPATH "
	"JAVA_TOOL_OPTIONS _JAVA_OPTIONS JDK_JAVA_OPTIONS GOFLAGS RUSTC* MAKEFLAGS MAKEFILES "
	"NPM_CONFIG_* npm_config_* PIP_* OPENSSL_* SSH_ASKPASS EDITOR VISUAL PAGER LESSOPEN ";

/* The reading of one script. */
struct scan {
	const struct policy_rules *rules;
	bool refuses_downloads;
	struct command_decision *out;
	size_t *steps; /* spent on the deny rules so far */
	unsigned depth;
	struct cursor input;         /* of the command itself */
	bool piping, has_downloaded; /* a download flows in this pipeline; there was one at all */
};

/* The pattern must cover the text up to its end, or up to a space. */
static bool matches(struct cursor pattern, const char *text, size_t *steps)
{
	const char *retry = NULL;
	size_t at = 0, after_star = 0;

	while (++*steps < MOST_STEPS) {
		if (at == pattern.left && (*text == '\0' || *text == ' '))
			return true;
		if (at < pattern.left && pattern.at[at] == '*') {
			after_star = ++at;
			retry = text;
		} else if (at < pattern.left && pattern.at[at] == (uint8_t)*text) {
			at++;
			text++;
		} else if (retry && *retry) {
			at = after_star;
			text = ++retry;
		} else {
			break;
		}
	}
	return false;
}

static bool is_listed(const char *list, const char *word)
{
	struct cursor rest = cursor_of_text(list), pattern;
	size_t steps = 0;

	while (cursor_until(&rest, ' ', &pattern) == ERR_NONE)
		if (matches(pattern, word, &steps))
			return true;
	return false;
}

static err_t refuse(struct command_decision *out, const char *rule, const char *reason)
{
	(void)snprintf(out->rule, sizeof out->rule, "%s", rule);
	(void)snprintf(out->reason, sizeof out->reason, "%s", reason);
	return ERR_REFUSED;
}

static err_t check_deny_rules(const struct scan *scan, char *const *words)
{
	const struct strings *patterns = &scan->rules->deny_commands;
	AUTO_BUF struct buf line = { 0 };

	if (patterns->count == 0)
		return ERR_NONE;
	buf_add_text(&line, path_last_name(words[0]));
	while (*++words)
		buf_addf(&line, " %s", *words);
	TRY(buf_status(&line));
	for (size_t i = 0; i < patterns->count; i++)
		if (matches(cursor_of_text(patterns->items[i]), buf_text(&line), scan->steps))
			return refuse(scan->out, patterns->items[i], "it matches a deny rule");
	return *scan->steps < MOST_STEPS ? ERR_NONE : ERR_LIMIT;
}

/* Passes over assignments, and over the options and numbers of a wrapper such as sudo or timeout.
 */
static char *const *skip_to_program(char *const *words)
{
	for (bool is_value = false; *words; words++) {
		const char *word = *words;

		if (!is_value && word[0] != '-' && !strchr(word, '=') &&
		    word[strspn(word, "0123456789.")] != '\0' &&
		    !(ascii_is_digit((uint8_t)word[0]) &&
		      strlen(word) == strspn(word, "0123456789.smhd")))
			break;
		if (strcmp(word, ".") == 0)
			break;
		is_value = strcmp(word, "-u") == 0 || strcmp(word, "-g") == 0;
	}
	return words;
}

struct invocation {
	const char *operand; /* the first, or NULL */
	bool is_script_text; /* the operand follows -c */
	bool reads_input;    /* for its program */
};

static struct invocation read_invocation(char *const *words, bool is_shell)
{
	struct invocation call = { 0 };

	while (*++words && (**words == '-' || **words == '+') && (*words)[1]) {
		const char *letters = (*words)[1] == '-' || !is_shell ? "" : *words;

		call.is_script_text |= strchr(letters, 'c') != NULL;
		call.reads_input |= strchr(letters, 's') != NULL;
		if (strchr(letters, 'o') && words[1])
			words++;
	}
	call.operand = *words;
	call.reads_input |= !call.operand || is_listed("- /dev/stdin ", call.operand);
	return call;
}

static err_t scan_script(struct scan *outer, struct cursor script, bool *has_downloaded);

static err_t check_interpreter(struct scan *scan, char *const *words, bool is_fed, bool is_shell)
{
	const struct invocation call = read_invocation(words, is_shell);

	if (scan->refuses_downloads &&
	    ((is_fed && call.reads_input) || (call.operand && call.operand[0] == DOWNLOADED[0])))
		return refuse(scan->out, "piped_download",
			      "it runs a download unread; save it to a file first, or set "
			      "allow_piped_downloads under [commands]");
	if (call.operand && (call.is_script_text || strcmp(words[0], "eval") == 0))
		return scan_script(scan, cursor_of_text(call.operand), &scan->piping);
	return is_shell && call.reads_input ? scan_script(scan, scan->input, &scan->piping)
					    : ERR_NONE;
}

static err_t take_command(const struct strings *command, bool piped, void *context)
{
	struct scan *scan = context;
	char *const *words = scan->depth == 0 ? command->items : skip_to_program(command->items);

	scan->piping &= piped;
	for (unsigned count = 0; *words; words = skip_to_program(words + 1)) {
		if (++count > MOST_WRAPPERS)
			return ERR_LIMIT;
		TRY(check_deny_rules(scan, words));
		if (!is_listed(wrappers, path_last_name(*words)))
			break;
	}
	if (!*words)
		return ERR_NONE;

	const char *program = path_last_name(*words);
	const bool is_shell = is_listed(shells, program);

	if (is_shell || is_listed(interpreters, program))
		TRY(check_interpreter(scan, words, scan->piping, is_shell));
	scan->piping |= is_listed(downloaders, program);
	scan->has_downloaded |= scan->piping;
	return ERR_NONE;
}

static err_t take_substitution(struct cursor script, void *context, const char **output)
{
	bool has_downloaded = false;

	TRY(scan_script(context, script, &has_downloaded));
	*output = has_downloaded ? DOWNLOADED : "$()";
	return ERR_NONE;
}

static err_t scan_script(struct scan *outer, struct cursor script, bool *has_downloaded)
{
	struct scan scan = { .rules = outer->rules,
			     .refuses_downloads = outer->refuses_downloads,
			     .out = outer->out,
			     .steps = outer->steps,
			     .depth = outer->depth + 1 };

	if (script.left == 0)
		return ERR_NONE;
	if (scan.depth > MOST_DEPTH || script.left > COMMAND_MAX_BYTES)
		return ERR_LIMIT;
	TRY(shell_read(script, &(struct shell_reader){ take_command, take_substitution, &scan }));
	*has_downloaded |= scan.has_downloaded;
	return ERR_NONE;
}

static err_t check_variables(const struct strings *names, struct command_decision *out)
{
	for (size_t i = 0; i < names->count; i++) {
		const char *name = names->items[i];

		if (!*name || strpbrk(name, "= "))
			return refuse(out, "variable", "a variable's name is malformed");
		if (is_listed(sensitive_variables, name)) {
			(void)snprintf(out->rule, sizeof out->rule, "variable");
			(void)snprintf(
				out->reason, sizeof out->reason,
				"%.64s changes what runs, unseen by the record; set it on the "
				"command line, with env",
				name);
			return ERR_REFUSED;
		}
	}
	return ERR_NONE;
}

static void decide(struct scan scan, const struct strings *argv, const struct strings *names)
{
	size_t steps = 0;

	scan.steps = &steps;
	*scan.out = (struct command_decision){ .rule = "default" };

	err_t err = check_variables(names, scan.out);

	if (err == ERR_NONE && argv->count > 0)
		err = take_command(argv, false, &scan);
	if (err == ERR_LIMIT || err == ERR_MEMORY)
		(void)refuse(scan.out, "limit",
			     "it is too long or too deeply nested to judge; run it from a file");
	scan.out->allowed = err == ERR_NONE;
}

void policy_decide_command(const struct policy *policy, const struct command_question *question,
			   struct command_decision *out)
{
	decide((struct scan){ .rules = policy->rules,
			      .refuses_downloads = !policy->rules->allow_piped_downloads,
			      .out = out,
			      .input = question->input },
	       question->argv, question->variable_names);
}

void policy_decide_job(const struct policy *policy, const struct strings *argv,
		       struct command_decision *out)
{
	if (policy->rules->deny_commands.count == 0)
		*out = (struct command_decision){ .allowed = true };
	else
		decide((struct scan){ .rules = policy->rules, .out = out }, argv,
		       &(struct strings){ 0 });
}
