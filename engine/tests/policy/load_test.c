/* Files and flags: what loads, what is refused and how, and the effective policy. */
#include "policy/presets.h"
#include "tests/support/policy.h"

#define V "version = 1\n"

static void expect_refusal(const char *file, const char *flags, const char *start)
{
	struct why why;
	AUTO_POLICY struct policy *policy = try_policy(POLICY_GUARDED, file, flags, &why);

	cr_expect_null(policy, "%s", start);
	cr_expect(strncmp(why.text, start, strlen(start)) == 0, "wanted %s\ngot %s", start,
		  why.text);
	cr_expect_null(strstr(why.text, "hunter2"), "%s", why.text);
}

static void expect_refusals(const char *const rows[][3], size_t count)
{
	for (size_t i = 0; i < count; i++)
		expect_refusal(rows[i][0], rows[i][1], rows[i][2]);
}

#define REFUSALS(...)                                                 \
	do {                                                          \
		static const char *const rows[][3] = { __VA_ARGS__ }; \
		expect_refusals(rows, COUNT_OF(rows));                \
	} while (0)

static void expect_loads(const char *file, const char *flags)
{
	policy_free(make_policy(POLICY_GUARDED, file, flags));
}

/* clang-format off */
Test(load, refuses_an_unknown_version)
{
	REFUSALS({ "\nversion = 2\nnew_key = 1", "", "p.toml:2: unknown version" },
		 { "version = 0", "", "p.toml:1: unknown version" },
		 { "version = '1'", "", "p.toml:1: unknown version" },
		 { "version = true", "", "p.toml:1: unknown version" },
		 { "", "", "p.toml:1: the version is missing" });
}

Test(load, refuses_an_unknown_key_with_a_suggestion)
{
	REFUSALS({ V "[policy]\nalow = []", "", "p.toml:3: unknown key \"alow\" in [policy]; did you mean \"allow\"?" },
		 { V "[policy]\ndeny-private = true", "", "p.toml:3: unknown key \"deny-private\" in [policy]; did you mean \"deny_private\"?" },
		 { V "[Policy]", "", "p.toml:2: unknown key \"Policy\"; did you mean \"policy\"?" },
		 { V "[path.a]", "", "p.toml:2: unknown key \"path\"; did you mean \"paths\"?" },
		 { "verison = 1", "", "p.toml:1: unknown key \"verison\"; did you mean \"version\"?" },
		 { V "zzz = 1", "", "p.toml:2: unknown key \"zzz\"; the keys here are version, name, policy, network, " },
		 { V "allow = []", "", "p.toml:2: unknown key \"allow\"; it belongs under [policy]" },
		 { V "[network]\nurl = ''", "", "p.toml:3: unknown key \"url\" in [network]; it belongs under [paths.NAME]" },
		 { "[policy]\n" V, "", "p.toml:2: unknown key \"version\" in [policy]; it belongs at the top" },
		 { V "[network]\nzzz = 1", "", "p.toml:3: unknown key \"zzz\" in [network]; the keys here are via, forward, publish, synthetic_addresses" },
		 { V "'' = {}", "", "p.toml:2: unknown key \"\"" },
		 { V "[policy]\n\"allow\\u0000\" = []", "", "p.toml:3: unknown key \"allow?\"" },
		 { V "[policy]\nrelative_to = 1", "", "p.toml:3: unknown key \"relative_to\" in [policy]; it belongs at the top" },
		 { V "zzz = 1", "", "p.toml:2: unknown key \"zzz\"; the keys here are version, name, policy, network, secrets, requests, commands, wall, box, limits, paths, relative_to" },
		 { V "box.forward = []", "", "p.toml:2: unknown key \"forward\" in [box]; it belongs under [network]" },
		 { V "policy.memory = 1", "", "p.toml:2: unknown key \"memory\" in [policy]; it belongs under [limits]" },
		 { V "policy.bind = []", "", "p.toml:2: unknown key \"bind\" in [policy]; it belongs under [secrets]" },
		 { V "[effective]", "", "p.toml:2: [effective] appears only" });
}

