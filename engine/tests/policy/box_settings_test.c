#include "policy/settings/box.h"
#include "policy/settings/setting.h"
#include "tests/support/policy.h"

#include <stdio.h>

static void expect_refusal(const char *flags, const char *part)
{
	struct why why;
	AUTO_POLICY struct policy *policy = try_policy(POLICY_GUARDED, NULL, flags, &why);

	cr_expect_null(policy, "%s", flags);
	EXPECT_HAS(why.text, part);
}

static void expect_accepted(const char *flags)
{
	policy_free(make_policy(POLICY_GUARDED, NULL, flags));
}

Test(box_settings, a_setting_that_would_do_nothing_is_refused)
{
	static const char *const of_a_box[][2] = {
		{ "workspace=w", "workspace" },
		{ "image=i", "image" },
		{ "read=r", "read" },
		{ "cache=c", "cache" },
		{ "env=E", "env" },
		{ "include=i", "include" },
		{ "copy-all", "copy_all" },
		{ "rm", "rm" },
		{ "processes=1", "processes" },
		{ "memory=1GiB", "memory" },
		{ "process-memory=1GiB", "process_memory" },
		{ "disk=1GiB", "disk" },
	};
	static const char *const of_a_vm[] = { "accel=kvm", "launcher=qemu", "kernel=k", "cpus=1" };
	char flags[64], message[64];

	for (size_t i = 0; i < COUNT_OF(of_a_box); i++) {
		(void)snprintf(message, sizeof message, "%s does nothing outside a box",
			       of_a_box[i][1]);
		(void)snprintf(flags, sizeof flags, "wall=net %s", of_a_box[i][0]);
		expect_refusal(flags, message);
		(void)snprintf(flags, sizeof flags, "wall=files %s", of_a_box[i][0]);
		expect_accepted(flags);
	}
	for (size_t i = 0; i < COUNT_OF(of_a_vm); i++) {
		(void)snprintf(flags, sizeof flags, "wall=files %s", of_a_vm[i]);
		expect_refusal(flags, "does nothing outside a VM");
		(void)snprintf(flags, sizeof flags, "wall=vm image=i %s", of_a_vm[i]);
		expect_accepted(flags);
	}
}

Test(box_settings, a_vm_needs_an_image_and_a_launcher_that_can_run_it)
{
	expect_refusal("wall=vm", "add --image");
	expect_refusal("wall=vm image=i allow-unix-sockets", "does nothing in a VM");
	expect_refusal("wall=vm image=i allow-user-namespaces", "may make them anyway");
	expect_refusal("wall=vm image=i ssh-agent=a.test",
		       "--ssh-agent: ssh_agent is not supported");
	expect_refusal("wall=vm image=i live", "--live: live cannot be had in a VM");
	expect_refusal("wall=vm image=i launcher=firecracker accel=tcg", "cannot be tcg");
	expect_accepted("wall=vm image=i launcher=firecracker accel=kvm");
	expect_accepted("wall=vm image=i launcher=qemu accel=tcg");
}

Test(box_settings, a_later_variable_replaces_one_of_its_name_and_no_value_is_written)
{
	AUTO_POLICY struct policy *policy = make_policy(
		POLICY_GUARDED, NULL, "wall=files env=A=old env=AB env=B=hidden env=_9 env=A=new");
	AUTO_BUF struct buf text = { 0 };

	cr_assert_eq(policy->box.env.count, 4);
	cr_expect_str_eq(policy->box.env.items[3], "A=new");
	policy_write(policy, &text);
	EXPECT_HAS(buf_text(&text), "env = [\"AB\", \"B\", \"_9\", \"A\"]\n");
	cr_expect_null(strstr(buf_text(&text), "hidden"));
}

Test(box_settings, a_variable_has_a_proper_name)
{
	expect_accepted("wall=files env=A env=A");
	expect_refusal("wall=files env==x", "env takes NAME");
	expect_refusal("wall=files env=9A", "env takes NAME");
	expect_refusal("wall=files env=A-=x", "env takes NAME");
	expect_refusal("wall=files env=-A", "env takes NAME");
}

static bool loads_variables(size_t count, size_t bytes)
{
	AUTO_BUF struct buf file = { 0 };
	struct why why;

	buf_add_text(&file, "version = 1\nbox.env = [");
	for (size_t i = 1; i < count; i++)
		buf_addf(&file, "'V%zu', ", i);
	buf_add_text(&file, "'");
	add_repeated(&file, "A", bytes);
	buf_add_text(&file, "']");

	AUTO_POLICY struct policy *policy =
		try_policy(POLICY_GUARDED, buf_text(&file), "wall=files", &why);

	return policy != NULL;
}

Test(box_settings, variables_have_limits)
{
	cr_expect(loads_variables(1024, 1) && !loads_variables(1025, 1));
	cr_expect(loads_variables(1, 100000) && !loads_variables(1, 100001));
}

Test(box_settings, a_path_is_not_empty_and_names_no_other_users_home)
{
	static const char *const good[] = { "~", "~/a", "ab", "/~a" };
	struct why why;

	for (size_t i = 0; i < COUNT_OF(good); i++)
		cr_expect_eq(box_check_path(good[i], &why), ERR_NONE, "%s", good[i]);
	cr_expect_eq(box_check_path("", &why), ERR_SYNTAX);
	cr_expect_eq(box_check_path("~bob", &why), ERR_SYNTAX);
}

Test(box_settings, a_size_is_kept_only_within_its_settings_bounds)
{
	static const char *const sizes[] = { "1023", "1KiB", "2KiB", "2049" };
	static const uint64_t kept[] = { 0, 1024, 2048, 0 };
	const struct setting setting = { .key = "size", .least = 1024, .most = 2048 };

	for (size_t i = 0; i < COUNT_OF(sizes); i++) {
		uint64_t bytes = 0;
		struct why why = { "" };
		const struct given given = { .setting = &setting,
					     .field = &bytes,
					     .text = cursor_of_text(sizes[i]) };

		cr_expect_eq(setting_size.set(&given, &why), kept[i] ? ERR_NONE : ERR_SYNTAX);
		cr_expect_eq(bytes, kept[i]);
		cr_expect_str_eq(why.text, kept[i] ? "" : "size must be from 1024 to 2048 bytes");
	}
}
