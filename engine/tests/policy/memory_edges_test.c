/* A policy that lost a rule to a failed allocation must never pass for the whole one. */
#include "policy/commands/commands.h"
#include "policy/inert.h"
#include "policy/settings/box.h"
#include "policy/widen.h"
#include "tests/support/policy.h"
#include "tests/support/scarce_memory.h"

static const char file[] =
	"version = 1\n"
	"[policy]\n"
	"allow = ['a.test', '*.b.test:22', '44.0.0.0/8', 'wiki.test', 'api.test']\n"
	"deny = ['c.b.test', '44.1.0.0/16']\n"
	"allow_private = ['wiki.test']\n"
	"host_addresses = ['44.9.9.9']\n"
	"presets = ['pypi', 'npm']\n"
	"[network]\n"
	"via = 'office'\n"
	"[paths.office]\n"
	"url = 'socks5://user@proxy.test:1080'\n"
	"dns = 'local'\n"
	"direct = ['wiki.test']\n"
	"password_env = 'PASSWORD'\n"
	"[secrets]\n"
	"inspect = ['api.test']\n"
	"ca = ['roots.pem']\n"
	"bind = ['K=cmd:get key@api.test']\n"
	"[paths.tunnel]\n"
	"wireguard = 'office.conf'\n"
	"[paths.other]\n"
	"url = 'http://user:password@proxy.test'\n"
	"[box]\n"
	"env = ['A']\n";

static err_t give_mirror(const char *preset, struct why *why, struct strings *rules)
{
	return strings_add(rules, preset) == ERR_NONE ? ERR_NONE : FAIL_MEMORY(why);
}

static err_t load_and_pass_on(void)
{
	AUTO_POLICY struct policy *policy = policy_new(POLICY_GUARDED), *copy = NULL;
	AUTO_STRINGS struct strings off = { 0 }, preset_rules = { 0 };
	AUTO_BUF struct buf effective = { 0 };
	struct why why;

	if (!policy)
		return ERR_MEMORY;
	TRY(policy_read_file(policy, (struct policy_file){ "p.toml", "/", .found = true },
			     cursor_of_text(file), &why));
	TRY(policy_set_flag(policy, policy_flag_at(0), "flag.test", &why));
	TRY(policy_finish(policy, give_mirror, &why));
	TRY(policy_list_off(policy, &off));
	TRY(policy_list_preset_rules(policy, &preset_rules));
	policy_write(policy, &effective);
	TRY(buf_status(&effective));
	return policy_load_effective(buf_view(&effective), &why, &copy);
}

Test(load_memory, each_failed_allocation_is_reported)
{
	expect_each_failed_allocation_reported(load_and_pass_on);
	expect_no_leak(load_and_pass_on);
}

static struct policy *pinned;

static err_t admit_and_review(void)
{
	AUTO_STRINGS struct strings warnings = { 0 }, off = { 0 };
	struct why why;

	TRY(policy_admit(pinned, pinned, &why));
	TRY(policy_list_off(pinned, &off));
	return policy_list_inert(pinned, &warnings);
}

static err_t set_and_drop_flags(void)
{
	AUTO_POLICY struct policy *policy = policy_new(POLICY_GUARDED);
	struct why why;
	size_t flag = 0;

	if (!policy)
		return ERR_MEMORY;
	while (strcmp(policy_flag_at(flag)->name, "wireguard") != 0)
		flag++;
	TRY(policy_set_flag(policy, policy_flag_at(flag), "a.conf", &why));
	TRY(policy_read(policy, "p", BYTES("version = 1\nbox.read = ['a']"), &why));
	policy_fit_wall(policy, WALL_NET);
	return ERR_NONE;
}

Test(load_memory, so_is_each_in_a_review_and_in_a_flag)
{
	pinned = make_policy(POLICY_GUARDED, NULL,
			     "wall=vm image=i kernel=k allow-ech allow=10.0.0.1 allow=10.0.0.2 "
			     "allow=10.0.0.3 allow=10.0.0.4 allow-private=a upload-limit=a=1");
	expect_each_failed_allocation_reported(admit_and_review);
	policy_free(pinned);
	expect_each_failed_allocation_reported(set_and_drop_flags);
	expect_no_leak(set_and_drop_flags);
}

static err_t widen(void)
{
	AUTO_POLICY struct policy *policy = policy_new(POLICY_GUARDED);
	const char *spelling;
	struct why why;

	if (!policy)
		return ERR_MEMORY;
	TRY(policy_widen(policy, "a.test", &why, &spelling));
	return policy_widen(policy, "a.test:22", &why, &spelling);
}

Test(widen, each_failed_allocation_is_reported)
{
	expect_each_failed_allocation_reported(widen);
	expect_no_leak(widen);
}

static struct policy *with_command_rules;

static err_t judge_a_harmless_script(void)
{
	char shell[] = "sh", option[] = "-c", script[] = "a 'b' $(c) `d` >e <<E | f\ntext\nE\n";
	char *words[] = { shell, option, script, NULL };
	struct command_decision decision;

	policy_decide_job(with_command_rules, &(struct strings){ .items = words, .count = 3 },
			  &decision);
	return decision.allowed ? ERR_NONE : ERR_MEMORY;
}

Test(commands, what_there_is_no_memory_to_judge_is_refused)
{
	with_command_rules = make_policy(POLICY_GUARDED, "version = 1\ncommands.deny = ['x']", "");
	expect_each_failed_allocation_reported(judge_a_harmless_script);
	expect_no_leak(judge_a_harmless_script);
	policy_free(with_command_rules);
}
