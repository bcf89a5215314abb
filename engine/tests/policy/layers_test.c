/* Several files and flags as one policy, and the texts that are written of it. */
#include "policy/settings/box.h"
#include "policy/settings/setting.h"
#include "tests/support/exact.h"
#include "tests/support/policy.h"

#define V "version = 1\n"

struct layers {
	const char *found, *named, *flag, *value; /* each may be NULL */
	const char *want; /* a part of the effective policy, or the whole refusal */
	enum wall_kind usual;
};

static err_t stack(struct policy *policy, const struct layers *row, struct why *why)
{
	size_t flag = 0;

	if (row->found)
		TRY(policy_read_file(policy, (struct policy_file){ "found", "/f", true, "own" },
				     cursor_of_text(row->found), why));
	if (row->named)
		TRY(policy_read_file(policy, (struct policy_file){ "named", .folder = "/n" },
				     cursor_of_text(row->named), why));
	while (row->flag && strcmp(policy_flag_at(flag)->name, row->flag) != 0)
		flag++;
	if (row->flag)
		TRY(policy_set_flag(policy, policy_flag_at(flag), row->value, why));
	if (row->usual)
		policy_fit_wall(policy, row->usual);
	return policy_finish(policy, NULL, why);
}

static void expect_layers(const struct layers *rows, size_t count)
{
	for (const struct layers *row = rows; row < rows + count; row++) {
		AUTO_POLICY struct policy *policy = policy_new(POLICY_OPEN);
		AUTO_BUF struct buf text = { 0 };
		struct why why;

		if (stack(policy, row, &why) != ERR_NONE) {
			expect_text("a refusal", why.text, row->want);
			continue;
		}
		policy_write(policy, &text);
		expect_part("a policy", buf_text(&text), row->want);
	}
}

#define LAYERS(...)                                                  \
	do {                                                         \
		static const struct layers rows[] = { __VA_ARGS__ }; \
		expect_layers(rows, COUNT_OF(rows));                 \
	} while (0)

/* clang-format off */
Test(layers, only_what_was_asked_for_turns_the_default_to_deny)
{
	LAYERS({ V "policy = { allow = ['a'], presets = ['pypi'], default = 'deny' }", .want = "default = \"allow\"" },
	       { V "policy.allow = ['a']", V "policy.allow = []", .want = "default = \"deny\"" },
	       { V "policy.default = 'allow'", NULL, "allow", "a", .want = "default = \"deny\"" },
	       { V "policy.default = 'deny'", V "policy.default = 'ask'", .want = "default = \"ask\"" },
	       { V "secrets.placeholders_in_bodies = false", NULL, "preset", "codex", .want = "placeholders_in_bodies = false" });
}

Test(layers, a_later_file_replaces_a_path_or_a_limit_and_may_narrow_a_rule)
{
	LAYERS({ V "paths.o.url = 'http://a'", V "paths.o.url = 'http://b'", "via", "o", .want = "url = \"http://b:80\"" },
	       { V "policy.upload_limits.a = 1", V "policy.upload_limits.a = 2", .want = "{ \"a\" = 2 }" },
	       { V "policy.allow = ['a']", V "policy.deny = ['a']", .want = "deny = [\n  \"a\",\n]" },
	       { V "policy.deny = ['a:22']", V "policy.allow = ['a:22']", .want = "deny = [\n  \"a:22\",\n]" },
	       { V "policy.deny = ['a']", NULL, "allow", "a",
		 .want = "--allow: the rule \"a\" can never apply: found:2 denies \"a\", and a deny anywhere wins; narrow that rule, or add --no-config" },
#define COVERED(rule) "the rule \"a\" can never apply: the deny rule \"" rule "\" covers it, and deny rules come first; remove one, or narrow the deny rule"
	       { NULL, V "policy.deny = ['a']", "allow", "a", .want = "--allow: " COVERED("a") },
	       { V "policy = { deny = ['a'], allow = ['a'] }", .want = "found:2: " COVERED("a") },
	       { V "policy.deny = ['a']", V "policy = { deny = ['a:*'], allow = ['a'] }", .want = "named:2: " COVERED("a:*") });
}

