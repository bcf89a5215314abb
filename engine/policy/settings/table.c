#include "base/text.h"
#include "policy/commands/commands.h"
#include "policy/presets.h"
#include "policy/secrets/binding.h"
#include "policy/secrets/request_rule.h"
#include "policy/secrets/ssh_target.h"
#include "policy/settings/box.h"
#include "policy/settings/setting.h"

#define FIELD_OF(type, member) .offset = offsetof(type, member), .size = sizeof((type *)0)->member
#define FIELD(member) FIELD_OF(struct policy_rules, member)
#define PATH_FIELD(member) FIELD_OF(struct named_path, member)
#define WORDS(list) .words = (list), .word_count = COUNT_OF(list)
#define NEEDS(wall) .needs = WALL_##wall
#define ADMIN(rule) .admin = ADMIN_##rule
#define OFF(...) .off = { __VA_ARGS__ }
#define OFF_IF_SET(name) OFF({ name, NULL })
#define NO_OFF OFF_IF_SET("")
#define IS_PATH .find_path = whole_text

static const char *const verdicts[] = {
	[DEFAULT_DENY] = "deny", [DEFAULT_ALLOW] = "allow", [DEFAULT_ASK] = "ask"
};
static const char *const walls[] = {
	[WALL_UNSTATED] = "",   [WALL_NONE] = "none", [WALL_NET] = "net",
	[WALL_FILES] = "files", [WALL_VM] = "vm",
};
static const char *const accelerators[] = {
	[ACCEL_UNSTATED] = "", [ACCEL_AUTO] = "auto", [ACCEL_KVM] = "kvm", [ACCEL_TCG] = "tcg"
};
static const char *const launchers[] = {
	[LAUNCHER_UNSTATED] = "", [LAUNCHER_QEMU] = "qemu", [LAUNCHER_FIRECRACKER] = "firecracker"
};
static const char *const resolvers[] = { [DNS_REMOTE] = "remote", [DNS_LOCAL] = "local" };

err_t path_name_check(const char *name, struct why *why)
{
	if (!text_is_word(cursor_of_text(name), "_-") ||
	    strlen(name) >= sizeof((struct path){ 0 }).name)
		return FAIL(why, ERR_SYNTAX,
			    "a path's name is 1 to 63 letters, digits, '-' or '_'; a proxy's URL "
			    "goes in [paths.NAME] or after --proxy");
	return ERR_NONE;
}

static err_t check_variable(const char *name, struct why *why)
{
	if (!text_is_variable_name(cursor_of_text(name)))
		return FAIL(why, ERR_SYNTAX,
			    "password_env is the name of an environment variable, such as "
			    "\"PROXY_PASSWORD\"");
	return ERR_NONE;
}

static err_t check_preset(const char *name, struct why *why)
{
	const struct preset *preset;

	return preset_find(cursor_of_text(name), why, &preset);
}

static const char *whole_text(const char *text)
{
	return text;
}

static bool allows_by_default(const struct policy_rules *rules)
{
	return rules->default_verdict == DEFAULT_ALLOW;
}

static bool allows_private(const struct policy_rules *rules)
{
	return !rules->deny_private;
}

static bool has_no_floor(const struct policy_rules *rules)
{
	return !rules->deny_private && rules->mode != POLICY_GUARDED;
}

static bool floor_sees_no_lookups(const struct policy_rules *rules)
{
	return !has_no_floor(rules) && rules->policy.path.remote_dns;
}

static bool passes_placeholders(const struct policy_rules *rules)
{
	return rules->policy.placeholders_in_bodies && rules->policy.secrets.count > 0;
}

static bool has_no_wall(const struct policy_rules *rules)
{
	return rules->policy.wall == WALL_NONE;
}

