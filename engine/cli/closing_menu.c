#include "cli/closing_menu.h"

#include "base/child.h"
#include "base/fd.h"
#include "base/program.h"
#include "base/say.h"
#include "changes/changes.h"
#include "job/state.h"

#include <errno.h>
#include <stdio.h>
#include <termios.h>
#include <unistd.h>

enum { MAX_LINE_BYTES = 1024, MAX_WORDS = 16, MAX_STEP_MS = 24 * 60 * 60 * 1000 };

struct choice {
	char line[MAX_LINE_BYTES];
	char *words[MAX_WORDS + 1];
};

static bool is_unapplied(const char *name)
{
	AUTO_RUN_FOLDER struct run_folder run = { .fd = -1 };
	struct why unsaid;

	return run_folder_open(name, &unsaid, &run) == ERR_NONE && changes_are_unapplied(run.fd);
}

/* What waits to be read was typed for the job, or is the terminal's reply to the job's output. */
static bool ask(const char *question, struct choice *out)
{
	size_t count = 0;

	*out = (struct choice){ 0 };
	if (tcflush(STDIN_FILENO, TCIFLUSH) < 0 ||
	    fd_write_all(STDERR_FILENO, cursor_of_text(question)) != ERR_NONE ||
	    TEMP_FAILURE_RETRY(read(STDIN_FILENO, out->line, sizeof out->line - 1)) <= 0)
		return false;
	for (char *rest = out->line, *word; count < MAX_WORDS && (word = strsep(&rest, " \t\r\n"));)
		if (*word)
			out->words[count++] = word;
	return true;
}

static bool is_choice(const struct choice *answer, const char *choice)
{
	const struct cursor word = cursor_of_text(answer->words[0] ?: "");

	return cursor_is_folded(word, choice) ||
	       cursor_is_folded(word, (char[]){ choice[0], '\0' });
}

/* Runs `postern COMMAND NAME`, then `own` and `more`, which each end in NULL. True if it exits 0.
 */
static bool run_command(const char *command, const char *name, const char *const *own,
			char *const *more)
{
	char path[PATH_MAX];
	char *argv[2 * MAX_WORDS] = { path, (char *)command, (char *)name };
	const struct child_plan plan = {
		path, argv, .streams = { STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO }
	};
	struct why why;
	size_t count = 3;
	int status;

	while (own && *own)
		argv[count++] = (char *)*own++;
	while (more && *more)
		argv[count++] = *more++;
	if (program_path("postern", &why, path) != ERR_NONE)
		return say_why(&why, false);
	if (child_run(&plan, clock_ms() + MAX_STEP_MS, &status) == ERR_NONE)
		return status == 0;
	why_format_errno(&why, "cannot run %s", path);
	return say_why(&why, false);
}

static bool make_branch(const char *name, char *const *more)
{
	char usual[RUN_NAME_SIZE + sizeof "agent/"];
	const bool is_named = *more && **more != '-';

	(void)snprintf(usual, sizeof usual, "agent/%s", name);
	return run_command("apply", name,
			   (const char *[]){ "--branch", is_named ? *more : usual, NULL },
			   more + is_named);
}

static bool drop(const char *name)
{
	struct choice answer;

	return ask("postern: destroy these changes and this run's record? [y/N] ", &answer) &&
	       is_choice(&answer, "yes") &&
	       run_command("rm", name, (const char *[]){ "--force", NULL }, NULL);
}

/* Whether the user is done. */
static bool act(const char *name, const struct choice *answer)
{
	char *const *more = answer->words + 1;

	if (is_choice(answer, "apply"))
		return run_command("apply", name, NULL, more) && !is_unapplied(name);
	if (is_choice(answer, "branch"))
		return make_branch(name, more);
	if (is_choice(answer, "drop"))
		return drop(name);
	if (is_choice(answer, "view"))
		(void)run_command("diff", name, NULL, more);
	else
		say("type a letter and perhaps options, as in `a --skip-sensitive` or `b BRANCH`");
	return false;
}

void closing_menu(const char *run_name)
{
	struct choice answer;

	if (!isatty(STDOUT_FILENO) || !isatty(STDERR_FILENO) ||
	    tcgetpgrp(STDIN_FILENO) != getpgrp() || !is_unapplied(run_name))
		return;
	(void)run_command("diff", run_name, (const char *[]){ "--stat", NULL }, NULL);
	while (ask("postern: [v]iew, [a]pply, [b]ranch, [k]eep or [d]rop? ", &answer) &&
	       !is_choice(&answer, "keep"))
		if (act(run_name, &answer))
			return;
	say("kept as %s; --resume goes on with it", run_name);
}
