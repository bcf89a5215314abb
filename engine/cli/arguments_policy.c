/* From --policy and the policy flags to a finished policy. */
#include "base/fd.h"
#include "cli/command.h"
#include "job/mirrors/source.h"

#include <fcntl.h>

static err_t read_file(struct policy *policy, const struct arguments *arguments, struct why *why)
{
	AUTO_BUF struct buf text = { .secret = true };
	const char *path = arguments_value(arguments, "policy");

	if (!path)
		return ERR_NONE;
	for (size_t i = 0; i < arguments->flag_count; i++)
		if (!strcmp(arguments->flags[i].name, "policy") &&
		    arguments->flags[i].value != path)
			return FAIL(why, ERR_SYNTAX,
				    "--policy is given twice; merge the files into one");

	const err_t err = fd_read_file(AT_FDCWD, path, POLICY_MAX_FILE_BYTES, &text);

	if (err == ERR_LIMIT)
		return FAIL(why, err, "%s: a policy file may hold at most %d MiB", path,
			    POLICY_MAX_FILE_BYTES >> 20);
	if (err != ERR_NONE)
		return FAIL_SYS(why, "cannot read the policy file %s", path);
	return policy_read(policy, path, buf_view(&text), why);
}

/* Anyone on the machine can read a process's arguments from /proc. */
static void blot_out_login(char *url)
{
	char *scheme_end = strstr(url, "://"), *at = strrchr(url, '@');
	char *login = scheme_end ? scheme_end + strlen("://") : url;

	if (at && at > login)
		memset(login, '*', (size_t)(at - login));
}

static err_t build(struct policy *policy, const struct arguments *arguments, struct why *why)
{
	TRY(read_file(policy, arguments, why));
	for (size_t i = 0; i < arguments->flag_count; i++) {
		const struct given_flag *flag = &arguments->flags[i];

		if (flag->policy_flag)
			TRY(policy_set_flag(policy, flag->policy_flag, flag->value, why));
		if (!strcmp(flag->name, "proxy"))
			blot_out_login(flag->value);
	}
	return policy_finish(policy, preset_source_rules, why);
}

err_t arguments_policy(const struct arguments *arguments, enum policy_mode mode, struct why *why,
		       struct policy **out)
{
	AUTO_POLICY struct policy *policy = policy_new(mode);

	if (!policy)
		return FAIL_MEMORY(why);
	TRY(build(policy, arguments, why));
	*out = policy;
	policy = NULL;
	return ERR_NONE;
}
