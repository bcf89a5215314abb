#include "policy/settings/box.h"

#include "base/text.h"
#include "policy/settings/setting.h"

enum { MAX_VARIABLES = 1024, MAX_VARIABLE_BYTES = 100000 };

static size_t name_length(const char *variable)
{
	return strcspn(variable, "=");
}

/* No message quotes the text, which may be a value. */
static err_t add_variable(const struct given *given, struct why *why)
{
	const char *text = (const char *)given->text.at;
	const size_t len = name_length(text);
	struct strings *list = given->field;

	if (!text_is_variable_name(cursor_of(text, len)))
		return FAIL(why, ERR_SYNTAX,
			    "env takes NAME or NAME=VALUE, where a name is letters, digits and '_' "
			    "and starts with no digit");
	for (size_t i = list->count; i-- > 0;)
		if (name_length(list->items[i]) == len && memcmp(list->items[i], text, len) == 0)
			strings_remove(list, i);
	if (list->count == MAX_VARIABLES || given->text.left > MAX_VARIABLE_BYTES)
		return FAIL(why, ERR_LIMIT, "env holds at most %d variables of %d bytes each",
			    MAX_VARIABLES, MAX_VARIABLE_BYTES);
	return strings_add(list, text) == ERR_NONE ? ERR_NONE : FAIL_MEMORY(why);
}

static void write_names(UNUSED const struct setting *setting, const void *field, struct buf *out)
{
	const struct strings *list = field;

	buf_add_text(out, "[");
	for (size_t i = 0; i < list->count; i++)
		buf_addf(out, "%s\"%.*s\"", i > 0 ? ", " : "", (int)name_length(list->items[i]),
			 list->items[i]);
	buf_add_text(out, "]");
}

const struct setting_type setting_variables = {
	.shape = SHAPE_LIST,
	.accepts = TOML_BIT(TOML_STRING),
	.expected = "a list of strings, as in [\"CI\", \"MODE=test\"]",
	.set = add_variable,
	.write = write_names,
	.fini = setting_free_strings,
};

err_t box_check_path(const char *path, struct why *why)
{
	if (!*path)
		return FAIL(why, ERR_SYNTAX, "the path is empty; name a file or folder");
	if (path[0] == '~' && path[1] && path[1] != '/')
		return FAIL(why, ERR_SYNTAX, "only ~/ stands for a home; write the path in full");
	return ERR_NONE;
}

static err_t refuse(const struct policy *policy, const void *field, const char *key,
		    const char *complaint, struct why *why)
{
	return policy_blame(setting_origin(policy->rules, field),
			    FAIL(why, ERR_REFUSED, "%s %s", key, complaint), why);
}

err_t policy_refuse_inert(const struct policy *policy, enum wall_kind needed, const char *complaint,
			  struct why *why)
{
	const struct setting *setting;

	for (size_t i = 0; policy->wall < needed && (setting = setting_at(i)); i++)
		if (setting->needs == needed && setting_is_set(setting, policy->rules))
			return refuse(policy, setting_field(setting, policy->rules), setting->key,
				      complaint, why);
	return ERR_NONE;
}

static err_t check_vm(const struct policy *policy, struct why *why)
{
	if (policy->allow_unix_sockets)
		return refuse(
			policy, &policy->allow_unix_sockets, "allow_unix_sockets",
			"does nothing in a VM, which has none of the host's sockets; remove it",
			why);
	if (policy->allow_user_namespaces)
		return refuse(policy, &policy->allow_user_namespaces, "allow_user_namespaces",
			      "does nothing in a VM, whose job may make them anyway; remove it",
			      why);
	if (policy->box.ssh_agent.count > 0)
		return refuse(policy, &policy->box.ssh_agent, "ssh_agent",
			      "is not supported in a VM; use the files wall, or push over HTTPS "
			      "with --secret",
			      why);
	if (policy->box.live)
		return refuse(
			policy, &policy->box.live, "live",
			"cannot be had in a VM, whose files come out when it stops; remove it",
			why);
	if (policy->vm.launcher == LAUNCHER_FIRECRACKER && policy->vm.accel == ACCEL_TCG)
		return refuse(
			policy, &policy->vm.accel, "accel",
			"cannot be tcg with Firecracker, which needs KVM; use --launcher qemu",
			why);
	if (!policy->box.image[0])
		return FAIL(
			why, ERR_REFUSED,
			"a VM boots from an image; add --image REF (see `postern image --help`)");
	return ERR_NONE;
}

void policy_fit_wall(struct policy *policy, enum wall_kind usual)
{
	struct policy_rules *rules = policy->rules;
	const struct setting *setting;

	/* A file's wall is the least that it asks for, so `box` may build a stronger one. */
	if (policy->wall == WALL_NET && usual == WALL_FILES &&
	    setting_origin(rules, &policy->wall).file)
		policy->wall = usual;
	if (wall_is_box(policy->wall == WALL_UNSTATED ? usual : policy->wall))
		return;
	for (size_t i = 0; (setting = setting_at(i)); i++) {
		void *field = (char *)rules + setting->offset;

		if (!setting_origin(rules, field).for_boxes)
			continue;
		if (setting->type->fini)
			setting->type->fini(field);
		memset(field, 0, setting->size);
	}
}

err_t policy_check_box(const struct policy *policy, struct why *why)
{
	TRY(policy_refuse_inert(policy, WALL_FILES,
				"does nothing outside a box; remove it, or use `postern box` (in a "
				"file, a key under [box] is left to boxes)",
				why));
	TRY(policy_refuse_inert(policy, WALL_VM,
				"does nothing outside a VM; remove it, or add --wall vm", why));
	return policy->wall == WALL_VM ? check_vm(policy, why) : ERR_NONE;
}
