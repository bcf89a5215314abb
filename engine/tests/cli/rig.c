#include "tests/cli/rig.h"

#include "base/child.h"
#include "base/files.h"
#include "changes/saved.h"

#include <sys/mman.h>

#define RUNS "/s/postern/runs/"

unsigned terminals;
bool is_in_front = true;
const char *child_says = "", *applies = "", *failing = "";
int child_status;

STAND_IN(int, isatty, int fd)
{
	return terminals >> fd & 1;
}

STAND_IN(pid_t, tcgetpgrp, UNUSED int fd)
{
	return getpgrp() + !is_in_front;
}

STAND_IN(err_t, child_run, const struct child_plan *plan, UNUSED uint64_t deadline_ms, int *status)
{
	for (char *const *word = plan->argv + 1; *word; word++)
		note(word[1] ? "%s " : "%s; ", *word);
	if (plan->streams[0] < 0)
		CHECK(dprintf(plan->streams[1], "%s", child_says) >= 0 &&
		      dprintf(plan->streams[2], "remark"));
	if (plan->argv[3] && !strcmp(plan->argv[3], applies))
		CHECK(unlink(RUNS "r/work") == 0);
	*status = child_status;
	return child_status < 0 ? ERR_SYS : ERR_NONE;
}

/* A file of that name in a run's folder makes each of these true. */
STAND_IN(bool, changes_are_unapplied, int run)
{
	return tree_has(run, "work");
}

STAND_IN(bool, changes_is_box, int run)
{
	return tree_has(run, "box");
}

STAND_IN(bool, changes_hold_ignored_work, int run, struct buf *names)
{
	return !tree_read(run, "ignored", 99, names);
}

STAND_IN(void, changes_name_leftovers, int run, struct buf *out)
{
	(void)!tree_read(run, "leftovers", 99, out);
}

STAND_IN(err_t, workspace_path_of, UNUSED int run, UNUSED struct why *why, struct buf *out)
{
	buf_add_text(out, "/w");
	return ERR_NONE;
}

void begin(const char *files)
{
	static char *variables[] = { "XDG_STATE_HOME=/s", "HOME=/h", NULL };

	environ = variables;
	lay_out(RUNS);
	CHECK(chdir(RUNS) == 0 && dup2(memfd_create("out", 0), STDOUT_FILENO) == STDOUT_FILENO);
	lay_out(files);
	overhear();
}

const char *printed(void)
{
	const char *text = text_for("%s", text_of("/proc/self/fd/1"));

	CHECK(!ftruncate(STDOUT_FILENO, 0) && !lseek(STDOUT_FILENO, 0, SEEK_SET));
	return text;
}

struct arguments arguments_of(const char *words)
{
	static char text[1024], *operands[8], *job[] = { "/bin/codex", NULL };
	static struct given_flag flags[16];
	struct arguments arguments = { .flags = flags, .operands = operands, .job = job };

	(void)snprintf(text, sizeof text, "%s", words);
	for (char *rest = text, *word; (word = strsep(&rest, " ")) && *word;) {
		if (*word != '-') {
			operands[arguments.operand_count++] = word;
			continue;
		}

		const char *name = strsep(&word, "=") + 1;
		const struct policy_flag *flag;

		for (size_t i = 0; (flag = policy_flag_at(i)) && strcmp(flag->name, name) != 0;)
			i++;
		flags[arguments.flag_count++] = (struct given_flag){ name, word, flag };
	}
	return arguments;
}

long run_failing(const char *call, const struct command *command, const char *words)
{
	const struct arguments arguments = arguments_of(words);

	return FAILING(call, EIO, command->run(&arguments));
}