Test(load, refuses_a_wrong_type_or_value)
{
	REFUSALS({ V "policy = 1", "", "p.toml:2: this is a whole number, but must be a table; write [policy]" },
		 { V "[[policy]]", "", "p.toml:2: this is a list, but must be a table" },
		 { V "paths = []", "", "p.toml:2: this is a list, but must be a table" },
		 { V "[paths]\nurl = ''", "", "p.toml:3: this is a string, but must be a table; write [paths.NAME]" },
		 { V "policy.allow = 'a.test'", "", "p.toml:2: allow must be a list of rules" },
		 { V "policy.allow = [\n'a.test',\n7]", "", "p.toml:4: allow must be a list of rules" },
		 { V "policy.allow = [\n'a.test',\n'*a']", "", "p.toml:4: the rule \"*a\" can never apply" },
		 { V "policy.allow = [\"a.test\\u0000\"]", "", "p.toml:2: a value cannot hold" },
		 { V "policy.deny_private = 'no'", "", "p.toml:2: deny_private must be true or false" },
		 { V "policy.default = 'Deny'", "", "p.toml:2: unknown value \"Deny\" for default; write \"deny\" or \"allow\"" },
		 { NULL, "wall=", "--wall: unknown value \"\" for wall; write \"none\" or \"net\"" },
		 { NULL, "wall=jail", "--wall: unknown value \"jail\"" },
		 { V "policy.ports = []", "", "p.toml:2: ports must be \"any\" or a list" },
		 { V "policy.ports = { a = 1 }", "", "p.toml:2: ports must be" },
		 { V "policy.ports = 'all'", "", "p.toml:2: ports must be" },
		 { V "policy.ports = [-1]", "", "p.toml:2: a port is a number" },
		 { V "policy.presets = ['pipy1']", "", "p.toml:2: unknown preset \"pipy1\"; `postern presets`" },
		 { NULL, "preset=githb", "--preset: unknown preset \"githb\"; did you mean \"github\"?" },
		 { NULL, "host-address=a.test", "--host-address: \"a.test\" is not an IP address" },
		 { NULL, "host-address=1.0.0.0/8", "--host-address: \"1.0.0.0/8\" is not" },
		 { V "name = \"a\\u001f\"", "", "p.toml:2: name must be UTF-8 with no control" },
		 { V "name = \"a\\u007f\"", "", "p.toml:2: name must be UTF-8 with no control" },
		 { NULL, "ca=\xff", "--ca: ca must be UTF-8" },
		 { V "policy.upload_limits = []", "", "p.toml:2: upload_limits must be a table" },
		 { V "[policy.upload_limits]\na.test = 1", "", "p.toml:3: upload_limits must be a table of sizes with each rule in quotes" },
		 { V "[policy.upload_limits]\na = 1\nA = 2", "", "p.toml:4: \"a\" already has a limit on line 3" },
		 { NULL, "upload-limit=a.test", "--upload-limit: write RULE=SIZE" },
		 { NULL, "upload-limit=*=1", "--upload-limit: the rule" },
		 { NULL, "upload-limit=a.test=1.5MiB", "--upload-limit: a size is" },
		 { NULL, "upload-limit=a.test=10M", "--upload-limit: a size is" },
		 { NULL, "upload-limit=a.test=MiB", "--upload-limit: a size is" },
		 { NULL, "upload-limit=a.test=8388608TiB", "--upload-limit: a size is" });
}

Test(load, refuses_a_rule_that_a_deny_rule_wholly_covers)
{
	REFUSALS({ V "policy.deny = ['*.test']\npolicy.allow = [\n'a.test']", "",
		   "p.toml:4: the rule \"a.test\" can never apply: the deny rule \"*.test\" covers it" },
		 { V "policy.deny = ['a.test']", "allow=a.test:22", "--allow: the rule \"a.test:22\" can never" },
		 { NULL, "deny=a.test:80 deny=a.test:443 allow=a.test", "--allow: the rule \"a.test\" can never" },
		 { NULL, "deny=a.test:* allow=a.test:*", "--allow: the rule" },
		 { NULL, "deny=44.0.0.0/8 allow=b.test allow=44.1.0.0/16", "--allow: the rule" },
		 { NULL, "deny=a.test allow-private=a.test", "--allow-private: the rule" },
		 { NULL, "deny=a.test upload-limit=a.test=1", "--upload-limit: the rule" },
		 { V "policy.deny = ['a']\npaths.o = { url = 'http://p', direct = ['a'] }", "via=o", "p.toml:3: the rule" });
	expect_loads(NULL, "deny=a.test:80 allow=a.test");
	expect_loads(NULL, "deny=a.test:443 allow=a.test");
	expect_loads(NULL, "deny=a.test:80 deny=a.test:443 allow=a.test:22 allow=a.test:* allow-private=a.test");
	expect_loads(V "policy.ports = 'any'", "deny=a.test:80 deny=a.test:443 allow=a.test");
	expect_loads(V "policy.allow = ['a.test']", "deny=a.test");
	expect_loads(NULL, "preset=pypi deny=pypi.org");
}