Test(layers, a_relative_path_starts_at_a_found_files_folder)
{
	LAYERS({ V "box.read = ['a', '/b', '~/c']", .want = "read = [\"/f/a\", \"/b\", \"~/c\"]" },
	       { V "box.include = ['a']", .want = "include = [\"a\"]" },
	       { V "secrets.bind = ['A=file:k@a', 'B=json:j#f@a', 'C@a', 'D=cmd:x y@a']",
		 .want = "bind = [\"A=file:/f/k@a\", \"B=json:/f/j#f@a\", \"C@a\", \"D=cmd:...@a\"]" },
	       { V "relative_to = 'current'\nbox.read = ['a']", .want = "read = [\"a\"]" },
	       { V, V "box.read = ['a']", .want = "read = [\"a\"]" },
	       { V, V "relative_to = 'file'\nbox.read = ['a']", .want = "read = [\"/n/a\"]" },
	       { V "relative_to = 'home'", .want = "found:2: relative_to must be \"file\" or \"current\"" },
	       { V "own.key = 1\nname = 'n'", .want = "name = \"n\"" });
}

Test(layers, what_stands_under_box_is_left_to_boxes)
{
#define UNDER_BOX V "[box]\nread = ['/a']\nprocesses = 7\nbind = ['A@a']\n"
	LAYERS({ UNDER_BOX, .usual = WALL_FILES, .want = "processes = 7" },
	       { UNDER_BOX, .usual = WALL_NET, .want = "processes = 0" },
	       { UNDER_BOX, .usual = WALL_NET, .want = "\nread = []" },
	       { UNDER_BOX, .usual = WALL_NET, .want = "bind = []" },
	       { UNDER_BOX, NULL, "wall", "files", "processes = 7", WALL_NET },
	       { UNDER_BOX, NULL, "wall", "net", "processes = 0", WALL_FILES },
	       { UNDER_BOX, UNDER_BOX, .usual = WALL_NET, .want = "bind = []" },
	       { V "secrets.bind = ['B@a']", UNDER_BOX, .usual = WALL_NET, .want = "bind = [\"B@a\", \"A@a\"]" },
	       { V "secrets.bind = []", UNDER_BOX, .usual = WALL_NET, .want = "bind = []" },
	       { V "secrets.read_seconds = 5", V "box.read_seconds = 6", .usual = WALL_NET, .want = "bind = []\ninspect" },
	       { V "wall.kind = 'net'", .usual = WALL_FILES, .want = "kind = \"files\"" },
	       { V "wall.kind = 'net'", .usual = WALL_NONE, .want = "kind = \"net\"" },
	       { V "wall.kind = 'none'", .usual = WALL_FILES, .want = "kind = \"none\"" });
}

Test(layers, a_tunnel_has_a_file_and_no_url)
{
	LAYERS({ V "paths.t.wireguard = 'a'", NULL, "via", "t", .want = "[paths.t]\nwireguard = \"/f/a\"\ndns = \"remote\"\n" },
	       { V "paths.t = { wireguard = 'a', dns = 'local' }", NULL, "via", "t", .want = "dns = \"local\"\n" },
	       { NULL, NULL, "wireguard", "a", .want = "[paths.wireguard]\nwireguard = \"a\"\n" },
	       { NULL, NULL, "wireguard", "a", .want = "via = \"wireguard\"\n" });
}

Test(layers, a_character_in_disguise_is_named_once)
{
	LAYERS({ V "policy.default = 'deny\u00a0'",
		 .want = "found:2: unknown value \"deny??\" for default; write \"deny\" or \"allow\" or \"ask\" (there is a no-break space in it; retype that)" },
	       { V "policy.upload_limits.'\u2014,' = 1",
		 .want = "found:2: the rule \"???,\" can never apply: a rule is one host, with no space or comma; give each host its own (there is a long dash in it; retype that)" },
	       { V "requests.deny = ['GET a/\u2014']",
		 .want = "found:2: a request rule with a long dash in it would not match; retype it in ASCII, or percent-encode it" });
}