/* Rows of one table stay together. Each states ADMIN(), and OFF(), OFF_IF_SET() or NO_OFF. */
/* clang-format off */
static const struct setting settings[] = {
	{ { 0 }, "", "name", &setting_text, FIELD(policy.name), ADMIN(EXEMPT), NO_OFF },

	{ { "allow", "RULE", FLAGS_POLICY,
	    "Allow a name, *.name, address or network, with :PORT if not 80 or 443" },
	  "policy", "allow", &setting_rules, FIELD(allow), ADMIN(DECIDES_TOO), NO_OFF },
	{ { "deny", "RULE", FLAGS_POLICY, "Deny these, whatever else allows them" },
	  "policy", "deny", &setting_rules, FIELD(deny), ADMIN(DECIDES_TOO), NO_OFF },
	{ { "preset", "NAME", FLAGS_POLICY, "Allow the hosts of a preset (see `postern presets`)" },
	  "policy", "presets", &setting_presets, FIELD(policy.presets), .check = check_preset,
	  ADMIN(DECIDES_TOO), NO_OFF },
	{ { "default", "allow|deny|ask", FLAGS_POLICY, "What happens when no rule matches" },
	  "policy", "default", &setting_choice, FIELD(default_verdict), WORDS(verdicts),
	  ADMIN(DECIDES_TOO),
	  OFF({ "default_deny", allows_by_default }, { "name_check", allows_by_default }) },
	{ { 0 }, "policy", "ports", &setting_usual_ports, FIELD(ports),
	  ADMIN(DECIDES_TOO), NO_OFF },
	{ { "deny-private", NULL, FLAGS_POLICY,
	    "Refuse private and special addresses, and this machine's own" },
	  "policy", "deny_private", &setting_boolean, FIELD(deny_private), .flag_means = "true",
	  ADMIN(DECIDES_TOO),
	  OFF({ "deny_private", allows_private }, { "metadata_floor", has_no_floor }) },
	{ { "no-deny-private", NULL, FLAGS_POLICY, "Do not refuse them" },
	  "policy", NULL, &setting_boolean, FIELD(deny_private), .flag_means = "false",
	  ADMIN(DECIDES_TOO), NO_OFF },
	{ { "allow-private", "RULE", FLAGS_POLICY,
	    "Exempt these from --deny-private; they still need an allow rule" },
	  "policy", "allow_private", &setting_rules, FIELD(allow_private),
	  ADMIN(DECIDES_TOO), NO_OFF },
	{ { "host-address", "ADDRESS", FLAGS_POLICY,
	    "Count this address as the machine's own, as behind NAT" },
	  "policy", "host_addresses", &setting_addresses, FIELD(host_addresses),
	  ADMIN(DECIDES_TOO), NO_OFF },
	{ { "allow-ech", NULL, FLAGS_POLICY,
	    "Let Encrypted ClientHello pass the name check (browsers send it)" },
	  "policy", "allow_ech", &setting_boolean, FIELD(policy.allow_ech), .flag_means = "true",
	  ADMIN(GRANTS), OFF_IF_SET("ech_refusal") },
	{ { "upload-limit", "RULE=SIZE", FLAGS_POLICY,
	    "Cap what the run sends to these hosts, as in example.com=10MiB" },
	  "policy", "upload_limits", &setting_upload_limits, FIELD(policy.upload_limits),
	  ADMIN(CAPS_UPLOADS), NO_OFF },

	{ { "proxy", "URL", FLAGS_PATH, "Go out through a socks5://, socks5h:// or http:// proxy" },
	  "network", NULL, &setting_proxy, FIELD(proxy), ADMIN(SAME_PATH), NO_OFF },
	{ { "wireguard", "FILE", FLAGS_PATH, "Go out through the tunnel of this wg-quick file" },
	  "network", NULL, &setting_wireguard, FIELD(proxy), ADMIN(SAME_PATH), NO_OFF },
	{ { "via", "NAME", FLAGS_PATH, "Go out through a path of the policy file, or \"direct\"" },
	  "network", "via", &setting_text, FIELD(via), .check = path_name_check,
	  ADMIN(SAME_PATH), OFF({ "floor_beyond_typed_addresses", floor_sees_no_lookups }) },
	{ { "forward", "[PORT:]HOST_PORT", FLAGS_PATH,
	    "Let the job reach this loopback port of the host" },
	  "network", "forward", &setting_door_ports, FIELD(policy.forward),
	  NEEDS(NET), ADMIN(LISTS_PORTS), NO_OFF },
	{ { "publish", "[HOST_PORT:]PORT", FLAGS_PATH,
	    "Let the host reach this loopback port of the job" },
	  "network", "publish", &setting_door_ports, FIELD(policy.publish),
	  NEEDS(NET), ADMIN(LISTS_PORTS), NO_OFF },
	{ { 0 }, "network", "synthetic_addresses", &setting_blocks, FIELD(policy.synthetic),
	  .omitted_if_unset = true, NEEDS(NET), ADMIN(CANNOT_STATE), NO_OFF },

	{ { "secret", "NAME=SOURCE@HOST", FLAGS_SECRETS,
	    "Give the job a placeholder; swap in env:VAR, file:PATH, json:PATH#FIELD or cmd:COMMAND for HOST" },
	  "secrets", "bind", &setting_strings, FIELD(policy.secrets),
	  .check = secret_binding_check, .find_path = secret_binding_path,
	  .withhold = secret_binding_withhold, .also_under_box = true, ADMIN(CANNOT_STATE), NO_OFF },
	{ { 0 }, "secrets", "read_seconds", &setting_number, FIELD(policy.secret_read_seconds),
	  .least = 1, .most = 3600, .omitted_if_unset = true, .also_under_box = true,
	  ADMIN(CANNOT_STATE), NO_OFF },
	{ { 0 }, "secrets", "renew_seconds", &setting_number, FIELD(policy.secret_renew_seconds),
	  .least = 1, .most = 1000000000, .omitted_if_unset = true, .also_under_box = true,
	  ADMIN(CANNOT_STATE), NO_OFF },
	{ { "inspect", "HOST|all", FLAGS_SECRETS, "Read TLS to this host too" },
	  "secrets", "inspect", &setting_strings, FIELD(policy.inspect),
	  .check = secret_inspect_check, ADMIN(CANNOT_STATE), NO_OFF },
	{ { "ca", "FILE", FLAGS_SECRETS, "Trust these roots too, in the doors and in the job" },
	  "secrets", "ca", &setting_strings, FIELD(policy.ca_files), IS_PATH,
	  ADMIN(CANNOT_STATE), NO_OFF },
	{ { "placeholders-in-bodies", NULL, FLAGS_SECRETS,
	    "Let placeholders, never values, pass in request bodies" },
	  "secrets", "placeholders_in_bodies", &setting_boolean,
	  FIELD(policy.placeholders_in_bodies), .flag_means = "true", .also_under_box = true,
	  ADMIN(CANNOT_STATE), OFF({ "placeholder_refusal_in_bodies", passes_placeholders }) },

	{ { "allow-request", "RULE", FLAGS_SECRETS,
	    "Allow only such requests to a host: 'GET HOST/PATH/*'" },
	  "requests", "allow", &setting_strings, FIELD(policy.allow_requests),
	  .check = request_rule_check, ADMIN(CANNOT_STATE), NO_OFF },
	{ { "deny-request", "RULE", FLAGS_SECRETS, "Refuse such requests" },
	  "requests", "deny", &setting_strings, FIELD(policy.deny_requests),
	  .check = request_rule_check, ADMIN(CANNOT_STATE), NO_OFF },

	{ { 0 }, "commands", "deny", &setting_strings, FIELD(deny_commands),
	  .check = command_pattern_check, ADMIN(DECIDES_TOO), NO_OFF },
	{ { 0 }, "commands", "allow_piped_downloads", &setting_boolean,
	  FIELD(allow_piped_downloads), ADMIN(DECIDES_TOO), OFF_IF_SET("piped_download_refusal") },

	{ { "wall", "none|net|files|vm", FLAGS_WALL, "The wall; \"none\" only sets proxy variables" },
	  "wall", "kind", &setting_choice, FIELD(policy.wall), WORDS(walls),
	  ADMIN(WEAKEST_WALL), OFF({ "wall", has_no_wall }) },
	{ { "allow-unix-sockets", NULL, FLAGS_WALL, "Let the job reach the host's Unix sockets" },
	  "wall", "allow_unix_sockets", &setting_boolean, FIELD(policy.allow_unix_sockets),
	  .flag_means = "true",
	  NEEDS(NET), ADMIN(GRANTS), .refused_as = "--allow-unix-sockets",
	  OFF_IF_SET("unix_sockets") },
	{ { "allow-user-namespaces", NULL, FLAGS_WALL,
	    "Let the job make user namespaces, as Chromium's sandbox does" },
	  "wall", "allow_user_namespaces", &setting_boolean, FIELD(policy.allow_user_namespaces),
	  .flag_means = "true", .omitted_if_unset = true,
	  NEEDS(NET), ADMIN(GRANTS), .refused_as = "--allow-user-namespaces",
	  OFF_IF_SET("user_namespace_refusal") },
	{ { "accel", "auto|kvm|tcg", FLAGS_WALL, "How a VM runs; \"tcg\" is slow software emulation" },
	  "wall", "accel", &setting_choice, FIELD(policy.vm.accel), WORDS(accelerators),
	  NEEDS(VM), ADMIN(PINS), NO_OFF },
	{ { "launcher", "qemu|firecracker", FLAGS_WALL, "What runs a VM (default: qemu)" },
	  "wall", "launcher", &setting_choice, FIELD(policy.vm.launcher), WORDS(launchers),
	  NEEDS(VM), ADMIN(PINS), NO_OFF },
	{ { "kernel", "FILE", FLAGS_WALL, "Boot a VM from this kernel" },
	  "wall", "kernel", &setting_text, FIELD(policy.vm.kernel), .check = box_check_path,
	  IS_PATH, NEEDS(VM), ADMIN(PINS), NO_OFF },

	{ { "image", "REF", FLAGS_BOX, "Run in this container image, in place of the host's system" },
	  "box", "image", &setting_text, FIELD(policy.box.image),
	  NEEDS(FILES), ADMIN(CANNOT_STATE), NO_OFF },
	{ { "root", NULL, FLAGS_BOX, "Be root on the image, so that packages can be installed" },
	  "box", "root", &setting_boolean, FIELD(policy.box.root), .flag_means = "true",
	  .omitted_if_unset = true,
	  NEEDS(FILES), ADMIN(GRANTS), .refused_as = "--root", OFF_IF_SET("no_capabilities") },
	{ { "workspace", "DIR", FLAGS_BOX, "The folder to work on (default: the current one)" },
	  "box", "workspace", &setting_text, FIELD(policy.box.workspace), .check = box_check_path,
	  IS_PATH, NEEDS(FILES), ADMIN(CANNOT_STATE), NO_OFF },
	{ { "read", "PATH", FLAGS_BOX, "Show this file or folder too, read-only" },
	  "box", "read", &setting_strings, FIELD(policy.box.read), .check = box_check_path,
	  IS_PATH, NEEDS(FILES), ADMIN(CANNOT_STATE), NO_OFF },
	{ { 0 }, "box", "read_if_present", &setting_strings, FIELD(policy.box.read_if_present),
	  .check = box_check_path, IS_PATH, NEEDS(FILES), ADMIN(CANNOT_STATE), NO_OFF },
	{ { "cache", "PATH", FLAGS_BOX, "Keep this file or folder between the workspace's boxes" },
	  "box", "cache", &setting_strings, FIELD(policy.box.cache), .check = box_check_path,
	  IS_PATH, NEEDS(FILES), ADMIN(CANNOT_STATE), NO_OFF },
	{ { "env", "NAME[=VALUE]", FLAGS_BOX, "Pass this variable in, or set it" },
	  "box", "env", &setting_variables, FIELD(policy.box.env),
	  NEEDS(FILES), ADMIN(CANNOT_STATE), NO_OFF },
	{ { "include", "PATTERN", FLAGS_BOX, "Let these credential files of the workspace in" },
	  "box", "include", &setting_strings, FIELD(policy.box.include), .check = box_check_path,
	  NEEDS(FILES), ADMIN(CANNOT_STATE), OFF_IF_SET("credential_files") },
	{ { "exclude", "PATTERN", FLAGS_BOX, "Leave these files of the workspace, or ~/PATH, out" },
	  "box", "exclude", &setting_strings, FIELD(policy.box.exclude), .check = box_check_path,
	  NEEDS(FILES), ADMIN(CANNOT_STATE), NO_OFF },
	{ { "ssh-agent", "HOST", FLAGS_BOX, "Let the job log in to this host with your agent's keys" },
	  "box", "ssh_agent", &setting_strings, FIELD(policy.box.ssh_agent),
	  .check = ssh_target_check, .omitted_if_unset = true,
	  NEEDS(FILES), ADMIN(CANNOT_STATE), NO_OFF },
	{ { "copy-all", NULL, FLAGS_BOX, "Copy ignored files too, in place of an overlay" },
	  "box", "copy_all", &setting_boolean, FIELD(policy.box.copy_all), .flag_means = "true",
	  NEEDS(FILES), ADMIN(CANNOT_STATE), NO_OFF },
	{ { "live", NULL, FLAGS_BOX, "Apply and sync files as they change, with nobody reading them" },
	  "box", "live", &setting_boolean, FIELD(policy.box.live), .flag_means = "true",
	  .omitted_if_unset = true, NEEDS(FILES), ADMIN(CANNOT_STATE), OFF_IF_SET("held_changes") },
	{ { "rm", NULL, FLAGS_BOX, "Remove the run at its end, unless it holds unapplied work" },
	  "box", "rm", &setting_boolean, FIELD(policy.box.rm), .flag_means = "true",
	  NEEDS(FILES), ADMIN(CANNOT_STATE), NO_OFF },

	{ { 0 }, "limits", "connections", &setting_number, FIELD(policy.limits.connections),
	  .least = 1, .most = 1000000, ADMIN(CAPS), NO_OFF },
	{ { 0 }, "limits", "names", &setting_number, FIELD(policy.limits.names),
	  .least = 1, .most = POLICY_MAX_NAMES, ADMIN(CAPS), NO_OFF },
	{ { 0 }, "limits", "handshake_seconds", &setting_number,
	  FIELD(policy.limits.handshake_seconds), .least = 1, .most = 3600, ADMIN(CAPS), NO_OFF },
	{ { 0 }, "limits", "record", &setting_size, FIELD(policy.limits.record_bytes),
	  .least = 1024, .most = INT64_MAX, ADMIN(CAPS), NO_OFF },
	{ { "timeout", "SECONDS", FLAGS_LIMITS, "Stop the job after this long, with exit 125" },
	  "limits", "timeout", &setting_number, FIELD(policy.limits.timeout_seconds),
	  .most = 1000000000, ADMIN(CAPS), NO_OFF },
	{ { "processes", "COUNT", FLAGS_LIMITS, "Limit the job's processes and threads" },
	  "limits", "processes", &setting_number, FIELD(policy.limits.processes), .most = 4000000,
	  NEEDS(FILES), ADMIN(CAPS), NO_OFF },
	{ { "memory", "SIZE", FLAGS_LIMITS, "Limit the job's memory (needs a VM or a delegated cgroup)" },
	  "limits", "memory", &setting_size, FIELD(policy.limits.memory_bytes), .most = INT64_MAX,
	  NEEDS(FILES), ADMIN(CAPS), NO_OFF },
	{ { "process-memory", "SIZE", FLAGS_LIMITS, "Limit the address space of each process" },
	  "limits", "process_memory", &setting_size, FIELD(policy.limits.process_memory_bytes),
	  .most = INT64_MAX, NEEDS(FILES), ADMIN(CAPS), NO_OFF },
	{ { "disk", "SIZE", FLAGS_LIMITS, "Limit what the job's files may grow by" },
	  "limits", "disk", &setting_size, FIELD(policy.limits.disk_bytes), .most = INT64_MAX,
	  NEEDS(FILES), ADMIN(CAPS), NO_OFF },
	{ { "cpus", "COUNT", FLAGS_LIMITS, "Give a VM this many processors" },
	  "limits", "cpus", &setting_number, FIELD(policy.limits.cpus), .most = 32,
	  NEEDS(VM), ADMIN(CAPS), NO_OFF },
};