Test(load, remote_dns_refuses_a_policy_that_needs_addresses)
{
	REFUSALS({ NULL, "proxy=socks5h://p.test default=allow", "--proxy: this path resolves names at its exit" },
		 { V "\n[paths.o]\nurl = 'socks5://p.test'", "via=o default=allow", "p.toml:3: this path resolves names" },
		 { V "policy.deny = ['a.test',\n'44.0.0.1']", "proxy=http://p.test", "p.toml:3: the deny rule \"44.0.0.1\" needs the addresses" });
	expect_loads(NULL, "proxy=socks5://p.test default=allow deny=44.0.0.1");
	expect_loads(NULL, "proxy=socks5h://p.test default=allow no-deny-private deny=*.test");
	expect_loads(V "paths.o = { url = 'socks5h://p.test', dns = 'local' }", "via=o default=allow");
}

Test(load, refuses_a_bad_path_and_never_quotes_its_password)
{
	REFUSALS({ NULL, "proxy=https://u:hunter2@p.test", "--proxy: a proxy's URL starts with" },
		 { NULL, "proxy=u:hunter2@p.test:1", "--proxy: a proxy's URL starts with" },
		 { NULL, "proxy=http://u:hunter2", "--proxy: the proxy's URL has a bad host or port" },
		 { NULL, "proxy=http://u:hunter2@", "--proxy: the proxy's URL has a bad host or port" },
		 { NULL, "proxy=http://u:hunter2@p.test/x", "--proxy: a proxy's URL ends at its port" },
		 { NULL, "proxy=http://p.test?", "--proxy: a proxy's URL ends at its port" },
		 { NULL, "proxy=http://p.test#", "--proxy: a proxy's URL ends at its port" },
		 { NULL, "proxy=http://u:hunter2%4@p.test", "--proxy: in a proxy's user or password" },
		 { NULL, "proxy=http://u:hunter2%g0@p.test", "--proxy: in a proxy's user or password" },
		 { NULL, "proxy=http://u:hunter2%0g@p.test", "--proxy: in a proxy's user or password" },
		 { NULL, "proxy=http://u%00:hunter2@p.test", "--proxy: a proxy's user or password cannot" },
		 { NULL, "proxy=http://:hunter2@p.test", "--proxy: the proxy's URL has no user" },
		 { NULL, "proxy=http://u%3a:hunter2@p.test", "--proxy: the user of an HTTP proxy" },
		 { NULL, "via=http://u:hunter2@p.test", "--via: a path's name is" },
		 { NULL, "via=", "--via: a path's name is" },
		 { NULL, "allow=http://u:hunter2@p.test", "--allow: the rule \"...@p.test\"" },
		 { NULL, "via=direct proxy=http://p.test", "--proxy and --via each choose" },
		 { NULL, "via=office", "--via: unknown path \"office\"; add [paths.office]" },
		 { V "network.via = 'ofice'\npaths.office.url = 'http://p'", "", "p.toml:2: unknown path \"ofice\"; did you mean \"office\"?" },
		 { V "paths.o.url = http://u:hunter2@p.test", "", "p.toml:2: this value is not" },
		 { V "paths.o.url = 'http://u:hunter2@p.test", "", "p.toml:2: a string is not closed" },
		 { V "paths.o.password = 'hunter2'", "", "p.toml:2: unknown key \"password\" in [paths.NAME]" },
		 { V "paths.o.password_env = 'hunter2!'", "", "p.toml:2: password_env is the name" },
		 { V "paths.o.password_env = '2hunter2'", "", "p.toml:2: password_env is the name" },
		 { V "paths.o.password_env = 'A-B'", "", "p.toml:2: password_env is the name" },
		 { V "paths.o = { url = 'http://p', wireguard = 'a' }", "", "p.toml:2: [paths.o] has both wireguard and" },
		 { V "paths.o = { password_env = 'P', wireguard = 'a' }", "", "p.toml:2: [paths.o] has both wireguard and" },
		 { V "paths.o.wireguard = ''", "", "p.toml:2: give the name of a wg-quick file" },
		 { NULL, "wireguard=[interface]hunter2", "--wireguard: give the name of a wg-quick file" },
		 { NULL, "wireguard=a\nhunter2", "--wireguard: give the name of a wg-quick file" },
		 { NULL, "wireguard=\xff", "--wireguard: the file's name must be UTF-8" },
		 { NULL, "wireguard=a proxy=http://p", "--proxy: --proxy and --wireguard each choose" },
		 { NULL, "proxy=http://p wireguard=a", "--wireguard: --proxy and --wireguard each choose" },
		 { NULL, "via=direct wireguard=a", "--wireguard and --via each choose" },
		 { NULL, "via=o", "--via: unknown path \"o\"" },
		 { NULL, "proxy=http://p.test/x", "--proxy: a proxy's URL ends at its port" },
		 { V "[paths.o]", "", "p.toml:2: [paths.o] has no url" },
		 { V "[paths.direct]", "", "p.toml:2: \"direct\" means no proxy" },
		 { V "[paths.'a b']", "", "p.toml:2: a path's name is" },
		 { V "paths.o = { url = 'http://u:hunter2@p', password_env = 'P' }", "", "p.toml:2: [paths.o] has a password in its url and" },
		 { V "paths.o = { url = 'http://p', password_env = 'P' }", "", "p.toml:2: [paths.o] has a password_env but no user" });
}