/* Each key that can be stated, as it is written. */
#define EVERY_KEY                                                                                   \
	V "name = \"n ~\"\n\n[policy]\nallow = [\n  \"a\",\n]\ndeny = [\n  \"b\",\n  \"c\",\n]\n"   \
	"presets = [\"pypi\"]\ndefault = \"ask\"\nports = [1, 2]\ndeny_private = false\n"           \
	"allow_private = [\n  \"d\",\n]\nhost_addresses = [\n  \"44.0.0.1\",\n]\nallow_ech = true\n" \
	"upload_limits = { \"a\" = 1, \"d\" = 2 }\n\n[network]\nvia = \"direct\"\n"                 \
	"forward = [1, \"2:3\"]\npublish = [\"4:5\"]\n"                                             \
	"synthetic_addresses = [\"44.1.0.0/16\", \"3000::/112\"]\n\n[secrets]\nbind = [\"K@a\"]\n"  \
	"read_seconds = 1\nrenew_seconds = 2\ninspect = [\"all\"]\nca = [\"c\", \"d\"]\n"           \
	"placeholders_in_bodies = true\n\n[requests]\nallow = [\"GET a/\"]\ndeny = [\"PUT a/\"]\n\n" \
	"[commands]\ndeny = [\"rm\"]\nallow_piped_downloads = true\n\n[wall]\nkind = \"vm\"\n"      \
	"allow_unix_sockets = true\nallow_user_namespaces = true\naccel = \"auto\"\n"               \
	"launcher = \"qemu\"\nkernel = \"k\"\n\n[box]\nimage = \"i\"\nroot = true\n"                \
	"workspace = \"w\"\nread = [\"r\"]\nread_if_present = [\"p\"]\ncache = [\"c\"]\n"           \
	"env = [\"E\"]\ninclude = [\"i\"]\nexclude = [\"e\"]\nssh_agent = [\"s\"]\ncopy_all = true\n" \
	"live = true\nrm = true\n\n[limits]\nconnections = 1\nnames = 2\nhandshake_seconds = 3\n"   \
	"record = 1024\ntimeout = 4\nprocesses = 5\nmemory = 6\nprocess_memory = 7\ndisk = 8\ncpus = 9\n"

/* A digest of this text is in records, so a new key must not show in it. */
#define NO_KEY                                                                                      \
	V "\n[policy]\nallow = []\ndeny = []\npresets = []\ndefault = \"deny\"\nports = [80, 443]\n" \
	"deny_private = true\nallow_private = []\nhost_addresses = []\nallow_ech = false\n\n"       \
	"[network]\nforward = []\npublish = []\n\n[secrets]\nbind = []\ninspect = []\nca = []\n"    \
	"placeholders_in_bodies = false\n\n[requests]\nallow = []\ndeny = []\n\n[commands]\n"       \
	"deny = []\nallow_piped_downloads = false\n\n[wall]\nallow_unix_sockets = false\n\n[box]\n" \
	"read = []\nread_if_present = []\ncache = []\nenv = []\ninclude = []\nexclude = []\n"       \
	"copy_all = false\nrm = false\n\n[limits]\nconnections = 16384\nnames = 65000\n"            \
	"handshake_seconds = 30\nrecord = 1073741824\ntimeout = 0\nprocesses = 0\nmemory = 0\n"     \
	"process_memory = 0\ndisk = 0\ncpus = 0\n"
/* clang-format on */

static void expect_written(void (*write)(const struct policy *, struct buf *), const char *file,
			   const char *wanted)
{
	AUTO_POLICY struct policy *policy = policy_new(POLICY_GUARDED);
	AUTO_BUF struct buf text = { 0 };
	struct why why;

	expect_true(!policy_read(policy, "p", cursor_of_text(file), &why), why.text);
	write(policy, &text);
	expect_text("the text", buf_text(&text), wanted);
}

Test(layers, each_key_is_written_as_it_is_read)
{
	expect_written(policy_write, EVERY_KEY,
		       EVERY_KEY "\n[effective]\nguarded = true\npypi = [\n]\n");
	expect_written(policy_write, V, NO_KEY "\n[effective]\nguarded = true\n");
	expect_written(policy_write_stated,
		       V "name = 'n'\npolicy = { ports = [1, 1], allow_ech = true }\n"
			 "network.forward = [1, '1:1']\npaths.o.url = 'socks5://u:p@a'",
		       "name = \"n\"\npolicy.ports = [1]\npolicy.allow_ech = true\n"
		       "# Let the job reach this loopback port of the host\nnetwork.forward = [1]\n"
		       "[paths.o]\nurl = \"socks5h://a:1080\"\ndns = \"remote\"\ndirect = []\n");
}