/* The row of `via` holds the chosen path to the administrator's, and lists what it turns off. */
static const struct setting path_settings[] = {
	{ { 0 }, "paths.NAME", "url", &setting_url, PATH_FIELD(path), ADMIN(SAME_PATH), NO_OFF },
	{ { 0 }, "paths.NAME", "wireguard", &setting_text, PATH_FIELD(path.wireguard),
	  .check = wireguard_file_check, IS_PATH, ADMIN(SAME_PATH), NO_OFF },
	{ { 0 }, "paths.NAME", "dns", &setting_choice, PATH_FIELD(dns), WORDS(resolvers),
	  ADMIN(SAME_PATH), NO_OFF },
	{ { 0 }, "paths.NAME", "direct", &setting_rules, PATH_FIELD(direct),
	  ADMIN(DECIDES_TOO), NO_OFF },
	{ { 0 }, "paths.NAME", "password_env", &setting_text, PATH_FIELD(path.password_env),
	  .check = check_variable, ADMIN(EXEMPT), NO_OFF },
};
/* clang-format on */

_Static_assert(COUNT_OF(settings) <= POLICY_MAX_SETTINGS, "each row needs room for its origin");

const struct setting *setting_at(size_t index)
{
	return index < COUNT_OF(settings) ? &settings[index] : NULL;
}