Test(load, refuses_openings_that_could_not_work)
{
	REFUSALS({ NULL, "wall=none forward=1", "--forward: forward does nothing with the wall \"none\"" },
		 { NULL, "wall=none default=ask", "--default: the default \"ask\" needs a wall" },
		 { V "network.publish = [1]", "wall=none", "p.toml:2: publish does nothing" },
		 { V "wall.kind = 'none'", "allow-unix-sockets", "--allow-unix-sockets: allow_unix_sockets does nothing" },
		 { NULL, "forward=2 publish=1 publish=2", "--publish: port 2 is both forwarded and published" },
		 { NULL, "forward=53", "--forward: Postern itself listens on port 53" },
		 { NULL, "forward=1080", "--forward: Postern itself" },
		 { NULL, "publish=3128", "--publish: Postern itself" },
		 { NULL, "publish=3129", "--publish: Postern itself" },
		 { NULL, "forward=53:1", "--forward: Postern itself listens on port 53" },
		 { NULL, "publish=1:53", "--publish: Postern itself listens on port 53" },
		 { NULL, "forward=1:2 forward=1:3", "--forward: the job's port 1 leads to port 2" },
		 { NULL, "forward=x:1", "--forward: a port is a number from 1 to 65535; write [PORT:]HOST_PORT," },
		 { NULL, "publish=1:x", "--publish: a port is a number from 1 to 65535; write [HOST_PORT:]PORT," },
		 { NULL, "publish=1:2:3", "--publish: a port is" },
		 { NULL, "publish=1:2 publish=1:3", "--publish: the host's port 1 leads to port 2" });
	expect_loads(NULL, "forward=1:53 publish=3128:2 wall=net default=ask");
	expect_loads(NULL, "wall=none");
}
/* clang-format on */

Test(load, numbers_have_limits)
{
	static const struct {
		const char *key;
		long long least, most;
	} rows[] = { { "connections", 1, 1000000 },
		     { "names", 1, 65000 },
		     { "handshake_seconds", 1, 3600 },
		     { "timeout", 0, 1000000000 },
		     { "record", 1024, INT64_MAX } };

	for (size_t i = 0; i < 4 * COUNT_OF(rows); i++) {
		const long long inside = i % 2 ? rows[i / 4].most : rows[i / 4].least;
		const bool outside = i % 4 >= 2 && inside != INT64_MAX;
		AUTO_BUF struct buf file = { 0 };

		buf_addf(&file, V "limits.%s = %lld", rows[i / 4].key,
			 inside + (!outside ? 0
				   : i % 2  ? 1
					    : -1));
		if (outside)
			expect_refusal(buf_text(&file), "", "p.toml:2: ");
		else
			expect_loads(buf_text(&file), "");
	}
}

