/* What each setting's row says of an administrator's policy and of the `off` list. */
#include "policy/settings/setting.h"
#include "tests/support/exact.h"
#include "tests/support/policy.h"

#define VM "wall=vm image=i "

Test(admin, each_row_states_its_rule_and_its_name_in_off)
{
	const struct setting *row;

	for (size_t i = 0; (row = setting_at(i)); i++) {
		const char *name = row->key ? row->key : row->flag.name;

		cr_expect_neq(row->admin, ADMIN_UNSTATED, "%s needs ADMIN()", name);
		cr_expect_not_null(row->off[0].name, "%s needs OFF() or NO_OFF", name);
	}
	/* No code walks these rows, so they may claim only what `via` and the decision do. */
	for (size_t i = 0; (row = path_setting_at(i)); i++) {
		cr_expect(row->admin == ADMIN_SAME_PATH || row->admin == ADMIN_DECIDES_TOO ||
				  row->admin == ADMIN_EXEMPT,
			  "%s", row->key);
		cr_expect(row->off[0].name && !row->off[0].name[0], "%s", row->key);
	}
}

Test(admin, a_run_is_held_to_each_kind_of_rule)
{
	static const struct {
		const char *admin, *run, *refusal;
	} rows[] = {
		{ "", "allow-ech", "does not allow allow_ech" },
		{ "allow-ech", "allow-ech", NULL },
		{ "", "allow-unix-sockets", "does not allow --allow-unix-sockets" },
		{ "", "allow-user-namespaces", "does not allow --allow-user-namespaces" },
		{ "allow-user-namespaces", "allow-user-namespaces", NULL },
		{ "", "wall=files image=i root", "does not allow --root" },
		{ "root", "wall=files image=i root", NULL },
		{ "forward=1", "forward=1 forward=2", "does not allow --forward 2" },
		{ "timeout=5", "timeout=5", NULL },
		{ "timeout=5", "timeout=6", "requires limits.timeout of at most 5" },
		{ "upload-limit=a.test=5", "upload-limit=a.test=5", NULL },
		{ "upload-limit=a.test=5", "upload-limit=a.test=6", "at most 5 bytes on a.test" },
		{ "proxy=http://p:1", "proxy=http://p:2", "requires the HTTP proxy at p:1" },
		{ "", "wireguard=/a", "does not allow a tunnel" },
		{ "wireguard=/a", "wireguard=/a", NULL },
		{ "wireguard=/a", "wireguard=/b", "requires the tunnel of /a" },
		{ "wireguard=/a", "", "requires the tunnel of /a" },
		{ "proxy=http://p:1", "wireguard=/a", "requires the HTTP proxy" },
		{ "wireguard=/a", "", "/a, with dns = \"remote\"" },
		{ "", "proxy=http://p:1", "does not allow a proxy" },
		{ "proxy=http://p:1", "proxy=http://p:1", NULL },
		{ "proxy=socks5://p:1", "proxy=socks5h://p:1",
		  "SOCKS5 proxy at p:1, with dns = \"local\"" },
		{ "proxy=socks5h://p:1", "proxy=http://p:1",
		  "SOCKS5 proxy at p:1, with dns = \"remote\"" },
		{ "forward=1:2", "forward=3:2", NULL },
		{ "forward=1:2", "forward=2:1", "does not allow --forward 2:1" },
		{ "publish=1:2", "publish=1:3", NULL },
		{ "publish=2:1", "publish=2:3", NULL },
		{ "publish=2:1", "publish=2", NULL },
		{ "publish=1:2", "publish=2:1", "does not allow --publish 2:1" },
		{ "timeout=1", "", "requires limits.timeout of at most 1" },
		{ "timeout=2", "timeout=1", NULL },
		{ "", "timeout=1", NULL },
		{ "upload-limit=a=5 upload-limit=b=6", "upload-limit=b=6 upload-limit=a=4", NULL },
		{ "upload-limit=a=5 upload-limit=b=6", "upload-limit=a=5", "6 bytes on b" },
		{ "", "wall=none", "does not allow --wall none" },
		{ "wall=none", "wall=none", NULL },
		{ "wall=net", "", NULL },
		{ "wall=files", "wall=net", "requires --wall files" },
		{ "wall=files", "wall=files", NULL },
		{ "wall=files", VM, NULL },
		{ "", "wall=files", NULL },
		{ "accel=kvm", VM "accel=tcg", "requires wall.accel = \"kvm\"" },
		{ "launcher=firecracker", VM, "requires wall.launcher = \"firecracker\"" },
		{ "kernel=/k", VM "kernel=/mine", "requires wall.kernel = \"/k\"" },
		{ "kernel=/k", VM "kernel=/k", NULL },
		{ "kernel=/k", "wall=net", NULL },
		{ "", VM "kernel=/mine", NULL },
	};

	for (size_t i = 0; i < COUNT_OF(rows); i++) {
		AUTO_POLICY struct policy *admin = make_policy(POLICY_GUARDED, NULL, rows[i].admin);
		AUTO_POLICY struct policy *run = make_policy(POLICY_GUARDED, NULL, rows[i].run);
		struct why why = { 0 };

		cr_expect_eq(policy_check_admin(admin, &why), ERR_NONE, "%s", why.text);
		cr_expect_eq(policy_admit(run, admin, &why),
			     rows[i].refusal ? ERR_REFUSED : ERR_NONE, "row %zu", i);
		if (rows[i].refusal)
			EXPECT_HAS(why.text, rows[i].refusal);
	}
}

Test(admin, what_the_signer_cannot_enforce_is_refused_and_a_vm_can_be_required)
{
	AUTO_POLICY struct policy *admin = make_policy(POLICY_GUARDED, NULL, VM);
	AUTO_POLICY struct policy *run = make_policy(POLICY_GUARDED, NULL, "wall=files");
	struct why why;

	CHECK(policy_check_admin(admin, &why) == ERR_REFUSED && strstr(why.text, "under [box]"));
	CHECK(policy_admit(run, admin, &why) == ERR_REFUSED && strstr(why.text, "--wall vm"));
}

Test(admin, a_tunnel_must_look_names_up_where_the_administrators_does)
{
	AUTO_POLICY struct policy *admin =
		make_policy(POLICY_GUARDED,
			    "version = 1\npaths.t = { wireguard = '/a', dns = 'local' }", "via=t");
	AUTO_POLICY struct policy *run = make_policy(POLICY_GUARDED, NULL, "wireguard=/a");
	struct why why;

	CHECK(policy_admit(run, admin, &why) == ERR_REFUSED && strstr(why.text, "dns = \"local\""));
}