const struct setting *path_setting_at(size_t index)
{
	return index < COUNT_OF(path_settings) ? &path_settings[index] : NULL;
}

const struct policy_flag *policy_flag_at(size_t index)
{
	for (size_t i = 0; i < COUNT_OF(settings); i++)
		if (settings[i].flag.name && index-- == 0)
			return &settings[i].flag;
	return NULL;
}

bool setting_is_set(const struct setting *setting, const struct policy_rules *rules)
{
	const char *field = setting_field(setting, rules);

	for (size_t i = 0; i < (setting->type == &setting_text ? 1 : setting->size); i++)
		if (field[i])
			return true;
	return false;
}

/* Rows that share a field share the first one's origin. A path's field has no row here. */
static size_t row_of(const struct policy_rules *rules, const void *field)
{
	size_t row = 0;

	while (row < COUNT_OF(settings) && (const char *)rules + settings[row].offset != field)
		row++;
	return row;
}

struct origin setting_origin(const struct policy_rules *rules, const void *field)
{
	const size_t row = row_of(rules, field);

	REQUIRE(row < COUNT_OF(settings));
	return rules->origins[row];
}

void setting_note_origin(const struct given *given)
{
	const size_t row = row_of(given->rules, given->field);

	if (row < COUNT_OF(settings))
		given->rules->origins[row] = given->origin;
}

static MUST_USE err_t check_and_set(const struct given *given, struct why *why)
{
	const char *text = (const char *)given->text.at;

	if (strlen(text) != given->text.left)
		return FAIL(why, ERR_SYNTAX, "a value cannot hold \\u0000; remove it");
	if (given->setting->check)
		TRY(given->setting->check(text, why));
	return given->setting->type->set(given, why);
}

err_t setting_apply(const struct given *given, struct why *why)
{
	const err_t err = check_and_set(given, why);

	if (err != ERR_NONE)
		return policy_blame(given->origin, err, why);
	setting_note_origin(given);
	return ERR_NONE;
}