Test(load, counts_and_lengths_have_limits)
{
	static const struct {
		const char *before, *item, *after, *refusal; /* '#' in an item is its number */
		unsigned most;
	} rows[] = {
		{ "network.forward = [1,", "#,", "]", "at most 16 ports", 16 },
		{ "network.publish = [", "#,", "]", "publish holds at most 16 ports", 16 },
		{ "policy.ports = [1,", "#,", "]", "at most 16 ports", 16 },
		{ "[policy.upload_limits]\n", "h# = 1\n", "", "at most 64 upload limits", 64 },
		{ "[paths]\n", "p#.url = 'http://p'\n", "", "at most 64 paths", 64 },
		{ "secrets.ca = ['1',", "'#',", "]", "at most 1024 items", 1024 },
		{ "name = ' ", "~", "'", "at most 127 bytes", 126 },
		{ "paths.", "-", ".url = 'http://p'", "1 to 63", 63 },
		{ "paths.o.url = 'http://", "u", "@p'", "at most 255 bytes", 255 },
		{ "paths.o.url = 'http://u:", "%41", "@p'", "at most 255 bytes", 255 },
	};

	for (size_t i = 0; i < 2 * COUNT_OF(rows); i++) {
		const char *item = rows[i / 2].item, *mark = strchr(item, '#');
		AUTO_BUF struct buf file = { 0 };
		struct why why;

		buf_addf(&file, V "%s", rows[i / 2].before);
		for (unsigned n = 1; n <= rows[i / 2].most + i % 2; n++) {
			if (mark)
				buf_addf(&file, "%.*s%u", (int)(mark - item), item, n);
			buf_add_text(&file, mark ? mark + 1 : item);
		}
		buf_add_text(&file, rows[i / 2].after);

		AUTO_POLICY struct policy *policy =
			try_policy(POLICY_OPEN, buf_text(&file), "", &why);

		cr_expect_eq(policy == NULL, i % 2, "%s: %s", rows[i / 2].before, why.text);
		if (!policy)
			EXPECT_HAS(why.text, rows[i / 2].refusal);
	}
}

Test(load, sizes_take_units)
{
	static const struct {
		const char *text;
		uint64_t bytes;
	} rows[] = { { "0", 0 },
		     { "0x10", 16 },
		     { "'7 b'", 7 },
		     { "'7'", 7 },
		     { "'2KB'", 2000 },
		     { "'2MB'", 2000000 },
		     { "'2GB'", 2000000000 },
		     { "'2TB'", 2000000000000 },
		     { "'2kib'", 2048 },
		     { "'10 MiB'", 10 << 20 },
		     { "'1GiB'", 1 << 30 },
		     { "'8388607TiB'", 8388607ULL << 40 } };

	for (size_t i = 0; i < COUNT_OF(rows); i++) {
		AUTO_BUF struct buf file = { 0 };

		buf_addf(&file, V "policy.upload_limits.a = %s", rows[i].text);

		AUTO_POLICY struct policy *policy = make_policy(POLICY_OPEN, buf_text(&file), "");

		cr_expect_eq(policy->upload_limits[0].bytes, rows[i].bytes, "%s", rows[i].text);
	}
}

Test(load, defaults)
{
	AUTO_POLICY struct policy *policy = make_policy(POLICY_GUARDED, NULL, "");
	const struct limits limits = { .connections = 16384,
				       .names = 65000,
				       .handshake_seconds = 30,
				       .record_bytes = 1 << 30 };

	cr_expect_arr_eq(&policy->limits, &limits, sizeof limits);
	cr_expect(policy->wall == WALL_UNSTATED && policy->path.kind == PATH_DIRECT);
	cr_expect_str_eq(policy->path.name, "direct");
	cr_expect(!policy->allow_ech && !policy->allow_unix_sockets &&
		  !policy->password_files.count);
}

static const char paths_file[] =
	V "network.via = 'a'\n"
	  "paths.a.url = 'SOCKS5://us%3Aer:p@s/:%2f%F0@[3000::1]/'\n"
	  "paths.b = { url = 'http://u@P.test', dns = 'local', password_env = 'B_1' }";