Test(layers, a_block_for_names_is_a_whole_one_that_can_be_captured)
{
	static const struct {
		const char *block;
		bool fits;
	} rows[] = {
		{ "1.0.0.0/16", true },      { "223.0.0.0/16", true },  { "10.0.0.0/16", true },
		{ "100::/112", true },       { "fd00::/112", true },    { "e000::/112", true },
		{ "0.1.0.0/16", false },     { "224.0.0.0/16", false }, { "127.0.0.0/16", false },
		{ "169.254.0.0/16", false }, { "ff::/112", false },     { "fe00::/112", false },
		{ "44.0.0.0/15", false },    { "44.0.0.0/17", false },  { "3000::/16", false },
		{ "44.0.0.0/16:1", false },  { "a.test", false },
	};

	for (size_t i = 0; i < COUNT_OF(rows); i++) {
		AUTO_BUF struct buf file = { 0 }, text = { 0 };
		char four[ADDRESS_TEXT_SIZE], six[ADDRESS_TEXT_SIZE];
		struct why why;

		buf_addf(&file, V "[network]\nsynthetic_addresses = [\"%s\"]\n", rows[i].block);

		AUTO_POLICY struct policy *policy =
			try_policy(POLICY_OPEN, buf_text(&file), "", &why);

		expect_true(rows[i].fits ? !!policy : !!strstr(why.text, "cannot hold"),
			    rows[i].block);
		if (!policy)
			continue;
		policy_write_stated(policy, &text);
		expect_text("stated", buf_text(&text) + strlen("network."),
			    strstr(buf_text(&file), "syn"));

		const struct synthetic_blocks blocks = policy_public_blocks(policy);
		const bool is_six = strchr(rows[i].block, ':');

		address_format(&blocks.ipv4, four);
		address_format(&blocks.ipv6, six);
		expect_part("the block", rows[i].block, is_six ? six : four);
		expect_text("the other", is_six ? four : six,
			    is_six ? "29.19.0.0" : "3000:706f:7374::");
	}
}

Test(layers, files_are_limited_and_one_in_no_folder_anchors_nothing)
{
	AUTO_POLICY struct policy *policy = policy_new(POLICY_OPEN);
	const struct policy_file piped = { "pipe", .found = true };
	struct why why;

	CHECK(policy_read_file(policy, piped, BYTES("relative_to = 'file'"), &why) == ERR_SYNTAX);
	expect_part("a pipe", why.text, "pipe:1: this policy is in no folder");
	CHECK(!policy_read_file(policy, piped, BYTES(V "relative_to = 'current'"), &why));
	while (policy->files.count < 16)
		REQUIRE(!policy_read_file(policy, piped, BYTES(V), &why));
	CHECK(policy_read_file(policy, piped, BYTES(V), &why) == ERR_LIMIT);
}

Test(layers, the_files_and_passwords_of_all_paths_are_known_and_one_password_is_kept)
{
	AUTO_POLICY struct policy *policy = make_policy(
		POLICY_OPEN,
		V "paths = { t.wireguard = 'a', o.url = 'http://u:p@a', n.url = 'http://a' }",
		"wireguard=b wireguard=c");
	AUTO_POLICY struct policy *flag =
		make_policy(POLICY_OPEN, NULL, "proxy=http://old:p@a proxy=http://u:q@a");

	expect_items("tunnels", &policy->wireguard_files, "a|b|c|");
	expect_items("passwords", &policy->password_files, "p.toml|");
	CHECK(policy->path.kind == PATH_WIREGUARD && !policy->path.remote_dns);
	CHECK(!policy->rules->paths[0]->path.remote_dns &&
	      !policy->rules->paths[1]->path.password[0]);
	CHECK(flag->path.password[0] == 'q' && !flag->rules->proxy.path.password[0]);
}

Test(layers, a_decision_names_the_line_or_flag_that_made_it)
{
	static const char *const rows[][2] = {
		{ "a.test", "p.toml:3: " },       { "pypi.org", "p.toml:4: " },
		{ "rubygems.org", "--preset: " }, { "10.0.0.1", "p.toml:5: " },
		{ "b.test", "--default: " },
	};
	AUTO_POLICY struct policy *policy = make_policy(
		POLICY_OPEN,
		V "[policy]\nallow = ['a.test']\npresets = ['pypi']\ndeny_private = true",
		"preset=rubygems default=deny");

	for (size_t i = 0; i < COUNT_OF(rows); i++) {
		const struct decision decision = ask(policy, rows[i][0], NULL);
		struct why why = { "" };

		CHECK(!policy_blame(decision_origin(policy, &decision), ERR_NONE, &why));
		expect_text(rows[i][0], why.text, rows[i][1]);
	}
}

Test(layers, flags_end_and_each_preset_lists_its_own_rules)
{
	AUTO_POLICY struct policy *policy =
		make_policy(POLICY_OPEN, NULL, "preset=npm preset=codex");
	AUTO_BUF struct buf text = { 0 };
	struct why why = { "as it was" };

	CHECK(policy_blame((struct origin){ 0 }, ERR_LIMIT, &why) == ERR_LIMIT &&
	      why.text[0] == 'a');
	for (size_t i = 0; policy_flag_at(i); i++)
		REQUIRE(policy_flag_at(i)->name && i < POLICY_MAX_SETTINGS);
	policy_write(policy, &text);
	expect_text("presets", strstr(buf_text(&text), "guarded"),
		    "guarded = false\nnpm = [\n  \"npm.mirror.test:443\",\n]\n"
		    "codex = [\n  \"api.openai.com:443\",\n]\n");
}
