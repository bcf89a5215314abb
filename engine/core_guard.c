/*
 * A guard made of the core alone, for `make core`: postern POLICY_FILE COMMAND [ARGUMENT...].
 * It is the least that a front end must do, and it is not installed.
 */
#include "base/fd.h"
#include "base/say.h"
#include "job/mirrors/source.h"
#include "job/part.h"

#include <fcntl.h>

static err_t read_policy(const char *path, struct policy *policy, struct why *why)
{
	AUTO_BUF struct buf text = { .secret = true };

	if (!policy || fd_read_file(AT_FDCWD, path, POLICY_MAX_FILE_BYTES, &text) != ERR_NONE)
		return FAIL_SYS(why, "cannot read the policy file %s", path);
	TRY(policy_read(policy, path, buf_view(&text), why));
	policy->wall = WALL_NET;
	return policy_finish(policy, preset_source_rules, why);
}

int main(int argc, char **argv)
{
	struct why why = { "usage: postern POLICY_FILE COMMAND [ARGUMENT...]" };
	struct policy *policy = policy_new(POLICY_GUARDED);
	const struct job_request request = {
		.command = "guard",
		.policy = policy,
		.wall = &net_wall,
		.argv = argv + 2,
		.deny_exit = true,
	};
	const int code = argc > 2 && read_policy(argv[1], policy, &why) == ERR_NONE
				 ? job_run(&request)
				 : say_why(&why, EXIT_USAGE);

	policy_free(policy);
	return code;
}