Test(load, chooses_one_path_and_remembers_all_passwords)
{
	AUTO_POLICY struct policy *a = make_policy(POLICY_OPEN, paths_file, "");
	AUTO_POLICY struct policy *b = make_policy(POLICY_OPEN, paths_file, "via=b");
	AUTO_POLICY struct policy *direct = make_policy(POLICY_OPEN, paths_file, "via=direct");
	AUTO_POLICY struct policy *flag = make_policy(
		POLICY_OPEN, paths_file, "proxy=http://old:old@q proxy=socks5h://n@q:9");

	cr_expect(a->path.kind == PATH_SOCKS5 && a->path.remote_dns && a->path.proxy.port == 1080);
	cr_expect_str_eq(a->path.user, "us:er");
	cr_expect_str_eq(a->path.password, "p@s/:/\xf0");
	cr_expect(b->path.kind == PATH_HTTP && !b->path.remote_dns && b->path.proxy.port == 80);
	cr_expect_str_eq(b->path.password_env, "B_1");
	cr_expect(direct->path.kind == PATH_DIRECT && direct->password_files.count == 1);
	cr_expect(direct->password_variables.count == 1 &&
		  strings_has(&direct->password_variables, "B_1"));
	cr_expect_str_eq(flag->path.name, "proxy");
	cr_expect_str_eq(flag->path.user, "n");
	cr_expect(flag->path.remote_dns && flag->path.proxy.port == 9 && !flag->path.password[0]);
}

Test(load, every_preset_has_rules_that_parse)
{
	const struct preset *preset;
	size_t count = 0;

	for (; (preset = preset_at(count)); count++) {
		AUTO_STRINGS struct strings listing = { 0 }, rules = { 0 };
		AUTO_BUF struct buf flags = { 0 };
		struct why why;

		buf_addf(&flags, "preset=%s preset=%s", preset->name, preset->name);

		AUTO_POLICY struct policy *policy =
			make_policy(POLICY_GUARDED, NULL, buf_text(&flags));

		cr_assert_eq(policy_list_preset_rules(policy, &listing), ERR_NONE);
		cr_assert(listing.count > 0 && policy->presets.count == 1);
		for (size_t i = 0; i < listing.count; i++)
			cr_expect_eq(ask(policy, strchr(listing.items[i], '=') + 1, NULL).step, 4);
		cr_expect_eq(preset_expand(preset, NULL, &why, &rules),
			     preset->rules ? ERR_NONE : ERR_REFUSED);
		cr_expect_eq(rules.count, preset->rules ? listing.count : 0);
		cr_expect_eq(policy->placeholders_in_bodies,
			     strstr("claude-code codex gemini", preset->name) != NULL);
	}
	cr_expect_eq(count, 14);
}

Test(load, lists_the_protections_that_are_off)
{
	static const struct {
		enum policy_mode mode;
		const char *flags, *want;
	} rows[] = {
		{ POLICY_GUARDED, "", "" },
		{ POLICY_GUARDED, "no-deny-private allow-ech", "deny_private ech_refusal " },
		{ POLICY_GUARDED, "wall=none", "wall " },
		{ POLICY_GUARDED, "no-deny-private proxy=http://p",
		  "deny_private floor_beyond_typed_addresses " },
		{ POLICY_GUARDED, "wall=files root live include=a allow-unix-sockets",
		  "unix_sockets no_capabilities credential_files held_changes " },
		{ POLICY_GUARDED, "proxy=http://p", "floor_beyond_typed_addresses " },
		{ POLICY_OPEN, "deny-private default=deny proxy=socks5://p", "" },
		{ POLICY_OPEN, "proxy=http://p",
		  "default_deny name_check deny_private metadata_floor " },
	};

	for (size_t i = 0; i < COUNT_OF(rows); i++) {
		AUTO_POLICY struct policy *policy = make_policy(rows[i].mode, NULL, rows[i].flags);
		AUTO_STRINGS struct strings off = { 0 };
		AUTO_BUF struct buf got = { 0 };

		cr_assert_eq(policy_list_off(policy, &off), ERR_NONE);
		for (size_t n = 0; n < off.count; n++)
			buf_addf(&got, "%s ", off.items[n]);
		cr_expect_str_eq(buf_text(&got), rows[i].want);
	}
}

static struct policy *round_trip(const struct policy *policy, struct buf *written)
{
	AUTO_BUF struct buf again = { 0 };
	struct policy *loaded;
	struct why why;

