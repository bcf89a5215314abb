/* postern mcp: boxes as tools for an MCP client, under the policy of whoever launches it. */
#include "base/fd.h"
#include "base/say.h"
#include "cli/job_command.h"
#include "cli/mcp/serve.h"

#include <fcntl.h>
#include <sys/stat.h>

/* Before the policy is read, which blots a proxy's password out of the arguments. */
static err_t copy_flags(const struct arguments *arguments, struct strings *out)
{
	for (size_t i = 0; i < arguments->flag_count; i++) {
		const struct given_flag *flag = &arguments->flags[i];

		TRY(strings_addf(out, "--%s%s%s", flag->name, flag->value ? "=" : "",
				 flag->value ? flag->value : ""));
	}
	return ERR_NONE;
}

static err_t read_launch(const struct arguments *arguments, struct why *why,
			 struct mcp_launch *launch)
{
	AUTO_POLICY struct policy *policy = NULL;
	struct stat status;

	if (copy_flags(arguments, &launch->flags) != ERR_NONE)
		return FAIL_MEMORY(why);
	for (size_t i = 0; i < arguments->flag_count; i++) {
		const char *file = arguments->flags[i].value;

		if (strcmp(arguments->flags[i].name, "policy") != 0)
			continue;
		if (stat(file, &status) == 0 && !S_ISREG(status.st_mode))
			return FAIL(why, ERR_REFUSED,
				    "each box reads %s again, so it must be a plain file", file);
	}
	TRY(arguments_policy(arguments, POLICY_GUARDED, WALL_FILES, why, &policy));
	if (policy->wall != WALL_UNSTATED && !wall_is_box(policy->wall))
		return FAIL(why, ERR_REFUSED, "the server starts boxes, which need the files wall");
	for (size_t i = 0; i < policy->files.count; i++) {
		const char *file = policy->files.items[i];

		launch->policy_texts[i].secret = true;
		if (strings_add(&launch->policy_files, file) != ERR_NONE ||
		    fd_read_file(AT_FDCWD, file, POLICY_MAX_FILE_BYTES, &launch->policy_texts[i]))
			return FAIL_SYS(why, "cannot read the policy file %s", file);
	}
	return ERR_NONE;
}

static int run(const struct arguments *arguments)
{
	struct mcp_launch launch = { 0 };
	struct why why;
	int code = 0;

	if (read_launch(arguments, &why, &launch) != ERR_NONE)
		code = say_why(&why, EXIT_USAGE);
	else if (mcp_serve(&launch, &why) != ERR_NONE)
		code = say_why(&why, EXIT_BROKEN);
	strings_fini(&launch.flags);
	strings_fini(&launch.policy_files);
	for (size_t i = 0; i < POLICY_MAX_FILES; i++)
		buf_fini(&launch.policy_texts[i]);
	return code;
}

const struct command command_mcp = {
	.usage = "[options]",
	.description =
		"Serves the Model Context Protocol on standard input and output. Its tools start "
		"a\n"
		"box, run commands, read and write files, show the diff and stop. Every box gets\n"
		"the options given here; no tool widens them, approves or applies.\n",
	.examples = "  postern mcp --workspace ~/project --preset npm\n",
	.flags = OWN_FLAGS({ "signer", "SOCKET",
			     "Record through the signer service there (or POSTERN_SIGNER)", 0 }),
	.policy_groups = JOB_POLICY_GROUPS,
	.run = run,
};