	policy_write(policy, written);
	cr_assert_eq(policy_load_effective(buf_view(written), &why, &loaded), ERR_NONE, "%s",
		     why.text);
	policy_write(loaded, &again);
	cr_expect_str_eq(buf_text(written), buf_text(&again));
	return loaded;
}

Test(effective, holds_all_that_decides_and_no_password)
{
	AUTO_POLICY struct policy *policy = make_policy(
		POLICY_GUARDED,
		V "name = 'a \"b\"'\n[policy]\nallow = ['a.test', 'b.test']\nports = [443, 8443]\n"
		  "upload_limits = { 'B.test' = 1, 'c.test' = 2 }\n[limits]\nnames = 9\nrecord = "
		  "'1MiB'\n"
		  "[paths.o]\nurl = 'socks5://name:hunter2@[3000::1]:7'\ndirect = ['b.test']",
		"via=o deny=a.test preset=npm preset=codex upload-limit=b.test=3 forward=7 "
		"publish=8 "
		"wall=net allow-unix-sockets timeout=5 no-deny-private");
	AUTO_BUF struct buf text = { 0 };
	AUTO_POLICY struct policy *loaded = round_trip(policy, &text);
	AUTO_STRINGS struct strings listing = { 0 };
	const struct limits limits = { .connections = 16384,
				       .names = 9,
				       .handshake_seconds = 30,
				       .record_bytes = 1 << 20,
				       .timeout_seconds = 5 };

	cr_expect(!strstr(buf_text(&text), "hunter2") && !strstr(buf_text(&text), "name:"));
	EXPECT_HAS(buf_text(&text), "url = \"socks5h://[3000::1]:7\"\n");
	cr_expect_str_eq(loaded->name, "a \"b\"");
	cr_expect_arr_eq(&loaded->limits, &limits, sizeof limits);
	cr_expect(loaded->wall == WALL_NET && loaded->allow_unix_sockets);
	cr_expect(loaded->forward.items[0].to == 7 && loaded->publish.items[0].to == 8);
	cr_expect(loaded->upload_limit_count == 2 && loaded->upload_limits[0].bytes == 3);
	cr_expect_str_eq(loaded->upload_limits[0].rule, "b.test");
	cr_expect_eq(ask(loaded, "a.test", NULL).step, 1);
	cr_expect_eq(ask(loaded, "169.254.77.77", NULL).step, 3);
	cr_expect(ask(loaded, "b.test:8443", "10.0.0.1").direct);
	cr_expect(ask(loaded, "npm.mirror.test", NULL).check_enforced);
	cr_assert_eq(policy_list_preset_rules(loaded, &listing), ERR_NONE);
	cr_expect(listing.count == 2 && strings_has(&listing, "npm=npm.mirror.test:443"));
}

Test(effective, keeps_the_mode_and_the_kind_of_path)
{
	static const char *const rows[] = { "via=b", "proxy=socks5://u:p@q", "proxy=http://q",
					    "via=direct" };

	for (size_t i = 0; i < COUNT_OF(rows); i++) {
		AUTO_POLICY struct policy *policy = make_policy(POLICY_OPEN, paths_file, rows[i]);
		AUTO_BUF struct buf text = { 0 };
		AUTO_POLICY struct policy *loaded = round_trip(policy, &text);

		cr_expect_eq(ask(loaded, "169.254.77.77", NULL).verdict, VERDICT_ALLOW);
		cr_expect(loaded->path.kind == policy->path.kind &&
			  loaded->path.remote_dns == policy->path.remote_dns);
		cr_expect_str_eq(loaded->path.name, policy->path.name);
	}
}

Test(effective, every_prefix_loads_or_is_refused_with_its_line)
{
	AUTO_POLICY struct policy *policy =
		make_policy(POLICY_GUARDED, V "policy.ports = 'any'", "preset=pypi proxy=http://q");
	AUTO_BUF struct buf text = { 0 };

	policy_free(round_trip(policy, &text));
	for (size_t n = 0; n < text.len; n++) {
		AUTO_POLICY struct policy *loaded = NULL;
		struct why why;

		if (policy_load_effective(cursor_of(buf_text(&text), n), &why, &loaded) == ERR_NONE)
			cr_assert_eq(ask(loaded, "a.test", NULL).verdict, VERDICT_DENY);
		else
			cr_assert(!loaded && strncmp(why.text, "the effective policy:", 21) == 0);
	}
}
